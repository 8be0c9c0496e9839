// The race detector of one device: checks accesses against the history of their bytes, and queues what it finds.
#pragma once

#include <tuple>

#include "shadow/region.hpp"

namespace shmoo {

// How two accesses to the same bytes, of which one writes, fall short of being ordered.
enum class Trouble {
  kUnordered,
  kInOneCta,     // ... and they are a load and a store of global memory by threads of one CTA
  kExecuted,     // ... though a relaxed barrier lies between
  kSameValue,    // two unordered writes of equal bytes
  kSameStore,    // ... by two lanes of one warp, in one instruction
  kSequenced,    // a read, and a write that waits for an unfenced flag set after it
  kUnacquired,   // ordered only through relaxed accesses
  kUnfenced,     // ordered, but no proxy fence lies between
  kShuffled,     // ordered only by a shuffle or a vote
  kNarrowScope,  // ordered only through an mbarrier operation whose scope leaves out the other CTA
  kVolatile,     // an unordered volatile read and write
  kAbsent,       // the region may not exist yet
};

struct Conflict {
  Trouble trouble;
  Place place;
  Access earlier, later;
};

// Agents that were numbered together: the warps of a CTA, then their cp.async queues, then the CTA's start.
// With no warps, it is one agent of asynchronous operations.
struct Team {
  u32 first_agent, warps;
  u64 cta, cluster;
};

class Detector {
 public:
  AddressMap memory;
  bool uses_logs = true;  // without them every line is wide, which is the reference that tests hold the logs to
  std::vector<Conflict> conflicts;  // only the first between two sites is queued; the others are counted

  // No launch is unfinished: forget their threads. What they did lives on in the ledgers.
  void retire();

  // The launch that runs next has this view of the other jobs. With none, they are all over.
  void look_out(std::shared_ptr<Outlook> outlook);
  Outlook* outlook() const { return outlook_.get(); }

  u32 new_team(u32 warps, u64 cta, u64 cluster);
  const Team& team_of(u32 agent) const;
  u64 domain_of(u32 agent, int scope) const;

  void begin_instruction() { ++instruction_; }
  u64 repeats(Trouble trouble, u32 earlier_site, u32 later_site) const;

  // Check and enter one access in the exact form, over any number of ranges.
  class Recorder {
   public:
    Recorder(Detector& detector, Region& region, Access access, const Past& past, bool same_value = false)
        : detector_(detector), region_(region), access_(access), past_(past), same_value_(same_value) {}

    void check_creation(u64 offset);
    void record(u64 line, u128 bytes);

   private:
    void check(const Access* entry, const Access* end, u64 offset);
    Trouble classify_unordered(const Access& earlier) const;
    u32 differing_thread_bits(const Epoch& earlier) const;
    Trouble classify_loose(const Access& earlier) const;
    Mask observed(const Access* write, const Access* end) const;
    bool morally_strong(const Access& a, const Access& b) const;
    void report(Trouble trouble, Access earlier, Mask lanes, u64 offset);

    Detector& detector_;
    Region& region_;
    Access access_;
    const Past& past_;
    bool same_value_;
  };

  // An access of many equal runs of bytes, by all its lanes together, that must be ordered for each of the clocks.
  // Returns the offset of the first run that a read finds wholly unwritten, or -1.
  s64 record_runs(Region& region, Access access, Clocks clocks, s64 start, const std::vector<s64>& offsets, u64 width);

  // One access for each site that asynchronous operations, or other CTAs, made and that `clock` has not heard of.
  std::vector<Conflict> unfinished(Region& region, const Clock& clock) const;

  // The weak write that a byte last had, if it is remembered.
  static const Access* last_write(Region& region, u64 offset);

 private:
  struct Repeats {
    u64 count = 0, last_instruction = 0;
    u32 thread_bits = 0;  // of the thread's index, in which the parties to any kInOneCta have differed
  };

  std::shared_ptr<Outlook> outlook_;
  std::vector<Team> teams_;
  u32 agents_ = 0;
  u64 instruction_ = 1;
  std::map<std::tuple<Trouble, u32, u32>, Repeats> repeats_;
};

}  // namespace shmoo
