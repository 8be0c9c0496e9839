#include "shadow/detector.hpp"

#include <stdexcept>

#include "shadow/outlook.hpp"

namespace shmoo {

void Detector::retire() {
  memory.clear_history();
  teams_.clear();
  agents_ = 0;
  repeats_.clear();
  conflicts.clear();
  look_out(nullptr);
}

void Detector::look_out(std::shared_ptr<Outlook> outlook) {
  if (outlook && outlook->is_clear()) outlook = nullptr;
  if (!outlook && !outlook_) return;
  if ((outlook_ = std::move(outlook))) outlook_->make_agents(*this);
  memory.for_each([&](Region& region) { region.outlook = region.ledger.empty() ? nullptr : outlook_.get(); });
}

u32 Detector::new_team(u32 warps, u64 cta, u64 cluster) {
  if (agents_ > 1u << 31) throw std::length_error("more than 2^30 warps have run with nothing to order them");
  teams_.push_back({agents_, warps, cta, cluster});
  return std::exchange(agents_, agents_ + 2 * warps + 1);
}

const Team& Detector::team_of(u32 agent) const {
  if (agent >= agents_) throw std::out_of_range("no such agent");
  auto is_above = [](u32 wanted, const Team& team) { return wanted < team.first_agent; };
  return *std::prev(std::upper_bound(teams_.begin(), teams_.end(), agent, is_above));
}

u64 Detector::domain_of(u32 agent, int scope) const {
  return scope == kCta ? team_of(agent).cta : scope == kCluster ? team_of(agent).cluster : 0;
}

u64 Detector::repeats(Trouble trouble, u32 earlier_site, u32 later_site) const {
  auto found = repeats_.find({trouble, earlier_site, later_site});
  return found == repeats_.end() ? 0 : found->second.count;
}

void Detector::Recorder::check_creation(u64 offset) {
  if (region_.created.lanes && past_.unknown(region_.created, kOrdered))
    report(Trouble::kAbsent, access_, access_.epoch.lanes, offset);
}

void Detector::Recorder::record(u64 line, u128 bytes) {
  Cells& cells = region_.cells(line);
  auto bytes_of = [&](u32 cell) { return u32(bytes >> cell * kCellBytes) & 0xF; };
  while (bytes) {
    const u32 first = first_byte(bytes), cell = first / kCellBytes;
    u32 run = 1;
    while (cell + run < kCellsPerLine && bytes_of(cell + run) == bytes_of(cell) && cells[cell + run] == cells[cell])
      ++run;
    access_.detail = bytes_of(cell);
    if (History* old = cells[cell])
      for (const Access& entry : *old)
        if (entry.detail & access_.detail && (entry.write || access_.write))
          check(&entry, old->end(), line * kLineBytes + first);
    replace_history(&cells[cell], run, with_access(cells[cell], run, access_, past_, region_.most_readers()));
    bytes &= ~bytes_at(cell * kCellBytes, run * kCellBytes);
  }
}

void Detector::Recorder::check(const Access* entry, const Access* end, u64 offset) {
  Access earlier = *entry;
  if (morally_strong(earlier, access_)) {
    const bool volatile_pair = earlier.is_volatile && access_.is_volatile && earlier.write != access_.write;
    if (Mask lanes = volatile_pair ? past_.unknown(earlier.epoch, kOrdered) : 0)
      report(Trouble::kVolatile, earlier, lanes, offset);
    return;
  }
  if (!access_.write && earlier.is_joint_store()) {
    // A read gets that value once it follows any one of the lanes.
    if (earlier.epoch.agent == access_.epoch.agent && !(access_.epoch.lanes & ~earlier.epoch.lanes)) return;
    for (const View view : {kFirm, kAcquired, kOrdered}) {
      const Mask known = earlier.epoch.lanes & ~past_.unknown(earlier.epoch, view);
      if (!known) continue;
      earlier.epoch.lanes = known;
      break;
    }
  }
  if (earlier.write && earlier.scope != kWeak && !earlier.deferred) earlier.epoch.lanes &= ~observed(entry, end);
  if (Mask lanes = past_.unknown(earlier.epoch, kAcquired)) {
    const Mask unordered = past_.unknown(earlier.epoch, kOrdered);
    if (!unordered) return report(Trouble::kUnacquired, earlier, lanes, offset);
    if (!earlier.write && !earlier.deferred && !past_.unknown(earlier.epoch, kSequenced))
      return report(Trouble::kSequenced, earlier, lanes, offset);
    if (!same_value_ || !earlier.write || earlier.deferred)
      return report(classify_unordered(earlier), earlier, unordered, offset);
    const bool one_store = earlier.site == access_.site && earlier.epoch.agent == access_.epoch.agent;
    return report(one_store ? Trouble::kSameStore : Trouble::kSameValue, earlier, unordered, offset);
  }
  if (access_.async_proxy && !earlier.async_proxy)
    if (Mask lanes = past_.unknown(earlier.epoch, region_.space == Space::kShared ? kFencedShared : kFencedGlobal))
      return report(Trouble::kUnfenced, earlier, lanes, offset);
  if (Mask lanes = past_.unknown(earlier.epoch, earlier.view_to_follow()))
    report(classify_loose(earlier), earlier, lanes, offset);
}

// Only the first conflict of each sort between two sites is told of, so whatever may excuse one sets it apart here.
Trouble Detector::Recorder::classify_unordered(const Access& earlier) const {
  if (earlier.deferred || earlier.async_proxy || access_.deferred) return Trouble::kUnordered;
  if (!past_.unknown(earlier.epoch, kExecuted) && past_.unknown(earlier.epoch, kSequenced)) return Trouble::kExecuted;
  const bool in_one_cta =
      region_.space == Space::kGlobal && earlier.write != access_.write &&
      detector_.team_of(earlier.epoch.agent).first_agent == detector_.team_of(access_.epoch.agent).first_agent;
  return in_one_cta ? Trouble::kInOneCta : Trouble::kUnordered;
}

// If another lane of that warp is firmly known to have come as far, the weak link lies within the warp.
Trouble Detector::Recorder::classify_loose(const Access& earlier) const {
  const Epoch warp{earlier.epoch.agent, kAllLanes, earlier.epoch.time};
  const bool is_in_warp = warp.agent == access_.epoch.agent || past_.unknown(warp, kFirm) != kAllLanes;
  return is_in_warp ? Trouble::kShuffled : Trouble::kNarrowScope;
}

// The lanes of a strong write that a read in the accessor's past has seen. That orders the write itself, with no
// fence, though nothing before it (PTX ISA, "Causality Order").
Mask Detector::Recorder::observed(const Access* write, const Access* end) const {
  for (const Access* read = end; read != write;) {
    --read;
    if (!read->observes || !(read->detail & write->detail) || !morally_strong(*write, *read)) continue;
    const Mask known = read->epoch.lanes & ~past_.unknown(read->epoch, kAcquired);
    // The lanes of one atomic instruction take turns from the lowest.
    if (known) return read == write ? kAllLanes >> __builtin_clz(known) : kAllLanes;
  }
  return 0;
}

bool Detector::Recorder::morally_strong(const Access& a, const Access& b) const {
  const int scope = std::min(a.scope, b.scope);
  return scope != kWeak && detector_.domain_of(a.epoch.agent, scope) == detector_.domain_of(b.epoch.agent, scope);
}

u32 Detector::Recorder::differing_thread_bits(const Epoch& earlier) const {
  const u32 first_warp = detector_.team_of(earlier.agent).first_agent;
  const Mask lanes = earlier.lanes | access_.epoch.lanes;
  u32 bits = ((earlier.agent - first_warp) ^ (access_.epoch.agent - first_warp)) * kLanes;
  for_each_lane(lanes, [&](int lane) { bits |= lane ^ first_lane(lanes); });
  return bits;
}

// Within a CTA an excuse depends on which threads meet, so a pair that differs in a new way is told of too.
void Detector::Recorder::report(Trouble trouble, Access earlier, Mask lanes, u64 offset) {
  if (earlier.is_foreign()) return detector_.outlook_->cross(region_, trouble, earlier, access_, offset);
  Repeats& repeats = detector_.repeats_[{trouble, u32(earlier.site), u32(access_.site)}];
  earlier.epoch.lanes = lanes;
  const u32 bits = trouble == Trouble::kInOneCta ? differing_thread_bits(earlier.epoch) : 0;
  const bool is_news = !repeats.count || bits & ~repeats.thread_bits;
  repeats.thread_bits |= bits;
  repeats.count += std::exchange(repeats.last_instruction, detector_.instruction_) != detector_.instruction_;
  if (is_news) detector_.conflicts.push_back({trouble, region_.place(offset), earlier, access_});
}

namespace {

class JointPast final : public Past {
 public:
  JointPast(const Access& access, Clocks clocks) : access_(access), clocks_(clocks) {}

