#include "core/warp.hpp"

#include "core/control.hpp"
#include "core/convergence.hpp"
#include "core/grid.hpp"
#include "core/watch.hpp"
#include "ops/vector_width.hpp"

namespace shmoo {
namespace {

// After this many whole turns, lanes that are ahead stop waiting for lanes that are still in a loop.
constexpr u32 kPatience = 64;

std::vector<u32> progress(const Path& path) {
  std::vector<u32> ranks{path.frame->code.ranks[path.pc]};
  for (const Frame* frame = path.frame; frame->caller; frame = frame->caller)
    ranks.push_back(frame->caller->code.ranks[frame->call->index]);
  return {ranks.rbegin(), ranks.rend()};
}

}  // namespace

bool is_behind(const Path& path, const Path& other) {
  if (path.frame != other.frame) return progress(path) < progress(other);
  return path.frame->code.ranks[path.pc] < path.frame->code.ranks[other.pc];
}

Warp::Warp(Cta& cta, u32 index, Mask started_lanes)
    : cta(cta), grid(cta.grid), index(index), started_lanes(started_lanes), threads(grid.detector, cta.past) {
  frames_.push_back(std::make_unique<Frame>(grid.kernel));
}

void Warp::start() {
  live = active = started_lanes;
  threads.start(index, live);
  spare_frames_.clear();
  for (size_t i = 1; i < frames_.size(); ++i) spare_frames_.push_back(frames_[i].get());
  frame = frames_.front().get();
  frame->start(0, nullptr, nullptr);
  pc = 0;
  paths.assign(1, {frame, 0, live});
  last_store_code = nullptr;
  long_turns_ = writes = settled_holds = retired_holds = 0;
  copies.clear();
  if (stack) stack->make_fresh();
  reserve_stack(frame->top);
}

std::vector<u32> Warp::calls(const Frame* from) const {
  constexpr size_t kMostShown = 8;
  std::vector<u32> sites;
  for (; from->caller && sites.size() < kMostShown; from = from->caller)
    sites.push_back(from->caller->code.instructions[from->call->index].site);
  return sites;
}

void Warp::detach(Mask mask) {
  interrupt();
  for (Path& path : paths) path.mask &= ~mask;
  paths.erase(std::remove_if(paths.begin(), paths.end(), [](const Path& path) { return !path.mask; }), paths.end());
}

Path& Warp::move(Mask mask, Frame* to, u32 target) {
  detach(mask);
  return paths.emplace_back(Path{to, target, mask});
}

void Warp::exit(Mask mask) {
  detach(mask);
  live &= ~mask;
  ++grid.changes;
  if (!live) {
    polls.clear();
    spins.clear();
  }
  cta.lanes_exited(*this, mask);
  if (live) threads.exit(mask);
}

Frame* Warp::new_frame(Code& code) {
  auto spare =
      std::find_if(spare_frames_.rbegin(), spare_frames_.rend(), [&](Frame* each) { return &each->code == &code; });
  if (spare == spare_frames_.rend()) return frames_.emplace_back(std::make_unique<Frame>(code)).get();
  Frame* found = *spare;
  spare_frames_.erase(std::next(spare).base());
  return found;
}

void Warp::reserve_stack(u64 bytes) {
  const u64 old = stack_bytes();
  if (bytes <= old) return;
  const u64 length = (std::max(bytes, 2 * old) + 15) / 16 * 16;
  auto larger = std::make_shared<OwnedRegion>(length * kLanes, 0, Space::kLocal);
  larger->make_fresh();
  if (stack) {
    for (int lane = 0; lane < kLanes; ++lane) larger->copy_from(lane * length, *stack, lane * old, old);
    for (auto& [offset, origin] : stack->origins) larger->origins[offset / old * length + offset % old] = origin;
  }
  stack = std::move(larger);
}

void Warp::decode() {
  grid.host.decode(frame->code, pc - 1);
  enter(frame);  // the constants may have moved
}

// Run a path until control changes, and return the number of instructions. This is the hot loop.
int Warp::run(Warp& warp, Path& path, int budget) {
  warp.enter(path);
  warp.running_ = &path;
  const Frame& frame = *path.frame;
  const Instruction* const code = frame.code.instructions.data();
  const Mask mask = path.mask;
  const bool is_diverged = warp.paths.size() > 1;  // other paths may be waiting at the next basic block
  u32 pc = path.pc;
  int count = 0;
  do {
    const Instruction& instruction = code[pc];
    warp.pc = ++pc;
    ++count;
    if (!instruction.op.run) warp.decode();
    const Mask active =
        instruction.guard == kNone ? mask : mask & (mask_of(*warp.own(instruction.guard)) ^ instruction.guard_flip);
    if (frame.watched && is_watched(frame, instruction)) run_watched(warp, instruction, mask, active);
    else if (active == mask && instruction.target != kNone && (instruction.target >= pc || warp.polls.empty()))
      pc = instruction.target;
    else if (active) instruction.op.run(warp, instruction.op, active);
    if (!warp.running_) return count;
  } while (count < budget && !(is_diverged && code[pc].starts_block));
  warp.pc = pc;
  warp.interrupt();
  return count;
}

bool Warp::is_over(Path& path) {
  Wait& wait = path.wait;
  switch (wait.kind) {
    case Wait::Kind::kMeeting: return !(wait.subject & live & ~path.mask);
    case Wait::Kind::kSpin: return spins[wait.subject].changes != grid.changes;
    case Wait::Kind::kHost:
      return std::exchange(wait.changes, grid.changes) != grid.changes && grid.host.is_ready(*this, wait.subject);
    default: return false;  // the last to arrive ends these
  }
}

void Warp::end_wait(Path& path) {
  const Wait wait = std::exchange(path.wait, {});
  enter(path);
  if (wait.kind == Wait::Kind::kMeeting) run_together(*this, path.mask);
  if (wait.kind == Wait::Kind::kHost) grid.host.resume(*this, wait.subject);
}

// The runnable lanes that are furthest behind, with all others that are at the same place.
Path* Warp::choose() {
  auto is_runnable = [](const Path& path) { return !path.wait && !path.yielded; };
  size_t chosen = paths.size();
  for (size_t i = 0; i < paths.size(); ++i)
    if (is_runnable(paths[i]) && (chosen == paths.size() || is_behind(paths[i], paths[chosen]))) chosen = i;
  if (chosen == paths.size()) return nullptr;
  for (size_t i = paths.size(); i--;) {
    if (i == chosen || !is_runnable(paths[i]) || paths[i].pc != paths[chosen].pc ||
        paths[i].frame != paths[chosen].frame)
      continue;
    paths[chosen].mask |= paths[i].mask;
    paths.erase(paths.begin() + i);
    chosen -= i < chosen;
  }
  check_skipped(*this, paths[chosen]);
  return &paths[chosen];
}

namespace {
int (*run_at_width)(Warp&, Path&, int);
}

// End one wait or run one path. Returns the number of instructions, or -1 if nothing can be done.
int Warp::advance_diverged(int budget) {
  for (Path& path : paths) {
    if (!path.wait || !is_over(path)) continue;
    end_wait(path);
    return 0;
  }
  if (Path* chosen = choose()) return run_at_width(*this, *chosen, budget);
  return break_standoff(*this) ? 0 : -1;
}

bool Warp::take_turn(int length) {
  if (!run_at_width) run_at_width = widest<run>();
  int left = length;
  bool moved = false;
  for (; left > 0 && live; moved = true) {
    Path& first = paths.front();
    if (paths.size() > 1) {
      const int ran = advance_diverged(left);
      if (ran < 0) break;
      left -= ran;
    } else if (first.wait) {
      if (!is_over(first)) break;
      end_wait(first);
    } else if (first.yielded) {
      break;
    } else {
      left -= run_at_width(*this, first, left);
    }
  }
  for (Path& path : paths) moved |= std::exchange(path.yielded, false) && !path.wait;
  if (left <= 0 && paths.size() > 1 && ++long_turns_ % kPatience == 0)
    if (Path* behind = choose()) behind->yielded = true;
  grid.instructions += length - left;
  return moved;
}

}  // namespace shmoo
