// What is fixed about a memory instruction, and how a warp's addresses become places in regions.
#pragma once

#include "core/grid.hpp"
#include "ops/atomics.hpp"
#include "shadow/footprint.hpp"

namespace shmoo {

constexpr u32 kMostAccessBytes = 64;

// The registers of a vector, kept in the site so that an access touches less memory.
class Elements {
 public:
  Elements() = default;
  Elements(const std::vector<Operand>& operands) : size_(operands.size()) {
    if (size_ > operands_.size()) throw std::invalid_argument("a vector has too many elements");
    std::copy(operands.begin(), operands.end(), operands_.begin());
  }

  size_t size() const { return size_; }
  bool empty() const { return !size_; }
  Operand front() const { return operands_[0]; }
  Operand operator[](size_t index) const { return operands_[index]; }
  const Operand* begin() const { return operands_.data(); }
  const Operand* end() const { return begin() + size_; }

 private:
  u32 size_ = 0;
  std::array<Operand, 8> operands_{};
};

struct MemorySite : OpData {
  void belongs_to(u32 site) override {
    read = {{}, site, u32(__builtin_ctz(bytes)), false, false, false, u32(scope), is_volatile, observes};
    if (source) source->belongs_to(site);
  }

  u64 address_of(const Warp& warp, int lane) const {
    const Row* rows = warp[address];
    return is_wide ? get<u64>(rows, lane) + offset : u32(rows[0][lane] + offset);
  }

  SHMOO_INLINE Access access(Epoch epoch, bool write, bool deferred = false) const {
    Access access;
    access.assign(read, epoch.agent, epoch.lanes, epoch.time);
    if (write) access.write = true;
    if (deferred) access.deferred = true;
    return access;
  }

  Space space = Space::kGeneric;
  u32 size = 4, count = 1, bytes = 4;  // of an element, the elements of a vector, and their product
  Operand address = 0;
  bool is_wide = true;  // the address has 64 bits. One of 32 bits wraps.
  bool acquires = false, releases = false, is_volatile = false, observes = false, polls = false;
  u8 scope = kWeak;
  s64 offset = 0;
  u64 low = 0, high = ~0ull;  // the shared variable that the address was derived from
  Elements values, results;   // one for each element
  Access read{};
  Elements compare;  // of a compare-and-swap
  Update update{};
  std::shared_ptr<MemorySite> source;  // of a copy
  Footprint footprint;
};

SHMOO_INLINE Space space_of(Space space, u64 address) {
  if (space != Space::kGeneric) return space;
  return address - kSharedWindow < kWindowSize  ? Space::kShared
         : address - kLocalWindow < kWindowSize ? Space::kLocal
                                                : Space::kGlobal;
}

struct Spot {
  Region* region = nullptr;
  u64 offset = 0;
};

// The offset may lie outside the region, and is within one lane's stack for local memory.
SHMOO_INLINE Spot find_spot(Warp& warp, Space space, u64 address) {
  switch (space_of(space, address)) {
    case Space::kLocal: return {warp.stack.get(), u32(address)};
    case Space::kShared: {
      const auto& ctas = warp.cta.cluster.ctas;
      const u32 rank = u32(address) >> kRankShift;
      return {rank < ctas.size() ? &ctas[rank]->shared : nullptr, address % (1 << kRankShift)};
    }
    default: {
      Region* region = warp.grid.detector.memory.find(address, warp.pc);
      return {region, region ? address - region->base : 0};
    }
  }
}

// No region unless it holds all the bytes.
Spot resolve(Warp& warp, Space space, u64 address, int lane, u64 bytes);

// The usual access: every lane's address is good, and in the same region.
struct Span {
  Region* region = nullptr;
  u64 line = 0;  // the first lane's, from which the footprint counts

  u64 start() const { return line * kLineBytes; }
  u64 offset(const Footprint& footprint, int lane) const { return start() + s32(footprint.offsets[lane]); }
};

// Local memory: each lane's stack lies after the one before.
Span find_local_span(Warp& warp, MemorySite& site, Mask mask, u64 offset);

SHMOO_INLINE void update_footprint(MemorySite& site, const Row& offsets, Mask mask) {
  assign(site.footprint.offsets, offsets, kAllLanes);
  site.footprint.mask = mask;
  Footprint::complete(site.footprint, site.bytes);
}

// Brings the site's footprint up to date. No region if the access is not the usual kind.
// With `kIsShared`, the site is known to have 32-bit addresses in shared memory.
template <bool kIsShared = false>
SHMOO_INLINE Span find_span(Warp& warp, MemorySite& site, Mask mask, bool write) {
  const int first = first_lane(mask);
  const Row* rows = warp[site.address];
  const u32 low = rows[0][first];
  Spot spot{&warp.cta.shared, u32(low + site.offset - warp.cta.shared.base)};
  if (!kIsShared || spot.offset >> kRankShift) {
    spot = find_spot(warp, site.space, site.address_of(warp, first));
    if (!spot.region || spot.region->base & (site.bytes - 1) || (write && spot.region->space == Space::kReadOnly))
      return {};
    if (spot.region->space == Space::kLocal) return find_local_span(warp, site, mask, spot.offset);
  }
  const Footprint& footprint = site.footprint;
  const u32 origin = spot.offset % kLineBytes, high = kIsShared ? 0 : rows[1][first],
            wide = ones_if(!kIsShared && site.is_wide);
  Row offsets, elsewhere;
  u32 difference = 0;
  SHMOO_EACH_LANE(lane) {
    const u32 is_active = ones_if(mask & kLaneBits[lane]);
    offsets[lane] = origin + ((rows[0][lane] - low) & is_active);
    elsewhere[lane] = (rows[1][lane] ^ high) & is_active & wide;
    difference |= elsewhere[lane] | (offsets[lane] ^ footprint.offsets[lane]);
  }
  if (difference || mask != footprint.mask) {
    if (!kIsShared && lanes_where([&](int lane) { return elsewhere[lane]; })) return {};
    update_footprint(site, offsets, mask);
  }
  const s64 below = s64(footprint.lowest) - origin, above = s64(footprint.highest) - origin;
  const bool wraps = !kIsShared && site.is_wide && (low + below < 0 || low + above > s64(~0u));
  if (!footprint.is_aligned || wraps || s64(spot.offset) + below < s64(std::max(spot.region->first_valid, site.low)) ||
      spot.offset + above + site.bytes > std::min(spot.region->size, site.high))
    return {};
  return {spot.region, spot.offset / kLineBytes};
}

// Any other access: where each lane goes. It tells of each way in which addresses are bad once they have been used.
class Spots {
 public:
  Spots(Warp& warp, const MemorySite& site, Mask mask, bool write);
  void tell_faults();

