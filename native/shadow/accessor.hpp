// A warp's loads, stores, atomics and cp.async copies: moves the bytes and checks each lane's access.
#pragma once

#include <deque>

#include "atomics.hpp"
#include "threads.hpp"

namespace shadow {

constexpr uint64_t kSharedWindow = 0x3000'0000'0000, kLocalWindow = 0x3100'0000'0000, kWindowSize = 1ull << 32;
constexpr int kRankShift = 24;
constexpr uint8_t kPoison = 0xFF;
constexpr int kMaxElements = 8, kMaxBytes = 64;

// What is fixed about a memory instruction.
struct Site {
  uint32_t id;
  Space space;
  int size;  // of one element
  int count;
  int64_t offset;
  int scope;
  bool acquires;
  bool releases;
  bool is_volatile;
  bool observes = false;
  uint64_t low = 0, high = UINT64_MAX;  // the shared variable that the address was derived from

  uint64_t bytes() const { return uint64_t(size) * count; }
};

// One value for each lane, as NumPy lays it out.
struct Column {
  uint8_t* data;
  int64_t stride;
  int size;

  uint8_t* at(int lane) const { return data + lane * stride; }
  uint64_t plus(int lane, int64_t offset) const {
    return size == 4 ? uint32_t(atomics::read<uint32_t>(at(lane)) + offset) : atomics::read<uint64_t>(at(lane)) + offset;
  }
};

class Accessor : public Threads {
 public:
  Accessor(Detector& detector, uint32_t cta, AddressMap& global, std::vector<Region*> shared)
      : Threads(detector, cta), global_(global), shared_(std::move(shared)) {}

  Region* local = nullptr;  // the lanes' stacks, one after another
  uint64_t local_changes = 0;

  void load(const Site& site, Column addresses, uint32_t mask, const Column* values) {
    std::vector<Event> uninitialised;
    Broadcasts broadcasts;
    each_place(site, addresses, mask, false, [&](int lane, Region& region, uint64_t offset) {
      for (int e = 0; e < site.count; ++e) {
        uint64_t at = offset + e * site.size;
        copy_element(values[e].at(lane), region.data + at, site.size);
        if (!region.initialised[at]) note_uninitialised(uninitialised, site, lane, region, at, e);
      }
      if (site.scope != kWeak) subscribe(lane, region, offset, site.bytes(), site.acquires);
      if (region.has_history()) broadcasts.add(*this, lane, region, offset);
    });
    for (int i = 0; i < broadcasts.count; ++i) {
      const auto& [region, offset, lanes] = broadcasts.groups[i];
      record(*region, offset, site.bytes(), access(site, now(lanes), false));
    }
    queue(uninitialised);
  }

  void store(const Site& site, Column addresses, uint32_t mask, const Column* values) {
    each_place(site, addresses, mask, true, [&](int lane, Region& region, uint64_t offset) {
      uint8_t bytes[kMaxBytes];
      for (int e = 0; e < site.count; ++e) copy_element(bytes + e * site.size, values[e].at(lane), site.size);
      bool same = commit(region, offset, bytes, site.bytes());
      record(region, offset, site.bytes(), access(site, now(1u << lane), true), same);
      if (site.scope != kWeak) release_through(site, lane, region, offset);
      if (site.scope == kGpu && region.space == Space::kGlobal) signal(lane, region, offset, site.bytes());
    });
  }

  void atomic(const Site& site, Update update, Column addresses, uint32_t mask, const Column* operands,
              const Column* compare, const Column* results) {
    std::vector<Event> uninitialised;
    each_place(site, addresses, mask, true, [&](int lane, Region& region, uint64_t offset) {
      uint8_t bytes[kMaxBytes];
      std::memcpy(bytes, region.data + offset, site.bytes());
      for (int e = 0; e < site.count; ++e) {
        uint64_t at = offset + e * site.size;
        if (!region.initialised[at]) note_uninitialised(uninitialised, site, lane, region, at, e);
        if (results) copy_element(results[e].at(lane), region.data + at, site.size);
        apply(update, site.size, bytes + e * site.size, operands[e].at(lane), compare ? compare->at(lane) : nullptr,
              region.space == Space::kGlobal);
      }
      bool writes = !compare || !std::memcmp(region.data + offset, compare->at(lane), site.size);
      commit(region, offset, bytes, site.bytes());
      if (results) subscribe(lane, region, offset, site.bytes(), site.acquires);
      record(region, offset, site.bytes(), access(site, now(1u << lane), writes));
      if (writes) release_through(site, lane, region, offset);
    });
    queue(uninitialised);
  }

