#include "core/memory_ops.hpp"

#include "core/watch.hpp"
#include "ops/table.hpp"

#define SHMOO_OUT_OF_LINE __attribute__((noinline))

namespace shmoo {
namespace {

constexpr u64 kLinesAhead = 4;  // about where the next warps or the next CTA will go
using LaneBytes = u8[kLanes * kMostAccessBytes];

template <class T>
SHMOO_INLINE T value_from(const u8* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// An element moves in parts of at most one row. Calls `visit(rows, offset)` for each part of a vector.
template <class Visit>
SHMOO_INLINE void for_each_part(Warp& warp, const MemorySite& site, const Elements& elements, Visit&& visit) {
  Row* rows = warp[elements.front()];
  for (u32 offset = 0;;) {
    visit(*rows, offset);
    if ((offset += std::min<u32>(sizeof(u32), site.size)) >= site.bytes) return;
    rows = offset & (site.size - 1) ? rows + 1 : warp[elements[offset >> __builtin_ctz(site.size)]];
  }
}

// Calls `visit` with a zero of the type of a part. With `kIsShared`, the site is known to move whole words.
template <bool kIsShared = false, class Visit>
SHMOO_INLINE void with_part_type(const MemorySite& site, Visit&& visit) {
  kIsShared || site.size >= sizeof(u32) ? visit(u32()) : site.size == sizeof(u16) ? visit(u16()) : visit(u8());
}

// Each lane's bytes, one lane after another, to or from registers.
void pack(Warp& warp, const MemorySite& site, const Elements& elements, Mask mask, u8* bytes) {
  for_each_part(warp, site, elements, [&](const Row& row, u32 offset) {
    for_each_lane(mask, [&](int lane) {
      u8* to = bytes + lane * site.bytes + offset;
      site.size >= 4 ? std::memcpy(to, &row.lanes[lane], 4) : std::memcpy(to, &row.lanes[lane], site.size);
    });
  });
}

void unpack(Warp& warp, const MemorySite& site, Mask mask, const u8* bytes) {
  with_part_type(site, [&](auto part) {
    for_each_part(warp, site, site.results, [&](Row& row, u32 offset) {
      for_each_lane(mask,
                    [&](int lane) { row[lane] = value_from<decltype(part)>(bytes + lane * site.bytes + offset); });
    });
  });
}

SHMOO_INLINE bool is_all_written(const Span& span, const Footprint& footprint) {
  u128 missing = 0;
  for (const Footprint::Piece& piece : footprint)
    missing |= piece.bytes & ~span.region->written(span.line + piece.line);
  return !missing;
}

SHMOO_INLINE void mark_written(const Span& span, const Footprint& footprint) {
  for (const Footprint::Piece& piece : footprint) span.region->written(span.line + piece.line) |= piece.bytes;
}

// The lanes for which an element has no written byte. With any, it passes: the rest may be padding.
Mask unwritten_lanes(const MemorySite& site, const Spots& spots, u32 element) {
  Mask lanes = 0;
  for_each_lane(spots.good, [&](int lane) {
    lanes |= u32(!spots[lane].region->is_any_written(spots[lane].offset + element * site.size, site.size)) << lane;
  });
  return lanes;
}

std::shared_ptr<const Origin> first_garbage(Warp& warp, const MemorySite& site, const Spots& spots) {
  for (u32 element = 0; element < site.count; ++element)
    if (const Mask lanes = unwritten_lanes(site, spots, element)) {
      const int lane = first_lane(lanes);
      return origin_of(warp, *spots[lane].region, spots[lane].offset + element * site.size, lane);
    }
  return nullptr;
}

// Mark the elements of a load that found nothing written.
void taint_load(Warp& warp, const MemorySite& site, const Spots& spots, Mask mask) {
  std::array<Mask, 8> unwritten{};
  Mask whole = mask;
  for (u32 element = 0; element < site.count; ++element)
    whole &= unwritten[element] = unwritten_lanes(site, spots, element);
  for (u32 element = 0; element < site.count; ++element) {
    const Mask lanes = unwritten[element];
    if (!lanes || row_of(site.results[element]) < kScratchRows) continue;
    Region& region = *spots[first_lane(lanes)].region;
    const u64 offset = spots[first_lane(lanes)].offset + element * site.size, start = offset / 16 * 16;
    const bool is_in_every_struct =
        lanes == mask && region.is_any_written(start, std::min<u64>(16, region.size - start));
    warp.frame->set_garbage(row_of(site.results[element]), mask, lanes,
                            origin_of(warp, region, offset, first_lane(lanes)), is_in_every_struct || !whole);
  }
}

// Garbage that is stored on chip stays garbage. In global memory it is a result, unless it is padding.
void store_garbage(Warp& warp, const MemorySite& site, const Spots& spots) {
  for (u32 element = 0; element < site.count; ++element) {
    if (site.values[element] & kConstant) continue;
    const Mark mark = warp.frame->marks[row_of(site.values[element])];
    const Mask garbage = mark.garbage & spots.good;
    for (Mask left = garbage; left; left &= left - 1) {
      const auto [region, start] = spots[first_lane(left)];
      const u64 offset = start + element * site.size;
      if (region->space == Space::kGlobal) {
        if (!mark.is_padding || warp.grid.padding_stores.emplace(mark.origin->site, warp.instruction().site).second)
          warp.grid.host.garbage_used(warp, garbage, *mark.origin, mark.is_padding);
        if (!mark.is_padding) break;
      }
      region->set_written(offset, site.size, false);
      region->origins[offset] = mark.origin;
    }
  }
}

bool stores_garbage(const Warp& warp, const MemorySite& site, Mask mask) {
  return std::any_of(site.values.begin(), site.values.end(), [&](Operand value) {
    return !(value & kConstant) && warp.frame->marks[row_of(value)].garbage & mask;
  });
}

void poll(Warp& warp, const MemorySite& site, const Spots& spots, Mask mask, const u8* bytes) {
  const int first = first_lane(mask);
  Poll poll{warp.instruction().site, mask, Poll::Subject::kMemory, space_of(site.space, spots.address(first)),
            spots.address(first)};
  std::memcpy(&poll.value, bytes + first * site.bytes, site.size);
  auto digest = [&](u64 word) { poll.seen = (poll.seen ^ word ^ poll.seen >> 29) * 0x9E3779B97F4A7C15; };
  for_each_lane(mask, [&](int lane) {
    u64 words[2] = {};
    std::memcpy(words, bytes + lane * site.bytes, site.size);
    for (const u64 word : {spots.address(lane), words[0], words[1]}) digest(word);
  });
  warp.polls.push_back(poll);
}

// Write the bytes. True if memory already held them.
bool commit(Warp& warp, const Spot& spot, const u8* bytes, u32 size) {
  const bool same = !std::memcmp(spot.region->data + spot.offset, bytes, size);
  if (!same) ++(spot.region->space == Space::kLocal ? warp.local_changes : warp.grid.changes);
  std::memcpy(spot.region->data + spot.offset, bytes, size);
  spot.region->set_written(spot.offset, size, true);
  return same;
}

// Lanes that read one address and know the same are checked as one.
void record_reads(Warp& warp, const MemorySite& site, const Spots& spots, Mask mask) {
  while (mask) {
    const int first = first_lane(mask);
    Mask lanes = 0;
    for_each_lane(mask & warp.threads.alike(first), [&](int lane) {
      lanes |= u32(spots[lane].offset == spots[first].offset && spots[lane].region == spots[first].region) << lane;
    });
    lanes |= 1u << first;
    record_exactly(warp, spots[first], site.bytes, site.access(warp.threads.now(lanes), false));
    mask &= ~lanes;
  }
}

// The same for the usual access. A table that a whole grid reads soon has too many readers for the logs.
SHMOO_OUT_OF_LINE void record_reads(Warp& warp, const MemorySite& site, const Span& span, Mask mask) {
  const Row& offsets = site.footprint.offsets;
  warp.threads.detector.begin_instruction();
  while (mask) {
    const int first = first_lane(mask);
    Mask lanes = mask & warp.threads.alike(first);
    if (site.footprint.shape != Footprint::Shape::kOnePlace)
      lanes &= lanes_where([&](int lane) { return offsets[lane] == offsets[first]; });
    lanes |= 1u << first;
    const Spot spot{span.region, span.offset(site.footprint, first)};
    record_exactly(warp, spot, site.bytes, site.access(warp.threads.now(lanes), false));
    mask &= ~lanes;
  }
  warp.grid.tell_conflicts(warp);
}

// The lanes in `unrecorded` are not in the logs.
void read_lanes(Warp& warp, const MemorySite& site, Spots& spots, Mask unrecorded, u8* bytes) {
  warp.threads.detector.begin_instruction();
  std::memset(bytes, kPoison, kLanes * site.bytes);
  for_each_lane(spots.good, [&](int lane) {
    std::memcpy(bytes + lane * site.bytes, spots[lane].region->data + spots[lane].offset, site.bytes);
    if (site.is_volatile && spots[lane].region->outlook) check_volatile(warp, spots[lane], site.bytes, lane);
    if (site.scope != kWeak)
      warp.threads.subscribe(lane, *spots[lane].region, spots[lane].offset, site.bytes, site.acquires);
  });
  record_reads(warp, site, spots, spots.good & unrecorded);
  spots.tell_faults();
}

// Lanes that store one value in one place make one store, which the history then has as theirs together.
void record_joint_stores(Warp& warp, const MemorySite& site, const Spots& spots, Mask repeaters, const u8* bytes) {
  while (repeaters) {
    const int first = first_lane(repeaters);
    Mask lanes = 0;
    bool is_one_value = true;
    for_each_lane(spots.good, [&](int lane) {
      if (spots[lane].offset != spots[first].offset || spots[lane].region != spots[first].region) return;
      lanes |= 1u << lane;
      is_one_value &= !std::memcmp(bytes + lane * site.bytes, bytes + first * site.bytes, site.bytes);
    });
    if (is_one_value && count_lanes(lanes) > 1)
      record_exactly(warp, spots[first], site.bytes, site.access(warp.threads.now(lanes), true), true);
    repeaters &= ~lanes;
  }
}

void write_lanes(Warp& warp, const MemorySite& site, Spots& spots, Mask unrecorded, const u8* bytes) {
  Threads& threads = warp.threads;
  threads.detector.begin_instruction();
  Mask repeaters = 0;
  for_each_lane(spots.good, [&](int lane) {
    const auto [region, offset] = spots[lane];
    const bool same = commit(warp, spots[lane], bytes + lane * site.bytes, site.bytes);
    if (!(unrecorded >> lane & 1) || !region->has_history()) return;
    record_exactly(warp, spots[lane], site.bytes, site.access(threads.now(1u << lane), true), same);
    repeaters |= u32(same) << lane;
    if (site.scope != kWeak) threads.publish(lane, *region, offset, site.bytes, site.scope, site.releases);
    if (site.scope == kGpu && region->space == Space::kGlobal) threads.signal(lane, *region, offset, site.bytes);
  });
  if (site.scope == kWeak) record_joint_stores(warp, site, spots, repeaters, bytes);
  spots.tell_faults();
}

SHMOO_OUT_OF_LINE void load_lane_by_lane(Warp& warp, const MemorySite& site, Mask mask, Mask unrecorded) {
  Spots spots(warp, site, mask, false);
  LaneBytes bytes;
  read_lanes(warp, site, spots, unrecorded, bytes);
  taint_load(warp, site, spots, mask);
  if (site.polls) poll(warp, site, spots, mask, bytes);
  unpack(warp, site, mask, bytes);
}

SHMOO_OUT_OF_LINE void store_lane_by_lane(Warp& warp, const MemorySite& site, Mask mask, Mask unrecorded) {
  Spots spots(warp, site, mask, true);
  LaneBytes bytes;
  pack(warp, site, site.values, mask, bytes);
  write_lanes(warp, site, spots, unrecorded, bytes);
  if (warp.frame->watched) store_garbage(warp, site, spots);
}

template <bool kIsShared = false>
SHMOO_INLINE Span find_weak_span(Warp& warp, MemorySite& site, Mask mask, bool write) {
  return site.scope == kWeak ? find_span<kIsShared>(warp, site, mask, write) : Span();
}

template <bool kIsShared = false>
SHMOO_INLINE Mask log_own(Warp& warp, const MemorySite& site, const Span& span, Mask mask, Effect effect) {
  if (!span.region) return mask;
  const Access access = site.access(warp.threads.now(mask), effect != Effect::kRead);
  return log_access<kIsShared>(warp, span, site.footprint, access, effect, site.bytes);
}

SHMOO_OUT_OF_LINE Mask log_read(Warp& warp, const MemorySite& site, const Span& span, Mask mask) {
  return log_own(warp, site, span, mask, Effect::kRead);
}

// Each group of lanes picks its words from its window, which takes AVX2 one instruction.
SHMOO_INLINE void pick_from_windows(Row& row, const u8* start, const Footprint& footprint) {
#if defined(__clang__)
  SHMOO_EACH_LANE(lane) row[lane] = value_from<u32>(start + s32(footprint.offsets[lane]));
#else
  typedef u32 Group __attribute__((vector_size(4 * Footprint::kWindowLanes), aligned(4), may_alias));
  for (int window = 0; window < Footprint::kWindowCount; ++window) {
    const Group *words = reinterpret_cast<const Group*>(start + footprint.windows[window]),
                *offsets = reinterpret_cast<const Group*>(&footprint.offsets);
    reinterpret_cast<Group*>(&row)[window] =
        __builtin_shuffle(*words, (offsets[window] - u32(footprint.windows[window])) / 4);
  }
#endif
}

template <class Part>
SHMOO_INLINE void read_span(Warp& warp, const MemorySite& site, const Span& span, Mask mask) {
  const Footprint& footprint = site.footprint;
  const u8* const start = span.region->data + span.start();
  for_each_part(warp, site, site.results, [&](Row& result, u32 offset) {
    const u8* const first = start + footprint.lowest + offset;
    Row row;
    if (footprint.shape == Footprint::Shape::kOnePlace) {
      row = splat(value_from<Part>(first));
    } else if (footprint.shape == Footprint::Shape::kConsecutive && site.bytes == sizeof(Part)) {
      SHMOO_EACH_LANE(lane) row[lane] = value_from<Part>(first + lane * sizeof(Part));
    } else if (footprint.shape == Footprint::Shape::kWindows && sizeof(Part) == 4 &&
               span.start() + footprint.highest + offset + Footprint::kWindowBytes <= span.region->readable_size) {
      pick_from_windows(row, start + offset, footprint);
    } else {
      SHMOO_EACH_LANE(lane) row[lane] = value_from<Part>(start + offset + s32(footprint.offsets[lane]));
    }
    assign(result, row, mask);
  });
}

template <bool kIsShared>
void load(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  MemorySite& site = data_of<MemorySite>(op);
  const Span span = find_weak_span<kIsShared>(warp, site, mask, false);
  if (!span.region || site.polls || !is_all_written(span, site.footprint))
    return load_lane_by_lane(warp, site, mask, log_read(warp, site, span, mask));
  if (!kIsShared) span.region->prefetch(span.line + kLinesAhead);
  with_part_type<kIsShared>(site, [&](auto part) { read_span<decltype(part)>(warp, site, span, mask); });
  // Last, so that the loads above need not wait to learn where the log is written.
  if (const Mask unrecorded = log_own<kIsShared>(warp, site, span, mask, Effect::kRead))
    record_reads(warp, site, span, unrecorded);
}

// Every lane reads the same kernel parameter, at the offset that the options give.
template <class T>
void load_parameter(Registers& registers, const Op& op, Mask mask) {
  const Region& parameters = warp_of(registers).grid.parameters;
  Row* const result = registers.own(op.results[0]);
  if (!parameters.holds(op.options, sizeof(T))) throw std::out_of_range("a parameter is outside the parameters");
  const T value = value_from<T>(parameters.data + op.options);
  for (int row = 0; row < kRowsOf<T>; ++row) assign(result[row], splat(u64(value) >> 32 * row), mask);
}

template <class Part>
SHMOO_INLINE void write_span(Warp& warp, const MemorySite& site, const Span& span, Mask mask) {
  const Footprint& footprint = site.footprint;
  u8* const start = span.region->data + span.start();
  u32 difference = 0;
  auto write = [&](u8* to, Part value) {
    difference |= value_from<Part>(to) ^ value;
    std::memcpy(to, &value, sizeof value);
  };
  for_each_part(warp, site, site.values, [&](const Row& source, u32 offset) {
    if (footprint.shape == Footprint::Shape::kConsecutive && site.bytes == sizeof(Part)) {
      Row row;
      assign(row, source, kAllLanes);
      u8* const first = start + footprint.lowest;
      SHMOO_EACH_LANE(lane) write(first + lane * sizeof(Part), row[lane]);
    } else {
      for_each_lane(mask, [&](int lane) { write(start + offset + s32(footprint.offsets[lane]), source[lane]); });
    }
  });
  (span.region->space == Space::kLocal ? warp.local_changes : warp.grid.changes) += difference != 0;
}

template <bool kIsShared>
void store(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  MemorySite& site = data_of<MemorySite>(op);
  const Footprint& footprint = site.footprint;
  warp.last_store_code = &warp.frame->code;
  warp.last_store = warp.pc - 1;
  const Span span = find_weak_span<kIsShared>(warp, site, mask, true);
  const Mask unrecorded = log_own<kIsShared>(warp, site, span, mask, Effect::kWrite);
  if (unrecorded || (warp.frame->watched && stores_garbage(warp, site, mask))) {
    store_lane_by_lane(warp, site, mask, unrecorded);
    if (span.region && warp.threads.detector.uses_logs)
      narrow_lines(span, footprint, site.access(warp.threads.now(mask), true), unrecorded);
    return;
  }
  with_part_type<kIsShared>(site, [&](auto part) { write_span<decltype(part)>(warp, site, span, mask); });
  mark_written(span, footprint);
}

SHMOO_OUT_OF_LINE void update_lane_by_lane(Warp& warp, const MemorySite& site, Mask mask, Mask unrecorded) {
  Threads& threads = warp.threads;
  const u32 size = site.bytes;
  const bool compares = site.update.operation == Operation::kCas;
  Spots spots(warp, site, mask, true);
  const auto garbage = site.update.operation == Operation::kExch ? nullptr : first_garbage(warp, site, spots);
  LaneBytes operands, expected, old;
  pack(warp, site, site.values, mask, operands);
  if (compares) pack(warp, site, site.compare, mask, expected);
  std::memset(old, kPoison, kLanes * size);
  threads.detector.begin_instruction();
  for_each_lane(spots.good, [&](int lane) {
    const auto [region, offset] = spots[lane];
    u8 next[kMostAccessBytes];
    std::memcpy(old + lane * size, region->data + offset, size);
    std::memcpy(next, region->data + offset, size);
    for (u32 at = 0; at < size; at += site.size)
      apply(site.update, site.size, next + at, operands + lane * size + at, expected + lane * size,
            region->space == Space::kGlobal);
    const bool writes = !compares || !std::memcmp(old + lane * size, expected + lane * size, size);
    commit(warp, spots[lane], next, size);
    if (!(unrecorded >> lane & 1)) return;
    if (!site.results.empty()) threads.subscribe(lane, *region, offset, size, site.acquires);
    record_exactly(warp, spots[lane], size, site.access(threads.now(1u << lane), writes));
    if (writes && region->has_history()) threads.publish(lane, *region, offset, size, site.scope, site.releases);
  });
  spots.tell_faults();
  if (garbage) warp.grid.host.garbage_used(warp, mask, *garbage, false);
  if (site.results.empty()) return;
  if (site.observes) poll(warp, site, spots, mask, old);
  unpack(warp, site, mask, old);
}

// An atomic can go in the logs if it orders nothing: nobody looks at its result, and it hands nothing on.
void update(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  MemorySite& site = data_of<MemorySite>(op);
  const Footprint& footprint = site.footprint;
  const bool is_plain = site.scope == kGpu && !site.observes && !site.releases &&
                        site.update.operation != Operation::kCas && !warp.threads.has_fenced();
  Span span = is_plain ? find_span(warp, site, mask, true) : Span();
  if (span.region && !span.region->released.empty()) span = {};
  const Mask unrecorded = log_own(warp, site, span, mask, Effect::kAtomic);
  if (unrecorded || site.bytes != 4 || site.size != 4 || !is_all_written(span, footprint))
    return update_lane_by_lane(warp, site, mask, unrecorded);
  u8* const start = span.region->data + span.start();
  const Row& operands = *warp[site.values.front()];
  const bool adds_integers = site.update.operation == Operation::kAdd && site.update.number <= Number::kSigned;
  u32 difference = 0;
  for_each_lane(mask, [&](int lane) {
    u8* const target = start + s32(footprint.offsets[lane]);
    const u32 old = value_from<u32>(target), sum = old + operands[lane];
    if (adds_integers) std::memcpy(target, &sum, sizeof sum);
    else
      apply(site.update, 4, target, reinterpret_cast<const u8*>(&operands.lanes[lane]), target,
            span.region->space == Space::kGlobal);
    difference |= old ^ value_from<u32>(target);
  });
  (span.region->space == Space::kLocal ? warp.local_changes : warp.grid.changes) += difference != 0;
}

}  // namespace

std::shared_ptr<const Origin> load_bytes(Warp& warp, MemorySite& site, Mask mask, u8* bytes) {
  const Span span = find_weak_span(warp, site, mask, false);
  const Mask unrecorded = log_read(warp, site, span, mask);
  if (!unrecorded && is_all_written(span, site.footprint)) {
    for_each_lane(mask, [&](int lane) {
      std::memcpy(bytes + lane * site.bytes, span.region->data + span.offset(site.footprint, lane), site.bytes);
    });
    return nullptr;
  }
  Spots spots(warp, site, mask, false);
  read_lanes(warp, site, spots, unrecorded, bytes);
  return first_garbage(warp, site, spots);
}

void store_bytes(Warp& warp, MemorySite& site, Mask mask, const u8* bytes) {
  const Mask unrecorded = log_own(warp, site, find_weak_span(warp, site, mask, true), mask, Effect::kWrite);
  Spots spots(warp, site, mask, true);
  write_lanes(warp, site, spots, unrecorded, bytes);
}

void add_memory_ops(OpTable& table) {
  table.add("load", widest<load<false>>());
  table.add("store", widest<store<false>>());
  // The commonest of all, whole words at 32-bit shared addresses, need not ask which memory an address is in.
  table.add("load.shared", widest<load<true>>());
  table.add("store.shared", widest<store<true>>());
  table.add("load_parameter.b8", load_parameter<u8>);
  table.add("load_parameter.b16", load_parameter<u16>);
  table.add("load_parameter.b32", widest<load_parameter<u32>>());
  table.add("load_parameter.b64", widest<load_parameter<u64>>());
  table.add("update", widest<update>());
}

}  // namespace shmoo
