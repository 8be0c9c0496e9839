// An asynchronous operation's place in the clocks. machine/async_ops.py has its completion.
#pragma once

#include "core/spread.hpp"
#include "core/warp.hpp"

namespace shmoo {

class AsyncOp {
 public:
  static constexpr int kAllWarps = -1;

  // Issued by these lanes of so many warps in a row. `place` is a lane of an agent.
  AsyncOp(Warp& first, u32 warps, Mask lanes, Epoch place, bool async_proxy);
  // It starts once the other is done.
  void follow(const AsyncOp& earlier);

  // Check and enter an access. A read gives the first unwritten offset, or -1.
  s64 read(Region& region, s64 start, const Spread& spread, int by_warp = kAllWarps) const;
  void write(Region& region, s64 start, const Spread& spread, bool atomic) const;

  // After its write: the chunks that nothing had written at their source stay unwritten.
  // Gives the offset of the first of them that no earlier copy had brought there, or -1.
  s64 carry_unwritten(const Region& source, s64 source_start, const Spread& from, Region& target, s64 start,
                      const Spread& to) const;

  // It has two epochs, so that a wait can cover its reads without its writes.
  Epoch epoch(bool reads_only = false) const { return {place_.agent, place_.lanes, Time(reads_only ? 1 : 2)}; }
  // What its completion makes known.
  Clock clock(bool reads_only = false) const;
  // What the completion of all of them adds to a clock.
  static Clock after_all(Clock known, const std::vector<const AsyncOp*>& ops);

 private:
  s64 record(Region& region, s64 start, const Spread& spread, bool write, bool atomic, Clocks clocks) const;
  bool knew_no_more_than(const AsyncOp& other) const;

  Warp& first_;
  const Epoch issued_, place_;
  const bool async_proxy_;
  bool follows_others_ = false;
  std::vector<Clock> issue_clocks_;  // by warp
};

}  // namespace shmoo
