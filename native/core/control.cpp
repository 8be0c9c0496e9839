#include "core/control.hpp"

#include "core/grid.hpp"
#include "ops/table.hpp"

namespace shmoo {
namespace {

constexpr u64 kFrameAlignment = 128;
constexpr u32 kMostFrames = 1024;
constexpr u64 kNanosecondsPerRead = 4, kCyclesPerNanosecond = 2;

// Where a special register gets its value.
enum class Special { kThread, kWarp, kCta, kLaunch, kFrame, kClock };

void jump(Warp& warp, Mask mask, u32 target) {
  if (!warp.polls.empty() && target < warp.pc) loop_back(warp, mask, target);
  else warp.move(mask, warp.frame, target);
}

void branch(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  jump(warp, mask, warp.instruction().target);
}

void branch_by_index(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  const std::vector<u32>& targets = data_of<JumpTable>(op).targets;
  const Row& entries = *warp[op.sources[0]];
  while (mask) {
    const u32 entry = entries[first_lane(mask)];
    const Mask lanes = mask & lanes_where([&](int lane) { return entries[lane] == entry; });
    if (entry >= targets.size()) warp.grid.host.bad_jump(warp, lanes, entry, targets.size());
    jump(warp, lanes, targets.at(entry));
    mask &= ~lanes;
  }
}

void pass(Warp& warp, Mask mask, const Frame& from, const Frame& to, const std::vector<Passing>& values) {
  const u64 stride = warp.stack_bytes();
  for (const Passing& value : values) {
    if (!value.bytes) continue;
    for_each_lane(mask, [&](int lane) {
      const u64 source = lane * stride + from.base + value.from, target = lane * stride + to.base + value.to;
      if (!warp.stack->holds(source, value.bytes) || !warp.stack->holds(target, value.bytes)) return;
      warp.stack->copy_from(target, *warp.stack, source, value.bytes);
    });
  }
}

void call_directly(Registers& registers, const Op& op, Mask mask) { call(warp_of(registers), data_of<Call>(op), mask); }

void exit_lanes(Registers& registers, const Op&, Mask mask) { warp_of(registers).exit(mask); }

void return_from_call(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  Frame &frame = *warp.frame, *caller = frame.caller;
  if (!caller) return warp.exit(mask);
  pass(warp, mask, frame, *caller, frame.call->results);
  warp.move(mask, caller, frame.call->index + 1);
  if (frame.lanes &= ~mask) return;
  caller->callees.erase(std::find(caller->callees.begin(), caller->callees.end(), &frame));
  warp.free_frame(&frame);
}

void call_out(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  warp.grid.host.call_out(warp, warp.instruction().site, mask);
}

// Nanoseconds pass slowly, until nothing can run but threads that watch the clock.
__attribute__((noinline)) u64 read_clock(Warp& warp, u32 form) {
  warp.polls.push_back({warp.instruction().site, warp.active});
  const u64 now = warp.grid.now += kNanosecondsPerRead;
  const bool in_cycles = form & 1, upper_half = form & 2;
  return now * (in_cycles ? kCyclesPerNanosecond : 1) >> (upper_half ? 32 : 0);
}

template <Special kSource>
SHMOO_INLINE u64 special_value(Warp& warp, u32 index) {
  if (kSource == Special::kWarp) return warp.index;
  if (kSource == Special::kCta) return warp.cta.values.at(index);
  if (kSource == Special::kLaunch) return warp.grid.values.at(index);
  return kSource == Special::kFrame ? warp.frame->base : read_clock(warp, index);
}

// The options are an index, and the first source is a constant to add.
template <Special kSource, int kRows>
void read_special(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  Row* const result = warp.own(op.results[0]);
  u64 value = 0;
  if constexpr (kSource == Special::kThread) {
    assign(result[0], warp.grid.thread_indices[warp.index][op.options % 3], mask);
  } else {
    value = special_value<kSource>(warp, op.options) + get<u64>(warp[op.sources[0]], 0);
    assign(result[0], splat(u32(value)), mask);
  }
  if (kRows == 2) assign(result[1], splat(value >> 32), mask);
}

template <Special kSource>
void add_special(OpTable& table, const std::string& name) {
  table.add(name + ".b32", widest<read_special<kSource, 1>>());
  table.add(name + ".b64", read_special<kSource, 2>);
}

}  // namespace

void grow_stack(Warp& warp, Mask mask, const Frame& frame) {
  if (frame.depth > kMostFrames || frame.top > kLargestStack)
    warp.grid.host.stack_overflow(warp, mask, frame.depth, frame.top);
  warp.reserve_stack(frame.top);
}

void call(Warp& warp, const Call& call, Mask mask) {
  Frame& caller = *warp.frame;
  auto open =
      std::find_if(caller.callees.begin(), caller.callees.end(), [&](Frame* each) { return each->call == &call; });
  Frame* frame = open == caller.callees.end() ? nullptr : *open;
  if (!frame) {
    frame = caller.callees.emplace_back(warp.new_frame(call.callee));
    frame->start((caller.top + kFrameAlignment - 1) / kFrameAlignment * kFrameAlignment, &caller, &call);
    grow_stack(warp, mask, *frame);
  }
  frame->lanes |= mask;
  pass(warp, mask, caller, *frame, call.arguments);
  warp.move(mask, frame, 0);
}

void run_all_ops(Registers& registers, const Op&, Mask mask) {
  for (const Op& op : warp_of(registers).instruction().details->ops) op.run(registers, op, mask);
}

void add_control_ops(OpTable& table) {
  table.add("branch", branch);
  table.add("branch_by_index", branch_by_index);
  table.add("call", call_directly);
  table.add("return", return_from_call);
  table.add("exit", exit_lanes);
  table.add("call_out", call_out);
  add_special<Special::kThread>(table, "special.thread");
  add_special<Special::kWarp>(table, "special.warp");
  add_special<Special::kCta>(table, "special.cta");
  add_special<Special::kLaunch>(table, "special.launch");
  add_special<Special::kFrame>(table, "special.frame");
  add_special<Special::kClock>(table, "special.clock");
}

}  // namespace shmoo
