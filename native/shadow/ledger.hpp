// What earlier jobs have done to a region of global memory. A job is a launch, a copy or a fill.
//
// The detector's history lasts for one launch. The ledger outlasts it, and is far smaller: it knows jobs and not
// threads, and neighbouring lines that were used alike share one entry.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "shadow/access.hpp"

namespace shmoo {

// Jobs run in order on a track, such as a stream. This says how far each track is known to have come.
using Ticks = std::map<u32, Time>;

struct Job {
  virtual ~Job() = default;

  u32 track = 0;
  Time tick = 0;             // at its end. One less stands for what it has handed on through a flag.
  bool is_transfer = false;  // a copy or a fill
  Ticks past;                // what a thread learns by seeing a flag that it set
};

// Some bytes of a line, as one instruction of a job used them.
struct Trace {
  Bytes bytes;
  std::shared_ptr<const Job> job;
  u32 site;
  u8 scope;
  bool write, is_handed_on, is_volatile = false;

  Time time() const { return job->tick - is_handed_on; }
  bool same_sort(const Trace& other) const {
    return write == other.write && scope == other.scope && is_handed_on == other.is_handed_on &&
           is_volatile == other.is_volatile;
  }
  bool same_source(const Trace& other) const { return job == other.job && site == other.site && same_sort(other); }
  bool operator==(const Trace& other) const { return bytes == other.bytes && same_source(other); }
  // Whether all that conflicts with the other conflicts with this one too.
  bool stands_for(const Trace& other) const { return write >= other.write && scope <= other.scope; }
};

using Traces = std::vector<Trace>;

class Ledger {
 public:
  bool empty() const { return stretches_.empty(); }

  // Calls `visit(first, end, trace)` for the traces on some lines, with the lines that each covers among them.
  template <class Visit>
  void for_each(u64 first, u64 end, Visit&& visit) const {
    for (auto at = stretches_.upper_bound(first); at != stretches_.end() && at->second.first < end; ++at)
      for (const Trace& trace : at->second.traces)
        visit(std::max(first, at->second.first), std::min(end, at->first), trace);
  }

  // Add traces to each of some lines. They replace what they stand for of the jobs that `is_over` accepts.
  void enter(u64 first, u64 end, const Traces& traces, const std::function<bool(const Job&)>& is_over);

 private:
  struct Stretch {
    u64 first;
    Traces traces;
  };
  using Stretches = std::map<u64, Stretch>;  // by the line after the last

  void split_at(u64 line);
  void join_equals(Stretches::iterator at, u64 end);

  Stretches stretches_;
};

}  // namespace shmoo
