#include "matrix/warpgroup.hpp"

#include "core/grid.hpp"

namespace shmoo {
namespace {

Registers registers_of(Frame& frame) { return {{frame.rows.get(), frame.code.constants.data()}}; }

bool is_everywhere(const Warp& warp, Operand operand, u64 value) {
  const Row* rows = warp[operand];
  return !(warp.live & lanes_where([&](int lane) {
             return ((rows[0][lane] ^ u32(value)) | (rows[1][lane] ^ u32(value >> 32))) != 0;
           }));
}

// The GPU takes the first thread's value for all.
bool accumulates(const Warp& first, const Wgmma& wgmma) { return (*first[wgmma.accumulates])[0]; }

}  // namespace

void Warpgroup::fence() {
  for (int i = 0; i < kWarps; ++i) fences_[i] = {{warps_[i]->frame, warps_[i]->frame->activations}, warps_[i]->writes};
}

// A wgmma's own result needs no fence before the next of its shape. Nor do one-to-one copies, which ptxas coalesces.
void Warpgroup::find_late_writes(u32 index, const Fragment& fragment, bool is_accumulator,
                                 std::vector<LateWrite>& found) const {
  const Warp& warp = *warps_[index];
  const Fence& fence = fences_[index];
  const u32 columns = is_accumulator ? fragment.layout->lines : 0;
  std::vector<std::pair<const Stamp*, Operand>> copies;
  auto add = [&](Operand each, u32 site, bool by_wgmma, bool is_from_stack) {
    const Row& row = *warp[each];
    found.push_back(
        {index, is_accumulator, site, by_wgmma, !lanes_where([&](int lane) { return row[lane] != 0; }), is_from_stack});
  };
  for (Operand each : fragment.registers) {
    if (each & kConstant) continue;
    const Stamp& stamp = warp.frame->mark(row_of(each)).stamp;
    if (stamp.time <= fence.time || !stamp.value.time) continue;
    if (stamp.value.time <= fence.time) copies.emplace_back(&stamp, each);
    else if (!columns || stamp.value.columns != columns)
      add(each, stamp.value.site, stamp.value.columns, stamp.value.is_from_stack);
  }
  auto origin = [](const auto& copy) { return std::pair(copy.first->source, copy.first->value.time); };
  std::stable_sort(copies.begin(), copies.end(), [&](const auto& a, const auto& b) { return origin(a) < origin(b); });
  for (size_t i = 1; i < copies.size(); ++i) {
    const auto [stamp, each] = copies[i - 1];
    if (origin(copies[i - 1]) == origin(copies[i]) && stamp->writer != copies[i].first->writer)
      add(each, stamp->writer, false, false);
  }
}

Inspection Warpgroup::inspect(const Wgmma& wgmma) const {
  const Warp& first = *warps_[0];
  Inspection found;
  found.a_descriptor = get<u64>(first[wgmma.a_descriptor], 0);
  found.b_descriptor = get<u64>(first[wgmma.b_descriptor], 0);
  found.adds_to_unwritten =
      accumulates(first, wgmma) && !first.frame->mark(row_of(wgmma.d.registers.back())).stamp.value.time;
  for (u32 i = 0; i < kWarps; ++i) {
    const Warp& warp = *warps_[i];
    found.descriptors_differ |= !is_everywhere(warp, wgmma.a_descriptor, found.a_descriptor) ||
                                !is_everywhere(warp, wgmma.b_descriptor, found.b_descriptor);
    // Otherwise the fence is in a caller or a callee, and ptxas fences across calls itself.
    if (fences_[i].activation.frame != warp.frame || !fences_[i].activation.lasts()) continue;
    find_late_writes(i, wgmma.d, true, found.late_writes);
    find_late_writes(i, wgmma.a, false, found.late_writes);
  }
  return found;
}

std::vector<s64> Warpgroup::declare_reads(const AsyncOp& op, const SharedMatrix* a, const SharedMatrix& b) const {
  std::vector<s64> unwritten;
  for (const SharedMatrix* matrix : {a, &b}) {
    for (size_t i = 0; matrix && i < matrix->reads.size(); ++i) {
      const int by_warp = matrix->reads.size() == 1 ? AsyncOp::kAllWarps : i;
      const s64 found = op.read(warps_[0]->cta.shared, 0, matrix->reads[i], by_warp);
      if (found >= 0) unwritten.push_back(found);
    }
  }
  return unwritten;
}

std::vector<s64> Warpgroup::issue(std::shared_ptr<Wgmma> wgmma, std::shared_ptr<AsyncOp> op, const SharedMatrix* a,
                                  const SharedMatrix& b, Multiply multiply) {
  const u32 number = ++issued_;
  unretired_.push_back(op);
  Pending& pending = pending_.emplace_back(
      Pending{wgmma, a ? a->layout : nullptr, b.layout, {}, accumulates(*warps_[0], *wgmma), {}, std::move(multiply)});
  pending.a_rows.resize(kWarps * wgmma->a.registers.size());
  Row* a_rows = pending.a_rows.data();
  const u16 columns = wgmma->d.layout->lines;
  for (int i = 0; i < kWarps; ++i) {
    Warp& warp = *warps_[i];
    Frame& frame = *warp.frame;
    const u32 site = warp.instruction().site, time = ++warp.writes;
    pending.issuers[i] = {&frame, frame.activations};
    a_rows = wgmma->a.collect(warp, a_rows);
    for (Operand each : wgmma->a.registers)
      if (!(each & kConstant)) frame.mark(row_of(each)).hold = {number, true};
    for (Operand each : wgmma->d.registers) {
      Mark& mark = frame.mark(row_of(each));
      mark.hold = {number, false};
      mark.stamp = {time, site, 0, {time, site, columns, false}};
      if (mark.garbage && !pending.accumulates) frame.set_garbage(row_of(each), kAllLanes, 0, nullptr, false);
    }
  }
  return declare_reads(*op, a, b);
}

Tiles& Warpgroup::take_out(const Pending& pending) {
  const Fragment& d = pending.wgmma->d;
  bool overlaps = false;
  for (size_t i = 0; i < taken_count_; ++i) {
    const Fragment& other = taken_[i].first->d;
    if (other.registers == d.registers && other.layout == d.layout && taken_[i].issuers == pending.issuers)
      return taken_[i].sums;
    overlaps |= d.may_share_registers(other);
  }
  if (overlaps || taken_count_ == taken_.size()) put_back();
  Taken& taken = taken_[taken_count_++];
  taken.first = pending.wgmma;
  taken.issuers = pending.issuers;
  if (!pending.accumulates) return taken.sums;
  Row *const rows = Workspace::of_this_thread().rows(kWarps * d.registers.size()), *next = rows;
  for (const Activation& issuer : pending.issuers) next = d.collect(registers_of(*issuer.frame), next);
  d.gather(rows, next, taken.sums);
  return taken.sums;
}

void Warpgroup::put_back() {
  for (size_t i = 0, count = std::exchange(taken_count_, 0); i < count; ++i) {
    const Fragment& d = taken_[i].first->d;
    Row* const rows = Workspace::of_this_thread().rows(kWarps * d.registers.size());
    d.scatter(taken_[i].sums, rows, rows + kWarps * d.registers.size());
    const Row* next = rows;
    for (const Activation& issuer : taken_[i].issuers) {
      Registers registers = registers_of(*issuer.frame);
      next = d.distribute(next, registers, kAllLanes);
    }
  }
}

void Warpgroup::run(const Pending& pending) {
  // A function that has returned has nowhere to put a result.
  if (!std::all_of(pending.issuers.begin(), pending.issuers.end(), [](const Activation& each) { return each.lasts(); }))
    return;
  const Wgmma& wgmma = *pending.wgmma;
  const Region& shared = warps_[0]->cta.shared;
  Workspace& work = Workspace::of_this_thread();
  if (pending.a) pending.a->gather(shared.data, shared.size, work.a);
  else wgmma.a.gather(pending.a_rows.data(), pending.a_rows.data() + pending.a_rows.size(), work.a);
  pending.b->gather(shared.data, shared.size, work.b);
  Tiles& sums = take_out(pending);
  if (!pending.accumulates) sums.zero(*wgmma.d.layout);
  if (pending.multiply) pending.multiply(work.a, work.b, sums);
  else add_products(wgmma.summation, work.b, work.a, sums);
}

void Warpgroup::compute(u32 number) {
  for (; !pending_.empty() && issued_ - pending_.size() < number; pending_.pop_front()) run(pending_.front());
  put_back();
  for (Warp* warp : warps_) warp->settled_holds = issued_ - pending_.size();
}

void Warpgroup::retire(u32 number) {
  compute(number);
  const size_t count = number - (issued_ - unretired_.size());
  Clock clock = unretired_.at(count - 1)->clock();  // which knows all that the earlier ones did when they were issued
  for (size_t i = 0; i < count; ++i, unretired_.pop_front()) clock = clock.with(unretired_.front()->epoch());
  for (Warp* warp : warps_) {
    warp->threads.acquire(kAllLanes, clock);
    warp->retired_holds = number;
  }
}

}  // namespace shmoo