  Mask unknown(const Epoch& epoch, View view) const override {
    Epoch others = epoch;
    if (access_.deferred && epoch.agent == access_.epoch.agent) others.lanes &= ~access_.epoch.lanes;
    Mask lanes = 0;
    for (const Clock& clock : clocks_) lanes |= clock.unknown(others, view);
    return lanes;
  }

  // Line after line of a tile was last accessed by the same few operations.
  bool knows(const Epoch& epoch, View view) {
    Answer& last = answers_[(epoch.agent + epoch.time + first_lane(epoch.lanes) * 3 + view) % answers_.size()];
    if (std::memcmp(&last.epoch, &epoch, sizeof epoch) || last.view != view)
      last = {epoch, view, !unknown(epoch, view)};
    return last.is_known;
  }

 private:
  struct Answer {
    Epoch epoch;
    View view;
    bool is_known;
  };

  const Access& access_;
  const Clocks clocks_;
  std::array<Answer, 16> answers_{};
};

// Enter a collective access in a line's log. False if the exact detector must see it.
bool try_log(Region& region, Line& line, const Access& access, u128 bytes, JointPast& past) {
  const View fenced = region.space == Space::kShared ? kFencedShared : kFencedGlobal;
  auto follows = [&](const Visit& earlier) {
    const bool needs_fence = access.async_proxy && !earlier.access.async_proxy;
    return past.knows(earlier.access.epoch, earlier.access.view_to_follow()) &&
           (!needs_fence || past.knows(earlier.access.epoch, fenced));
  };
  const Effect effect = !access.write ? Effect::kRead : access.scope == kGpu ? Effect::kAtomic : Effect::kWrite;
  if (line.is_wide() || !line.is_ordered(effect, bytes, follows)) return false;
  if (access.weak_write() || access.async_proxy)
    line.supersede(bytes, [&](const Visit& earlier) {
      return access.weak_write() || (earlier.access.same_sort(access) && past.knows(earlier.access.epoch, kAcquired));
    });
  if (line.is_full() && !region.make_room(line, BarrierFloor())) return false;
  line.append(access, access.epoch.lanes, bytes);
  return true;
}

// A run may be a whole row, but it is judged in the 16 bytes that copies and MMAs fetch at a time.
s64 first_unwritten_chunk(const Region& region, u64 offset, u64 width) {
  constexpr u64 kChunk = 16;
  for (u64 at = 0; at < width; at += kChunk)
    if (!region.is_any_written(offset + at, std::min(kChunk, width - at))) return offset + at;
  return -1;
}

}  // namespace

s64 Detector::record_runs(Region& region, Access access, Clocks clocks, s64 start, const std::vector<s64>& offsets,
                          u64 width) {
  begin_instruction();
  access.detail = Visit::kCollective;
  JointPast past(access, clocks);
  Recorder exact(*this, region, access, past);
  u64 pending_line = 0;
  u128 pending = 0;
  auto flush = [&] {
    if (!pending || !region.has_history()) return;
    Line& line = region.line(pending_line);
    if (uses_logs && try_log(region, line, access, pending, past)) return;
    exact.record(pending_line, pending);
    if (!uses_logs || !access.weak_write() || pending != kWholeLine) return;
    line.clear();
    line.append(access, access.epoch.lanes, pending);
  };
  s64 unwritten = -1;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const s64 offset = u64(start) + offsets[i];
    if (offset < 0 || !region.holds(offset, width)) throw std::out_of_range("a run is outside its region");
    if (!i) exact.check_creation(offset);
    bool is_written = true;
    for_each_line(offset, width, [&](u64 line, u128 bytes) {
      if (access.write) region.written(line) |= bytes;
      is_written &= (region.written(line) & bytes) == bytes;
      if (line != pending_line) flush(), pending = 0;
      pending_line = line;
      pending |= bytes;
    });
    if (unwritten < 0 && !is_written) unwritten = first_unwritten_chunk(region, offset, width);
  }
  flush();
  return unwritten;
}

