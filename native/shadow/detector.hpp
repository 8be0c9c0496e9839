// The race detector: checks each access against the history of its cells, and queues what it finds.
#pragma once

#include <tuple>

#include "region.hpp"

namespace shadow {

enum class Trouble {
  kUnordered,
  kSameValue,   // two unordered writes of equal bytes
  kUnacquired,  // ordered only through relaxed accesses
  kUnfenced,    // ordered, but no proxy fence lies between
  kVolatile,    // an unordered volatile read and write: fine for a flag, a race for data
  kAbsent,      // the region may not exist yet
  kUninitialised,
  kStray,  // outside every region
  kMisaligned,
  kOverrun,  // inside its region, but outside the variable that the address came from
};

struct Event {
  Trouble trouble;
  Region* region = nullptr;
  uint64_t offset = 0;
  Access earlier{};
  Access later{};
  int element = 0;  // of a vector
};

class Detector {
 public:
  explicit Detector(uint32_t cluster_size) : cluster_size_(cluster_size) {}

  std::vector<Event> events;
  uint64_t changes = 0;  // grows whenever something happens that a polling thread could notice

  struct Repeats {
    uint64_t count = 0;
    uint64_t last_instruction = 0;
  };
  // Only the first conflict between two sites is queued; the others are counted here.
  std::map<std::tuple<Trouble, uint32_t, uint32_t>, Repeats> conflicts;

  uint32_t new_agent(uint32_t cta) {
    cta_of_.push_back(cta);
    return uint32_t(cta_of_.size() - 1);
  }
  uint32_t cta_of(uint32_t agent) const { return cta_of_[agent]; }
  uint32_t domain_of(uint32_t agent, int scope) const {
    return scope == kCta ? cta_of_[agent] : scope == kCluster ? cta_of_[agent] / cluster_size_ : 0;
  }
  void begin_instruction() { ++instruction_; }

  // Records one access over several byte ranges. `unknown(epoch, view)` gives the lanes of an epoch that are
  // not in the accessor's past.
  template <class Unknown>
  class Recorder {
   public:
    Recorder(Detector& detector, Region& region, Access access, Unknown unknown, bool same_value = false)
        : detector_(detector), region_(region), access_(access), unknown_(unknown), same_value_(same_value) {}
    ~Recorder() { forget_memo(); }

    void record(uint64_t offset, uint64_t size) {
      if (region_.created.lanes && !std::exchange(checked_creation_, true) && unknown_(region_.created, kOrdered))
        report(Trouble::kAbsent, access_, access_.epoch.lanes, offset);
      for (uint64_t end = offset + size; offset < end;) {
        uint64_t index = offset / kCellBytes, first = offset % kCellBytes;
        uint64_t bytes = std::min(kCellBytes - first, end - offset);
        History** cells = region_.cell(index);
        uint32_t run = 1;
        if (bytes == kCellBytes) {
          uint64_t most = std::min((end - offset) / kCellBytes, Region::kPageCells - index % Region::kPageCells);
          while (run < most && cells[run] == cells[0]) ++run;
        }
        update(cells, run, ((1u << bytes) - 1) << first, offset);
        offset += bytes * run;
      }
    }

    // Worth it when many cells share a history, as under a bulk copy.
    void enable_memo() { memoise_ = true; }

   private:
    // Bounds on the unordered readers (or atomics) remembered for a cell. A CTA has at most 32 warps.
    static constexpr size_t kOnChipLimit = 40, kGlobalLimit = 8;

    void update(History** cells, uint32_t run, uint32_t bytes, uint64_t offset) {
      History* old = cells[0];
      History* next = memo_next_;
      if (!next || old != memo_old_ || bytes != access_.bytes) {
        access_.bytes = bytes;
        next = advance(old, run, offset);
        if (memoise_) remember(old, next);
      }
      if (next == old) return;
      next->references += run;
      std::fill(cells, cells + run, next);
      History::release(old, run);
    }

