// What the core asks of Python, and the events that it tells Python of. It knows no rule and no wording.
#pragma once

#include "core/code.hpp"
#include "shadow/detector.hpp"

namespace shmoo {

class Warp;
struct Cta;
struct Cluster;
struct Path;
struct Mark;
struct MemorySite;
struct LoadRun;

enum class AddressFault { kMisaligned, kStray, kOverrun };
enum class BarrierFault { kNoSuchBarrier, kPartOfAWarp, kOtherCount, kOtherForm };

// An event is about the warp's current instruction, unless it names another. Any of these may throw.
class Host {
 public:
  virtual ~Host() = default;

  virtual void decode(Code& code, u32 index) = 0;
  virtual bool has_skipped(const Code& code, u32 position, u32 index) = 0;
  virtual void call_out(Warp& warp, u32 site, Mask mask) = 0;
  virtual bool is_ready(Warp& warp, u64 wait) = 0;
  virtual void resume(Warp& warp, u64 wait) = 0;
  virtual void settle(Warp& warp, u32 hold) = 0;
  virtual void columns_loaded(Warp& warp, const LoadRun& run) = 0;

  // Only for a cluster that Python has seen.
  virtual void lanes_exited(Warp& warp, Mask mask) = 0;
  virtual bool cluster_idles(Cluster& cluster) = 0;  // true if something could be completed
  virtual void cluster_ends(Cluster& cluster) = 0;

  virtual void stall_ended(Warp& warp, bool by_this_warp) = 0;
  virtual void conflict(Warp& warp, const Conflict& conflict) = 0;
  virtual void unfinished(Cta& cta, const Conflict& conflict) = 0;
  virtual void bad_address(Warp& warp, const MemorySite& site, AddressFault fault, Mask lanes, u64 address,
                           bool write) = 0;
  virtual void garbage_used(Warp& warp, Mask lanes, const Origin& origin, bool is_padding) = 0;
  virtual void held_register_used(Warp& warp, Mask lanes, u32 hold, bool writes) = 0;
  virtual void outside_mask(Warp& warp, Mask lanes, Mask members) = 0;
  virtual void diverged(Warp& warp, const Path& waiting, const std::vector<Path>& others) = 0;
  virtual void lanes_missing(Warp& warp) = 0;
  virtual void bad_barrier(Warp& warp, BarrierFault fault, u32 number, u32 threads) = 0;
  // The warp joins a barrier, and could have done so before the other's arrival. `own_site` is kNone if it made none.
  virtual void barrier_overtaken(Warp& warp, u32 number, u32 own_site, u32 other_warp, u32 other_site) = 0;
  virtual void barrier_bypassed(Warp& absent, u32 number, u32 store_site) = 0;
  virtual void bad_jump(Warp& warp, Mask lanes, u32 entry, size_t entries) = 0;
  virtual void stack_overflow(Warp& warp, Mask lanes, u32 depth, u64 bytes) = 0;
};

}  // namespace shmoo