const Access* Detector::last_write(Region& region, u64 offset) {
  Line& line = region.line(offset / kLineBytes);
  const u32 byte = offset % kLineBytes;
  for (const Visit& visit : line)
    if (visit.access.weak_write() && visit.bytes >> byte & 1) return &visit.access;
  if (History* history = line.is_wide() ? line.cells()[byte / kCellBytes] : nullptr)
    for (const Access& access : *history)
      if (access.weak_write() && access.detail >> byte % kCellBytes & 1) return &access;
  return nullptr;
}

std::vector<Conflict> Detector::unfinished(Region& region, const Clock& clock) const {
  std::map<u32, Conflict> by_site;
  Epoch cleared;
  region.for_each_access([&](u64 offset, const Access& access) {
    if (!std::memcmp(&cleared, &access.epoch, sizeof cleared)) return;
    const bool is_foreign = access.deferred || team_of(access.epoch.agent).cta != region.cta;
    if (!is_foreign || !clock.unknown(access.epoch, kExecuted)) return void(cleared = access.epoch);
    const Conflict conflict{Trouble::kUnordered, region.place(offset), access, access};
    Conflict& first = by_site.emplace(u32(access.site), conflict).first->second;
    if (offset < first.place.offset) first = conflict;
  });
  std::vector<Conflict> found;
  for (auto& entry : by_site) found.push_back(entry.second);
  return found;
}

}  // namespace shmoo