  const Spot& operator[](int lane) const { return spots_[lane]; }
  u64 address(int lane) const { return addresses_[lane]; }
  Mask good = 0;

 private:
  Warp& warp_;
  const MemorySite& site_;
  bool write_;
  std::array<Spot, kLanes> spots_;
  std::array<u64, kLanes> addresses_;
  std::array<Mask, 3> faults_{};  // by AddressFault
};

// Check and enter the access of some lanes, who know the same, to the same bytes.
void record_exactly(Warp& warp, const Spot& spot, u64 bytes, const Access& access, bool same_value = false);
// Whether some lanes of an access come after an earlier visit to their line, though no barrier of their CTA says so.
bool follows_visit(const Threads& threads, const Visit& earlier, const Footprint& footprint, Mask lanes, u32 bytes);

// Check one lane's volatile read against the volatile writes of other jobs.
void check_volatile(Warp& warp, const Spot& spot, u64 bytes, int lane);
void log_constant(const Span& span, const Footprint& footprint, Access access);

// Enter an access in the logs of its lines. Returns the lanes that the exact detector must see instead.
template <bool kIsShared = false>
SHMOO_INLINE Mask log_access(Warp& warp, const Span& span, const Footprint& footprint, const Access& access,
                             Effect effect, u32 bytes) {
  Region& region = *span.region;
  const Threads& threads = warp.threads;
  if (!kIsShared && !region.has_history()) {
    if (!region.bytes_read.empty()) log_constant(span, footprint, access);
    return 0;
  }
  const bool may_be_absent =
      region.created.lanes && &region != &warp.cta.shared && threads.unacquired(footprint.mask, region.created);
  if (!threads.detector.uses_logs || may_be_absent || (effect == Effect::kWrite && footprint.has_overlap))
    return footprint.mask;
  const bool sweeps = !kIsShared && region.space == Space::kGlobal &&
                      footprint.shape == Footprint::Shape::kConsecutive && !region.outlook;
  // A loop of atomics adds to its last visits. Their tables are filled in one pass, which branches predictably.
  const bool is_near = s64(footprint.highest) - footprint.lowest < (kLanes - 1) * kLineBytes;
  Mask left = 0, absorbed = 0, *tables[kLanes];
  for (const Footprint::Piece& piece : footprint) {
    if (sweeps && piece.bytes == kWholeLine && region.sweep(span.line + piece.line, access, piece.lanes)) continue;
    Line& line = region.line(span.line + piece.line);
    auto follows = [&](const Visit& earlier) {
      return threads.floor().covers(earlier.access.epoch) ||
             follows_visit(threads, earlier, footprint, piece.lanes, bytes);
    };
    if (line.is_wide() || !line.is_ordered(effect, piece.bytes, follows)) {
      left |= piece.lanes;
      continue;
    }
    if (effect == Effect::kWrite) line.supersede(piece.bytes, [](const Visit&) { return true; });
    else if (Visit* last = effect == Effect::kAtomic && is_near ? line.repeated(access) : nullptr) {
      tables[u32(piece.line) % kLanes] = last->absorb(piece.lanes, piece.bytes);
      absorbed |= piece.lanes;
      continue;
    }
    if (line.is_full() && !region.make_room(line, threads.floor())) {
      left |= piece.lanes;
      continue;
    }
    line.append(access, piece.lanes, piece.bytes).offsets = footprint.within_line;
  }
  for_each_lane(absorbed, [&](int lane) {
    tables[footprint.offsets[lane] / kLineBytes % kLanes][footprint.within_line[lane] >> access.detail] |= 1u << lane;
  });
  return left;
}

// After an exact write: a line that it has covered has no other history, so it can be a log again.
void narrow_lines(const Span& span, const Footprint& footprint, const Access& access, Mask lanes);

}  // namespace shmoo