    void remember(History* old, History* next) {
      if (old) ++old->references;
      ++next->references;
      forget_memo();
      memo_old_ = old;
      memo_next_ = next;
    }
    void forget_memo() {
      History::release(memo_old_);
      History::release(memo_next_);
    }

    History* advance(History* old, uint32_t run, uint64_t offset) {
      auto& kept = detector_.scratch_;
      kept.clear();
      bool merged = false;
      if (old) {
        for (const Access* entry = old->begin(); entry != old->end(); ++entry) {
          Access earlier = *entry;
          if (earlier.bytes & access_.bytes) {
            if (earlier.write || access_.write) check(entry, old->end(), offset);
            merged = merge(earlier, entry + 1 == old->end()) || merged;
          }
          if (earlier.bytes && earlier.epoch.lanes) kept.push_back(earlier);
        }
      }
      if (!merged) {
        make_room(kept);
        kept.push_back(access_);
      }
      bool in_place = old && old->references == run && old->capacity >= kept.size();
      History* next = in_place ? old : History::make(kept.size() > 2 ? kept.size() + 2 : kept.size());
      next->size = uint16_t(kept.size());
      std::copy(kept.begin(), kept.end(), next->begin());
      return next;
    }

    // Take from an earlier entry what this access supersedes. True if the entry now stands for both.
    bool merge(Access& earlier, bool is_latest) const {
      const Epoch& now = access_.epoch;
      if (access_.weak_write()) {
        earlier.bytes &= ~access_.bytes;
      } else if (earlier.epoch.agent == now.agent && earlier.same_sort(access_)) {
        // Strong accesses stay in the order in which they were made, which tells who observed whom.
        if (earlier.epoch.time == now.time && earlier.site == access_.site && earlier.bytes == access_.bytes &&
            (is_latest || access_.scope == kWeak)) {
          earlier.epoch.lanes |= now.lanes;
          return true;
        }
        if (!(earlier.bytes & ~access_.bytes)) earlier.epoch.lanes &= ~now.lanes;
      }
      return false;
    }

    void make_room(std::vector<Access>& kept) const {
      size_t limit = region_.space == Space::kGlobal ? kGlobalLimit : kOnChipLimit;
      if (kept.size() < limit && !access_.async_proxy) return;
      auto superseded = [&](const Access& earlier) {
        return earlier.same_sort(access_) && !(earlier.bytes & ~access_.bytes) && !unknown_(earlier.epoch, kAcquired);
      };
      kept.erase(std::remove_if(kept.begin(), kept.end(), superseded), kept.end());
      if (kept.size() < limit) return;
      // Forgetting can only hide a race. The oldest entries stay: they are the likeliest to be another CTA's.
      auto victim = std::find_if(kept.begin() + limit / 2, kept.end(), [](auto& a) { return !a.weak_write(); });
      if (victim != kept.end()) kept.erase(victim);
    }

    void check(const Access* entry, const Access* end, uint64_t offset) {
      Access earlier = *entry;
      if (morally_strong(earlier, access_)) {
        bool volatile_pair = earlier.is_volatile && access_.is_volatile && earlier.write != access_.write;
        uint32_t lanes = volatile_pair ? unknown_(earlier.epoch, kOrdered) : 0;
        if (lanes) report(Trouble::kVolatile, earlier, lanes, offset);
        return;
      }
      if (earlier.write && earlier.scope != kWeak && !earlier.deferred) earlier.epoch.lanes &= ~observed(entry, end);
      if (uint32_t lanes = unknown_(earlier.epoch, kAcquired)) {
        uint32_t unordered = unknown_(earlier.epoch, kOrdered);
        // A load cannot see a store that waits for a flag set after it. In-place look-back relies on that.
        if (unordered && !earlier.write && !earlier.deferred && !unknown_(earlier.epoch, kSequenced)) unordered = 0;
        if (!unordered) return report(Trouble::kUnacquired, earlier, lanes, offset);
        if (!same_value_ || !earlier.write || earlier.deferred) return report(Trouble::kUnordered, earlier, unordered, offset);
        bool one_store = earlier.site == access_.site && earlier.epoch.agent == access_.epoch.agent;
        if (!one_store) report(Trouble::kSameValue, earlier, unordered, offset);
      } else if (access_.async_proxy && !earlier.async_proxy && region_.space != Space::kExtra) {
        lanes = unknown_(earlier.epoch, region_.space == Space::kShared ? kFencedShared : kFencedGlobal);
        if (lanes) report(Trouble::kUnfenced, earlier, lanes, offset);
      }
    }

