#include "shadow/threads.hpp"

#include "shadow/outlook.hpp"

namespace shmoo {

const Clock& CommonPast::clock() {
  if (clock_time_ != floor_.time)
    for (u32 warp = 0; warp < floor_.agents; ++warp)
      clock_ = clock_.with({floor_.first_agent + warp, kAllLanes, floor_.time});
  clock_time_ = floor_.time;
  return clock_;
}

void Threads::start(u32 index, Mask lanes) {
  agent = floor().first_agent + index;
  copy_agent = agent + floor().agents;
  time_ = 1;
  released_lanes_ = 0;
  groups_.clear();
  groups_.emplace_back().lanes = lanes;
  if (has_fenced())
    for (Groups& groups : fenced_) groups.clear();
}

void Threads::remove(Groups& groups, Mask mask) {
  for (Knowledge& group : groups) group.lanes &= ~mask;
  groups.erase(std::remove_if(groups.begin(), groups.end(), [](const Knowledge& group) { return !group.lanes; }),
               groups.end());
}

void Threads::exit(Mask mask) {
  released_lanes_ = 0;
  remove(groups_, mask);
  if (groups_.empty()) groups_.emplace_back();
}

const Threads::Knowledge& Threads::group_of(int lane) const {
  for (const Knowledge& group : groups_)
    if (group.lanes >> lane & 1) return group;
  return groups_.front();
}

template <class Change>
void Threads::change(Mask mask, Change&& apply) {
  ++lessons_;
  released_lanes_ = 0;
  for (size_t i = 0, count = groups_.size(); i < count; ++i) {
    if (!(groups_[i].lanes & mask)) continue;
    if (groups_[i].lanes & ~mask) {
      groups_.push_back(groups_[i]);
      groups_.back().lanes &= ~mask;
      groups_[i].lanes &= mask;
    }
    apply(groups_[i]);
  }
  // Lanes that have learned the same, one by one, are a group again.
  for (size_t i = groups_.size(); i-- > 1;) {
    for (size_t k = 0; k < i; ++k) {
      Knowledge &kept = groups_[k], &other = groups_[i];
      if (!(kept.clock == other.clock) || kept.peers != other.peers || kept.peers_time != other.peers_time ||
          kept.firm_peers != other.firm_peers || kept.firm_time != other.firm_time ||
          std::memcmp(kept.own, other.own, sizeof kept.own) ||
          std::memcmp(kept.copies, other.copies, sizeof kept.copies))
        continue;
      kept.lanes |= other.lanes;
      groups_.erase(groups_.begin() + i);
      break;
    }
  }
}

Mask Threads::unknown(Mask askers, Epoch epoch, View view) const {
  if (floor().covers(epoch)) return 0;
  if (count_lanes(askers) == 1 && is_own_past(askers, epoch)) epoch.lanes &= ~askers;
  return unheard(group_of(first_lane(askers)), epoch, view);
}

bool Threads::has_heard_of(const Epoch& epoch) const {
  auto has_heard = [&](const Knowledge& group) { return unheard(group, epoch, kExecuted) != epoch.lanes; };
  return floor().covers(epoch) || std::any_of(groups_.begin(), groups_.end(), has_heard);
}

bool Threads::is_own_past(Mask mask, const Epoch& epoch) const {
  if (epoch.agent != copy_agent) return epoch.agent == agent;
  auto has_waited = [&](const Knowledge& group) {
    return !(group.lanes & mask) || epoch.time <= group.copies[kAcquired];
  };
  return std::all_of(groups_.begin(), groups_.end(), has_waited);
}

Clock Threads::with_secrets(Clock clock, const Knowledge& group, Mask mask) const {
  const Mask lanes = group.lanes & mask;
  for (const auto& [whose, times] : {std::pair{agent, group.own}, {copy_agent, group.copies}}) {
    if (times[kAcquired]) clock = clock.with({whose, lanes, times[kAcquired]});
    for (const View view : {kFencedShared, kFencedGlobal})
      if (times[view]) clock.views[view] = clock.views[view].with({whose, lanes, times[view]});
  }
  return clock;
}

Clock Threads::with_peers(const Clock& clock, const Knowledge& group) const {
  if (group.firm_time == group.peers_time) return clock.with({agent, group.peers, group.peers_time});
  const Clock loose = clock.with({agent, group.peers, group.peers_time}, kAcquired);
  return group.firm_time > floor().time ? loose.with({agent, group.firm_peers, group.firm_time}) : loose;
}

// A group's clock, with what the last barrier and __syncwarp taught it.
Clock Threads::spelled_out(const Knowledge& group) {
  const Clock clock = group.clock.join(common_.clock());
  return group.peers && group.peers_time > floor().time ? with_peers(clock, group) : clock;
}

Clock Threads::release(Mask mask) {
  if (std::exchange(released_lanes_, mask) != mask || !mask) {
    released_ = common_.clock();
    for (const Knowledge& group : groups_) {
      if (!(group.lanes & mask)) continue;
      released_ = with_secrets(released_.join(group.clock), group, mask);
      if (group.peers & ~mask) released_ = with_peers(released_, group);
    }
  }
  return released_.with({agent, mask, time_++});
}

Clock Threads::release_fenced(Mask mask, int scope) const {
  Clock joined;
  for (const Knowledge& group : fenced_.at(scope))
    if (group.lanes & mask) joined = with_secrets(joined.join(group.clock), group, mask);
  return joined;
}

void Threads::acquire(Mask mask, const Clock& incoming) {
  change(mask, [&](Knowledge& group) { group.clock = group.clock.join(incoming); });
}

void Threads::observe(Mask mask, Clock incoming) {
  incoming.views[kAcquired] = incoming.views[kFirm] = Trie();
  acquire(mask, incoming);
}

void Threads::merge(Mask mask, bool is_firm) {
  const Time now = time_++;
  released_lanes_ = 0;
  Knowledge merged{mask, mask, now, Clock(), mask, now};
  if (!is_firm) {
    const Knowledge& first = group_of(first_lane(mask));
    merged.firm_peers = first.firm_peers & mask;
    merged.firm_time = first.firm_time;
  }
  for (const Knowledge& group : groups_) {
    if (!(group.lanes & mask)) continue;
    merged.clock = with_secrets(merged.clock.join(group.clock), group, mask);
    if (group.peers & ~mask || group.firm_peers & ~merged.firm_peers || group.firm_time > merged.firm_time)
      merged.clock = with_peers(merged.clock, group);
  }
  remove(groups_, mask);
  groups_.insert(groups_.begin(), std::move(merged));
}

void Threads::synchronise_all(const std::vector<Threads*>& warps) {
  const Clock& first = warps.front()->groups_.front().clock;
  Time latest = 0;
  bool all_alike = true;
  for (const Threads* warp : warps) {
    const Knowledge& group = warp->groups_.front();
    all_alike &= warp->groups_.size() == 1 && !group.has_secrets() && group.clock == first;
    latest = std::max(latest, warp->time_);
  }
  if (!all_alike) {
    Clock joined;
    for (const Threads* warp : warps)
      for (const Knowledge& group : warp->groups_)
        joined = warp->with_secrets(joined.join(group.clock), group, kAllLanes);
    for (Threads* warp : warps) {
      Mask lanes = 0;
      for (const Knowledge& group : warp->groups_) lanes |= group.lanes;
      warp->groups_.assign(1, {lanes, 0, 0, joined});
    }
  }
  for (Threads* warp : warps) warp->time_ = latest + 1, warp->released_lanes_ = 0;
  warps.front()->common_.raise_floor(latest);
}

void Threads::fence(Mask mask, int scope, bool acquires, bool releases) {
  auto acquire = [](Knowledge& group) {
    auto& views = group.clock.views;
    views[kAcquired] = views[kFirm] = views[kOrdered];
  };
  if (acquires) change(mask, acquire);
  if (!releases) return;
  for (int level = kCta; level <= scope; ++level) remove(fenced_.at(level), mask);
  for (const Knowledge& group : groups_) {
    if (!(group.lanes & mask)) continue;
    Knowledge past = group;
    past.lanes &= mask;
    past.clock = spelled_out(group);
    past.own[kAcquired] = time_;
    for (int level = kCta; level <= scope; ++level) fenced_[level].push_back(past);
  }
  ++time_;
}

void Threads::proxy_fence(Mask mask, bool shared, bool global) {
  change(mask, [&](Knowledge& group) {
    const Trie ordered = spelled_out(group).views[kOrdered];
    for (const View view : {kFencedShared, kFencedGlobal}) {
      if (!(view == kFencedShared ? shared : global)) continue;
      group.clock.views[view] = ordered;
      group.own[view] = time_;
      group.copies[view] = group.copies[kAcquired];
    }
  });
  ++time_;
}

void Threads::learn_copies(Mask mask, Time count) {
  change(mask, [&](Knowledge& group) { group.copies[kAcquired] = std::max(group.copies[kAcquired], count); });
}

u64 Threads::key(u64 cell, int level) const { return cell << 30 ^ detector.domain_of(agent, level) << 2 ^ level; }

void Threads::deposit(const Clock& clock, Region& region, u64 offset, u64 size, int level) {
  for (u64 cell = offset / kCellBytes; cell * kCellBytes < offset + size; ++cell) {
    Clock& released = region.released[key(cell, level)];
    released = released.join(clock);
  }
}

void Threads::publish(int lane, Region& region, u64 offset, u64 size, int scope, bool releases) {
  if (releases) return deposit(release(1u << lane), region, offset, size, scope);
  Time wider = 0;
  for (int level = scope; level >= kCta; --level)
    for (const Knowledge& group : fenced_[level])
      if (group.lanes >> lane & 1 && std::exchange(wider, group.own[kAcquired]) != group.own[kAcquired])
        deposit(release_fenced(1u << lane, level), region, offset, size, level);
}

void Threads::signal(int lane, Region& region, u64 offset, u64 size) {
  Clock clock;
  clock.views[kExecuted] = clock.views[kSequenced] =
      spelled_out(group_of(lane)).views[kSequenced].with({agent, 1u << lane, time_++});
  deposit(clock, region, offset, size, kGpu);
}

void Threads::subscribe(int lane, Region& region, u64 offset, u64 size, bool acquires) {
  auto learn = [&](const Clock& clock) { acquires ? acquire(1u << lane, clock) : observe(1u << lane, clock); };
  if (region.outlook)
    if (const Clock heard = region.outlook->hear(region, offset, size); !(heard == Clock())) learn(heard);
  if (region.released.empty()) return;
  for (u64 cell = offset / kCellBytes; cell * kCellBytes < offset + size; ++cell) {
    for (int level = kCta; level <= kGpu; ++level) {
      auto found = region.released.find(key(cell, level));
      if (found != region.released.end()) learn(found->second);
    }
  }
}

}  // namespace shmoo
