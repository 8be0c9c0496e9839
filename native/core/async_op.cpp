#include "core/async_op.hpp"

#include "core/grid.hpp"

namespace shmoo {

AsyncOp::AsyncOp(Warp& first, u32 warps, Mask lanes, Epoch place, bool async_proxy)
    : first_(first), issued_(first.threads.now(lanes)), place_(place), async_proxy_(async_proxy) {
  issue_clocks_.reserve(warps);
  for (u32 i = 0; i < std::max(warps, 1u); ++i) {
    Warp& warp = *first.cta.warps.at(first.index + i);
    issue_clocks_.push_back(warp.threads.release(lanes & warp.live));
  }
  first.cta.is_watched = true;
}

void AsyncOp::follow(const AsyncOp& earlier) {
  follows_others_ = true;
  const Clock done = earlier.clock();
  for (Clock& clock : issue_clocks_) clock = clock.join(done);
}

s64 AsyncOp::record(Region& region, s64 start, const Spread& spread, bool write, bool atomic, Clocks clocks) const {
  const Access access{epoch(!write), first_.instruction().site,  0,     write, async_proxy_,
                      true,          u32(atomic ? kGpu : kWeak), false, false};
  const s64 unwritten = first_.grid.detector.record_runs(region, access, clocks, start, spread.offsets, spread.width);
  first_.grid.tell_conflicts(first_);
  return unwritten;
}

s64 AsyncOp::read(Region& region, s64 start, const Spread& spread, int by_warp) const {
  const bool by_all = by_warp == kAllWarps;
  const Clocks clocks{&issue_clocks_.at(by_all ? 0 : by_warp), by_all ? issue_clocks_.size() : 1};
  return record(region, start, spread, false, false, clocks);
}

void AsyncOp::write(Region& region, s64 start, const Spread& spread, bool atomic) const {
  record(region, start, spread, true, atomic, {issue_clocks_.data(), issue_clocks_.size()});
}

s64 AsyncOp::carry_unwritten(const Region& source, s64 source_start, const Spread& from, Region& target, s64 start,
                             const Spread& to) const {
  std::unordered_map<u64, u64> unwritten;  // offsets, by number
  s64 first_own = -1;
  from.for_each_chunk(source, source_start, [&](u64 number, u64 offset, u64 size) {
    if (source.is_any_written(offset, size)) return;
    unwritten[number] = offset;
    if (first_own < 0 && !source.origins.count(Region::chunk_key(offset))) first_own = offset;
  });
  const Origin copy{first_.instruction().site, first_.calls(first_.frame), first_.threads.now(first_.active), {}};
  to.for_each_chunk(target, start, [&](u64 number, u64 offset, u64 size) {
    const auto found = unwritten.find(number);
    if (found == unwritten.end()) return;
    const auto origin = std::make_shared<Origin>(copy);
    origin->place = source.place(found->second);
    target.set_written(offset, size, false);
    target.origins[Region::chunk_key(offset)] = origin;
  });
  return first_own;
}

Clock AsyncOp::clock(bool reads_only) const {
  Clock started = issue_clocks_.front();
  for (size_t i = 1; i < issue_clocks_.size(); ++i) started = started.join(issue_clocks_[i]);
  return started.with(epoch(reads_only));
}

bool AsyncOp::knew_no_more_than(const AsyncOp& other) const {
  return !follows_others_ && issue_clocks_.size() == 1 && issued_.agent == other.issued_.agent &&
         issued_.lanes == other.issued_.lanes && issued_.time <= other.issued_.time;
}

Clock AsyncOp::after_all(Clock known, const std::vector<const AsyncOp*>& ops) {
  Epoch done;  // those of one agent go in together
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    if (op == ops.rbegin() || !(*op)->knew_no_more_than(*ops.back()))
      for (const Clock& clock : (*op)->issue_clocks_) known = known.join(clock);
    Epoch own = (*op)->epoch();
    if (own.agent == done.agent) own.lanes |= done.lanes;
    else if (done.lanes) known = known.with(done);
    done = own;
  }
  return done.lanes ? known.with(done) : known;
}

}  // namespace shmoo
