// What each thread of a warp knows of the past, and how synchronisation changes it.
//
// Lanes that know the same share one record. What the commonest synchronisation teaches, a __syncwarp or a barrier
// of the whole CTA, is kept as one time, and goes into a clock only when that clock is handed on.
#pragma once

#include "shadow/detector.hpp"

namespace shmoo {

// What all the threads of a CTA know.
class CommonPast {
 public:
  const BarrierFloor& floor() const { return floor_; }
  void start(u32 first_agent, u32 warps) {
    floor_ = {first_agent, warps, 0};
    if (std::exchange(clock_time_, 0)) clock_ = Clock();
  }
  void raise_floor(Time time) { floor_.time = time; }
  const Clock& clock();

 private:
  BarrierFloor floor_;
  Clock clock_;
  Time clock_time_ = 0;
};

class Threads {
 public:
  Threads(Detector& detector, CommonPast& common) : detector(detector), common_(common) {}

  Detector& detector;
  u32 agent = 0, copy_agent = 0;

  void start(u32 index, Mask lanes);
  void exit(Mask mask);

  Epoch now(Mask mask) const { return {agent, mask, time_}; }
  const BarrierFloor& floor() const { return common_.floor(); }
  // It grows whenever lanes meet, learn anything or hand anything on.
  u32 version() const { return time_ + lessons_; }

  // The lanes that know just what this one does.
  Mask alike(int lane) const { return group_of(lane).lanes; }
  // The lanes of an epoch that some of the askers, who are alike, have not heard of.
  Mask unknown(Mask askers, Epoch epoch, View view) const;
  // The lanes of an epoch that some of the askers have not acquired. Each one's own past is not counted.
  SHMOO_INLINE Mask unacquired(Mask askers, const Epoch& epoch, View view = kAcquired) const {
    if (floor().covers(epoch)) return 0;
    Mask lanes = 0;
    for (const Knowledge& group : groups_)
      if (group.lanes & askers) lanes |= unheard(group, epoch, view);
    return lanes;
  }
  // Whether any lane has heard that any lane of the epoch got that far.
  bool has_heard_of(const Epoch& epoch) const;
  // Whether each of the lanes comes after its own part in an epoch.
  bool is_own_past(Mask mask, const Epoch& epoch) const;

  // All that the lanes have done or heard of. What they do next is not part of it.
  Clock release(Mask mask);
  // What the lanes had done at their last fence: all that a relaxed operation releases.
  Clock release_fenced(Mask mask, int scope) const;
  void acquire(Mask mask, const Clock& incoming);
  // A relaxed read orders; it acquires only once a fence follows it.
  void observe(Mask mask, Clock incoming);

  // Lanes that only exchange values are ordered too, though not firmly.
  SHMOO_INLINE void synchronise(Mask mask, bool is_firm = true) {
    Knowledge& first = groups_.front();
    if (first.lanes != mask || first.peers & ~mask || first.has_secrets()) return merge(mask, is_firm);
    if (mask & ~released_lanes_) released_lanes_ = 0;
    first.peers = mask;
    first.peers_time = time_++;
    if (is_firm) first.firm_peers = mask, first.firm_time = first.peers_time;
  }
  // A barrier of every thread that the CTA started with.
  static void synchronise_all(const std::vector<Threads*>& warps);

  void fence(Mask mask, int scope, bool acquires, bool releases);
  void proxy_fence(Mask mask, bool shared, bool global);
  void learn_copies(Mask mask, Time count);

  bool has_fenced() const { return !fenced_[kCta].empty(); }
  // A strong write passes on the writer's past to whoever reads the cell.
  void publish(int lane, Region& region, u64 offset, u64 size, int scope, bool releases);
  // Even with no fence, a flag shows that its writer got this far.
  void signal(int lane, Region& region, u64 offset, u64 size);
  void subscribe(int lane, Region& region, u64 offset, u64 size, bool acquires);

 private:
  struct Knowledge {
    Mask lanes = 0;
    Mask peers = 0;  // the lanes of this warp that it has synchronised with
    Time peers_time = 0;
    Clock clock;
    Mask firm_peers = 0;  // at the last time that it did so firmly
    Time firm_time = 0;
    // What each lane knows of itself alone. Indexed by view, of which all up to kFirm use kAcquired's entry.
    Time own[kViews] = {};     // its accesses up to this time
    Time copies[kViews] = {};  // its cp.async copies up to this number

    bool has_secrets() const { return copies[kAcquired] | own[kFencedShared] | own[kFencedGlobal]; }
  };
  using Groups = std::vector<Knowledge>;

  SHMOO_INLINE Mask unheard(const Knowledge& group, Epoch epoch, View view) const {
    if (epoch.agent == agent && epoch.time <= (view == kFirm ? group.firm_time : group.peers_time))
      epoch.lanes &= ~(view == kFirm ? group.firm_peers : group.peers);
    return epoch.lanes ? group.clock.unknown(epoch, view) : 0;
  }

  const Knowledge& group_of(int lane) const;
  template <class Change>
  void change(Mask mask, Change&& apply);
  static void remove(Groups& groups, Mask mask);
  void merge(Mask mask, bool is_firm);
  Clock with_peers(const Clock& clock, const Knowledge& group) const;
  Clock with_secrets(Clock clock, const Knowledge& group, Mask mask) const;
  Clock spelled_out(const Knowledge& group);
  u64 key(u64 cell, int level) const;
  void deposit(const Clock& clock, Region& region, u64 offset, u64 size, int level);

  CommonPast& common_;
  Time time_ = 1;
  u32 lessons_ = 0;
  // What the lanes of the latest release had heard of, until they learn more. Issuers release again and again.
  Mask released_lanes_ = 0;
  Clock released_;
  Groups groups_;  // never empty
  std::array<Groups, kScopes> fenced_;
};

}  // namespace shmoo
