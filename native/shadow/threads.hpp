// What each thread of a warp knows of the past, and how synchronisation changes it.
#pragma once

#include "detector.hpp"

namespace shadow {

// A lane's clock. Its knowledge of itself is kept apart, so that the lanes of a warp can share one Clock.
struct Knowledge {
  Clock clock;
  std::array<Time, kViews> own{};     // its own accesses, up to this time
  std::array<Time, kViews> copies{};  // its own cp.async copies, up to this number
};
using WarpKnowledge = std::array<Knowledge, kLanes>;

class Threads {
 public:
  Threads(Detector& detector, uint32_t cta)
      : detector(detector), agent(detector.new_agent(cta)), copy_agent(detector.new_agent(cta)) {}

  Detector& detector;
  const uint32_t agent;
  const uint32_t copy_agent;

  Epoch now(uint32_t mask) const { return {agent, mask, time_}; }

  bool share_a_clock(int lane, int other) const { return lanes_[lane].clock == lanes_[other].clock; }

  // The lanes of an epoch that some of the askers, who share a clock, have not heard of.
  uint32_t unknown(uint32_t askers, Epoch epoch, View view) const {
    int lane = __builtin_ctz(askers);
    bool own = epoch.agent == agent || (epoch.agent == copy_agent && epoch.time <= lanes_[lane].copies[view]);
    if (own && askers == 1u << lane) epoch.lanes &= ~askers;
    return epoch.lanes ? lanes_[lane].clock.unknown(epoch, view) : 0;
  }

  // All that the lanes have done or heard of. What they do next is not part of it.
  Clock release(uint32_t mask) {
    stamp(mask);
    return gather(lanes_, mask);
  }

  // What the lanes had done at their last fence: all that a relaxed operation releases.
  Clock release_fenced(uint32_t mask, int scope) const { return fenced_[scope] ? gather(*fenced_[scope], mask) : Clock(); }

  void acquire(uint32_t mask, const Clock& incoming) {
    transform(mask, [&](const Clock& clock) { return clock.join(incoming); });
  }

  // A relaxed read orders; it acquires only once a fence follows it.
  void observe(uint32_t mask, Clock incoming) {
    incoming.views[kAcquired] = Trie();
    acquire(mask, incoming);
  }

  void synchronise(uint32_t mask) {
    Clock joined = release(mask);
    for_each_lane(mask, [&](int lane) { lanes_[lane].clock = joined; });
  }

  void fence(uint32_t mask, int scope, bool acquires, bool releases) {
    if (acquires) copy_view(mask, kAcquired);
    if (!releases) return;
    stamp(mask);
    for (int level = kCta; level <= scope; ++level) {
      if (!fenced_[level]) fenced_[level] = std::make_unique<WarpKnowledge>();
      for_each_lane(mask, [&](int lane) { (*fenced_[level])[lane] = lanes_[lane]; });
    }
  }

  void proxy_fence(uint32_t mask, bool shared, bool global) {
    stamp(mask);
    if (shared) copy_view(mask, kFencedShared);
    if (global) copy_view(mask, kFencedGlobal);
  }

 protected:
  void learn_copies(int lane, Time count) {
    has_copied_ = true;
    auto& copies = lanes_[lane].copies;
    std::fill_n(copies.begin(), kAcquired + 1, std::max(copies[kOrdered], count));
  }

  // A strong write passes on the writer's past to whoever reads the cell.
  void publish(int lane, Region& region, uint64_t offset, uint64_t size, int scope, bool releases) {
    Time wider = 0;
    for (int level = scope; level >= kCta; --level) {
      const WarpKnowledge* source = releases ? &lanes_ : fenced_[level].get();
      if (!source || (*source)[lane].own[kOrdered] == wider) continue;
      wider = (*source)[lane].own[kOrdered];
      deposit(gather(*source, 1u << lane), region, offset, size, level);
    }
  }

  // Even with no fence, a flag shows that its writer got this far.
  void signal(int lane, Region& region, uint64_t offset, uint64_t size) {
    LaneTimes times{};
    times[lane] = time_++;
    Clock clock;
    clock.views[kSequenced] = lanes_[lane].clock.views[kSequenced].with(agent, times);
    deposit(clock, region, offset, size, kGpu);
  }

  void subscribe(int lane, Region& region, uint64_t offset, uint64_t size, bool acquires) {
    if (region.released.empty()) return;
    for (uint64_t cell = offset / kCellBytes; cell * kCellBytes < offset + size; ++cell) {
      for (int level = kCta; level <= kGpu; ++level) {
        auto found = region.released.find(key(cell, level));
        if (found == region.released.end()) continue;
        acquires ? acquire(1u << lane, found->second) : observe(1u << lane, found->second);
      }
    }
  }

  // Close the current time: later accesses will be told apart from those made so far.
  void stamp(uint32_t mask) {
    for_each_lane(mask, [&](int lane) { std::fill_n(lanes_[lane].own.begin(), kAcquired + 1, time_); });
    ++time_;
  }

 private:
  uint64_t key(uint64_t cell, int level) const {
    return cell << 30 ^ uint64_t(detector.domain_of(agent, level)) << 2 ^ level;
  }

  void deposit(const Clock& clock, Region& region, uint64_t offset, uint64_t size, int level) {
    for (uint64_t cell = offset / kCellBytes; cell * kCellBytes < offset + size; ++cell) {
      Clock& released = region.released[key(cell, level)];
      released = released.join(clock);
    }
  }

  template <class Change>
  void transform(uint32_t mask, Change&& change) {
    Clock before, after;
    bool first = true;
    for_each_lane(mask, [&](int lane) {
      Clock& clock = lanes_[lane].clock;
      if (std::exchange(first, false) || !(clock == before)) after = change(before = clock);
      if (!(clock == after)) clock = after;
    });
  }

  void copy_view(uint32_t mask, View view) {
    transform(mask, [&](Clock clock) {
      clock.views[view] = clock.views[kOrdered];
      return clock;
    });
    for_each_lane(mask, [&](int lane) {
      lanes_[lane].own[view] = lanes_[lane].own[kOrdered];
      lanes_[lane].copies[view] = lanes_[lane].copies[kOrdered];
    });
  }

  Clock gather(const WarpKnowledge& lanes, uint32_t mask) const {
    Clock joined;
    const Clock* previous = nullptr;
    for_each_lane(mask, [&](int lane) {
      if (!previous || !(lanes[lane].clock == *previous)) joined = joined.join(lanes[lane].clock);
      previous = &lanes[lane].clock;
    });
    add_own(joined, lanes, mask, agent, &Knowledge::own);
    if (has_copied_) add_own(joined, lanes, mask, copy_agent, &Knowledge::copies);
    return joined;
  }

  static void add_own(Clock& clock, const WarpKnowledge& lanes, uint32_t mask, uint32_t agent,
                      std::array<Time, kViews> Knowledge::* member) {
    Trie previous;
    LaneTimes previous_times{};
    for (int view = 0; view < kViews; ++view) {
      LaneTimes times{};
      for_each_lane(mask, [&](int lane) { times[lane] = (lanes[lane].*member)[view]; });
      bool repeats = view && times == previous_times && clock.views[view] == previous;
      previous = clock.views[view];
      previous_times = times;
      if (repeats) clock.views[view] = clock.views[view - 1];
      else if (times != LaneTimes{}) clock.views[view] = previous.with(agent, times);
    }
  }

  Time time_ = 1;
  bool has_copied_ = false;
  WarpKnowledge lanes_;
  std::array<std::unique_ptr<WarpKnowledge>, kScopes> fenced_;
};

}  // namespace shadow