  // Issue one cp.async. Each lane copies `lengths[lane]` bytes and fills the rest with zeros.
  void start_copy(const Site& to, Column targets, const Site& from, Column sources, Column lengths, uint32_t mask) {
    ++copies_issued_;
    each_place(to, targets, mask, true, [&](int lane, Region& region, uint64_t offset) {
      Copy copy{&region, offset, to.bytes(), copies_issued_, {}};
      Epoch epoch{copy_agent, 1u << lane, copies_issued_};
      uint64_t length = std::min(lengths.plus(lane, 0), copy.size), source_offset;
      std::memset(region.initialised + offset, 1, copy.size);
      uint64_t address = sources.plus(lane, from.offset);
      Region* source = length ? resolve(from.space, address, lane, length, source_offset) : nullptr;
      if (length && (!source || address % copy.size)) {
        Event event{address % copy.size ? Trouble::kMisaligned : Trouble::kStray, nullptr, address};
        event.later = access(from, now(1u << lane), false);
        event.element = 1;  // the second address of the instruction
        detector.events.push_back(event);
      } else if (length) {
        std::memcpy(copy.bytes, source->data + source_offset, length);
        std::memcpy(region.initialised + offset, source->initialised + source_offset, length);
        record(*source, source_offset, length, access(from, epoch, false));
      }
      record(region, offset, copy.size, access(to, epoch, true));
      queues()[lane].copies.push_back(copy);
    });
  }

  void commit_copies(uint32_t mask) {
    for_each_lane(mask, [&](int lane) { queues()[lane].groups.push_back(copies_issued_); });
  }

  void wait_copies(uint32_t mask, size_t pending) {
    for_each_lane(mask, [&](int lane) {
      for (auto& groups = queues()[lane].groups; groups.size() > pending; groups.pop_front()) {
        land_copies({copy_agent, 1u << lane, groups.front()});
        learn_copies(lane, groups.front());
      }
    });
  }

  Epoch copies_so_far(uint32_t mask) const { return {copy_agent, mask, copies_issued_}; }

  void land_copies(const Epoch& upto) {
    for_each_lane(upto.lanes, [&](int lane) {
      for (auto& copies = queues()[lane].copies; !copies.empty() && copies.front().number <= upto.time; copies.pop_front())
        std::memcpy(copies.front().region->data + copies.front().offset, copies.front().bytes, copies.front().size);
    });
  }

 private:
  struct Copy {
    Region* region;
    uint64_t offset;
    uint64_t size;
    Time number;
    uint8_t bytes[16];
  };
  struct CopyQueue {
    std::deque<Copy> copies;
    std::deque<Time> groups;
  };

  // Lanes that read one address with one clock are checked as one.
  struct Broadcasts {
    struct Group {
      Region* region;
      uint64_t offset;
      uint32_t lanes;
    };
    Group groups[kLanes];
    int count = 0;
    uint64_t highest = 0;

    void add(const Threads& threads, int lane, Region& region, uint64_t offset) {
      for (int i = offset > highest ? 0 : count; i--;) {
        Group& group = groups[i];
        if (group.offset != offset || group.region != &region) continue;
        if (!threads.share_a_clock(lane, __builtin_ctz(group.lanes))) break;
        group.lanes |= 1u << lane;
        return;
      }
      highest = std::max(highest, offset);
      groups[count++] = {&region, offset, 1u << lane};
    }
  };

  std::vector<CopyQueue>& queues() {
    queues_.resize(kLanes);
    return queues_;
  }

  static void copy_element(uint8_t* to, const uint8_t* from, int size) {
    size == 4 ? std::memcpy(to, from, 4) : std::memcpy(to, from, size);
  }