    // The lanes of a strong write that a read in the accessor's past has seen. That orders the write itself,
    // with no fence, though nothing before it (PTX ISA, "Causality Order").
    uint32_t observed(const Access* write, const Access* end) const {
      for (const Access* read = end; read-- != write;) {
        if (!read->observes || !(read->bytes & write->bytes) || !morally_strong(*write, *read)) continue;
        uint32_t known = read->epoch.lanes & ~unknown_(read->epoch, kAcquired);
        // The lanes of one atomic instruction take turns from the lowest.
        if (known) return read == write ? ~0u >> __builtin_clz(known) : ~0u;
      }
      return 0;
    }

    bool morally_strong(const Access& a, const Access& b) const {
      int scope = std::min(a.scope, b.scope);
      return scope != kWeak && detector_.domain_of(a.epoch.agent, scope) == detector_.domain_of(b.epoch.agent, scope);
    }

    void report(Trouble trouble, Access earlier, uint32_t lanes, uint64_t offset) {
      Repeats& repeats = detector_.conflicts[{trouble, uint32_t(earlier.site), uint32_t(access_.site)}];
      if (std::exchange(repeats.last_instruction, detector_.instruction_) == detector_.instruction_) return;
      earlier.epoch.lanes = lanes;
      if (!repeats.count++) detector_.events.push_back({trouble, &region_, offset, earlier, access_});
    }

    Detector& detector_;
    Region& region_;
    Access access_;
    Unknown unknown_;
    bool same_value_;
    bool checked_creation_ = false;
    bool memoise_ = false;
    History* memo_old_ = nullptr;
    History* memo_next_ = nullptr;
  };

 private:
  uint32_t cluster_size_;
  uint64_t instruction_ = 1;
  std::vector<uint32_t> cta_of_;
  std::vector<Access> scratch_;
};

// An access of many equal runs of bytes, which must be ordered for every one of the clocks.
// Returns the offset of the first run that a read finds wholly uninitialised, or -1.
inline int64_t record_runs(Detector& detector, Region& region, Access access, const std::vector<Clock>& clocks,
                           const int64_t* offsets, size_t count, uint64_t width) {
  auto unknown = [&](const Epoch& epoch, View view) {
    Epoch others = epoch;
    if (access.deferred && epoch.agent == access.epoch.agent) others.lanes &= ~access.epoch.lanes;
    uint32_t lanes = 0;
    for (const Clock& clock : clocks) lanes |= clock.unknown(others, view);
    return lanes;
  };
  detector.begin_instruction();
  Detector::Recorder recorder(detector, region, access, unknown);
  recorder.enable_memo();
  int64_t uninitialised = -1;
  for (size_t i = 0; i < count; ++i) {
    if (offsets[i] < 0 || !region.holds(offsets[i], width)) throw std::out_of_range("a run is outside its region");
    uint8_t* flags = region.initialised + offsets[i];
    if (access.write) std::memset(flags, 1, width);
    if (uninitialised < 0 && width && !flags[0] && !std::memchr(flags, 1, width)) uninitialised = offsets[i];
    if (region.has_history()) recorder.record(offsets[i], width);
  }
  return uninitialised;
}

}  // namespace shadow