  Access access(const Site& site, Epoch epoch, bool write) const {
    return {epoch, site.id, 0, write, false, epoch.agent == copy_agent, uint32_t(site.scope), site.is_volatile,
            site.observes};
  }

  Region* resolve(Space space, uint64_t address, int lane, uint64_t bytes, uint64_t& offset) {
    if (space == Space::kGeneric) {
      space = address - kSharedWindow < kWindowSize  ? Space::kShared
              : address - kLocalWindow < kWindowSize ? Space::kLocal
                                                     : Space::kGlobal;
    }
    Region* region = nullptr;
    if (space == Space::kShared) {
      uint32_t rank = uint32_t(address) >> kRankShift;
      region = rank < shared_.size() ? shared_[rank] : nullptr;
      offset = address % (1 << kRankShift);
    } else if (space == Space::kLocal) {
      uint64_t stack = local ? local->size / kLanes : 0;
      region = uint32_t(address) + bytes <= stack ? local : nullptr;
      offset = lane * stack + uint32_t(address);
    } else if ((region = global_.find(address))) {
      offset = address - region->base;
    }
    return region && region->holds(offset, bytes) ? region : nullptr;
  }

  // Visit the lanes whose address is good; queue one event for each way in which the others are bad.
  template <class Visit>
  void each_place(const Site& site, Column addresses, uint32_t mask, bool write, Visit&& visit) {
    detector.begin_instruction();
    uint32_t stray = 0, misaligned = 0, overrun = 0;
    for_each_lane(mask, [&](int lane) {
      uint64_t address = addresses.plus(lane, site.offset), offset = 0;
      Region* region = resolve(site.space, address, lane, site.bytes(), offset);
      if (address & (site.bytes() - 1)) {
        misaligned |= 1u << lane;
      } else if (!region || (write && region->space == Space::kReadOnly)) {
        stray |= 1u << lane;
      } else {
        if (offset < site.low || offset + site.bytes() > site.high) overrun |= 1u << lane;
        visit(lane, *region, offset);
      }
    });
    for (auto [trouble, lanes] : {std::pair{Trouble::kMisaligned, misaligned}, {Trouble::kStray, stray}, {Trouble::kOverrun, overrun}}) {
      if (!lanes) continue;
      uint64_t address = addresses.plus(__builtin_ctz(lanes), site.offset);
      detector.events.push_back({trouble, nullptr, address, {}, access(site, now(lanes), write)});
    }
  }

  // Write the bytes. True if memory already held them.
  bool commit(Region& region, uint64_t offset, const uint8_t* bytes, uint64_t size) {
    bool same = !std::memcmp(region.data + offset, bytes, size);
    if (!same) ++(region.space == Space::kLocal ? local_changes : detector.changes);
    copy_element(region.data + offset, bytes, int(size));
    std::memset(region.initialised + offset, 1, size);
    return same;
  }

  void record(Region& region, uint64_t offset, uint64_t size, Access made, bool same = false) {
    if (!region.has_history()) return;
    auto unheard = [&](const Epoch& epoch, View view) { return unknown(made.epoch.lanes, epoch, view); };
    Detector::Recorder(detector, region, made, unheard, same).record(offset, size);
  }

  void release_through(const Site& site, int lane, Region& region, uint64_t offset) {
    if (site.releases) stamp(1u << lane);
    if (region.has_history()) publish(lane, region, offset, site.bytes(), site.scope, site.releases);
  }

  // An element with any initialised byte passes: the rest may be padding.
  void note_uninitialised(std::vector<Event>& events, const Site& site, int lane, Region& region, uint64_t at,
                          int element) const {
    if (std::memchr(region.initialised + at, 1, site.size)) return;
    events.resize(site.count);
    Event& event = events[element];
    if (!event.region) event = {Trouble::kUninitialised, &region, at, {}, access(site, now(0), false), element};
    event.later.epoch.lanes |= 1u << lane;
  }

  void queue(const std::vector<Event>& events) {
    for (const Event& event : events)
      if (event.region) detector.events.push_back(event);
  }

  AddressMap& global_;
  std::vector<Region*> shared_;  // by rank in the cluster
  Time copies_issued_ = 0;
  std::vector<CopyQueue> queues_;
};

}  // namespace shadow
