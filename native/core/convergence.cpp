#include "core/convergence.hpp"

#include "core/grid.hpp"
#include "ops/table.hpp"

namespace shmoo {
namespace {

constexpr u32 kWarpsPerGroup = 4;

bool is_meeting(const Path& path) { return path.wait.kind == Wait::Kind::kMeeting; }
bool is_aligned_meeting(const Path& path) {
  return is_meeting(path) && path.last_instruction().details->meeting != Meeting::kMembers;
}

// A shuffle, a vote or their like. A __syncwarp has members too, but no ops.
bool only_exchanges(const Details& details) { return details.meeting == Meeting::kMembers && !details.ops.empty(); }

// Wait for the other members, joining any that are here already.
void meet(Warp& warp, Mask mask, Mask members) {
  for (const Path& path : warp.paths)
    if (is_meeting(path) && path.frame == warp.frame && path.pc == warp.pc && path.wait.subject == members)
      mask |= path.mask;
  warp.block(mask, Wait::Kind::kMeeting, members);
}

void gather_members(Warp& warp, Mask mask) {
  const Row masks = *warp[warp.instruction().details->members];
  while (mask) {
    const Mask members = masks[first_lane(mask)];
    const Mask lanes = mask & lanes_where([&](int lane) { return masks[lane] == members; });
    if (lanes & ~members) warp.grid.host.outside_mask(warp, lanes & ~members, members);
    members& warp.live & ~lanes ? meet(warp, lanes, members) : run_together(warp, lanes);
    mask &= ~lanes;
  }
}

// Lanes may meet at different copies of a .sync instruction. Each copy is run on everyone's values.
void run_across_branches(Warp& warp, const std::vector<Path*>& parts) {
  Row offered[2] = {};
  Mask everyone = 0;
  for (const Path* path : parts) {
    warp.enter(*path);
    everyone |= path->mask;
    const Details& details = *warp.instruction().details;
    for (size_t i = 0; i < details.main; ++i) details.ops[i].run(warp, details.ops[i], path->mask);
    for (int row = 0; row < 2 && details.main < details.ops.size(); ++row)
      assign(offered[row], warp[details.ops[details.main].sources[0]][row], path->mask);
  }
  warp.threads.synchronise(everyone, !only_exchanges(*parts.front()->last_instruction().details));
  for (Path* path : parts) {
    warp.enter(*path);
    path->wait = {};
    const Details& details = *warp.instruction().details;
    std::vector<Row> before;
    for (u32 row : details.writes) before.push_back(warp.frame->rows[row]);
    std::copy_n(offered, 2, warp[kCoreScratch]);
    for (size_t i = details.main; i < details.ops.size(); ++i) {
      Op op = details.ops[i];
      if (i == details.main) op.sources[0] = kCoreScratch;
      op.run(warp, op, everyone);
    }
    for (size_t i = 0; i < before.size(); ++i) assign(warp.frame->rows[details.writes[i]], before[i], ~path->mask);
  }
}

// The four warps meet, and Python runs the instruction once for them all.
void arrive_in_warpgroup(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  const u32 site = warp.instruction().site, first = warp.index - warp.index % kWarpsPerGroup;
  std::array<Path*, kWarpsPerGroup> waiting{};
  for (u32 i = 0; i < kWarpsPerGroup && first + i < warp.cta.warps.size(); ++i)
    for (Path& path : warp.cta.warps[first + i]->paths)
      if (path.wait.kind == Wait::Kind::kWarpgroup && path.wait.site == site) waiting[i] = &path;
  if (waiting[warp.index - first]) return;  // more lanes of a diverged warp, which is already told of
  if (std::count(waiting.begin(), waiting.end(), nullptr) > 1) return warp.block(mask, Wait::Kind::kWarpgroup, 0);
  for (u32 i = 0; i < kWarpsPerGroup; ++i) {
    if (!waiting[i]) continue;
    waiting[i]->wait = {};
    warp.cta.warps[first + i]->enter(*waiting[i]);
  }
  warp.grid.host.call_out(warp, site, mask);
}

}  // namespace

void run_together(Warp& warp, Mask mask) {
  const Details& details = *warp.instruction().details;
  // Lanes that meet are also ordered in memory. The ISA does not say so, but NVIDIA's code relies on it.
  if (details.meeting != Meeting::kWarpUnordered) warp.threads.synchronise(mask, !only_exchanges(details));
  for (const Op& op : details.ops) op.run(warp, op, mask);
}

void gather(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  if (warp.instruction().details->meeting == Meeting::kMembers) return gather_members(warp, mask);
  mask == warp.live ? run_together(warp, mask) : meet(warp, mask, kAllLanes);
}

void gather_for_op(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  const Op& own = data_of<const Op>(op);
  mask == warp.live ? own.run(registers, own, mask) : meet(warp, mask, kAllLanes);
}

void check_skipped(Warp& warp, const Path& running) {
  for (const Path& path : warp.paths)
    if (is_aligned_meeting(path) && path.frame == running.frame &&
        warp.grid.has_skipped(path.frame->code, running.pc, path.pc - 1))
      warp.grid.host.diverged(warp, path, {running});
}

bool break_standoff(Warp& warp) {
  const size_t meetings = std::count_if(warp.paths.begin(), warp.paths.end(), is_meeting);
  if (meetings < 2) return false;
  for (const Path& first : warp.paths) {
    if (!is_meeting(first)) continue;
    std::vector<Path*> alike;
    Mask present = 0;
    for (Path& path : warp.paths) {
      if (!is_meeting(path) || is_aligned_meeting(path) || path.wait.subject != first.wait.subject ||
          path.last_instruction().details->opcode != first.last_instruction().details->opcode)
        continue;
      alike.push_back(&path);
      present |= path.mask;
    }
    if (first.wait.subject & warp.live & ~present) continue;
    run_across_branches(warp, alike);
    return true;
  }
  Path* stranded = nullptr;
  for (Path& path : warp.paths)
    if (is_aligned_meeting(path) && (!stranded || is_behind(path, *stranded))) stranded = &path;
  if (meetings < warp.paths.size() || !stranded) return false;
  std::vector<Path> others = warp.paths;
  others.erase(others.begin() + (stranded - warp.paths.data()));
  warp.grid.host.diverged(warp, *stranded, others);
  stranded->wait = {};
  warp.enter(*stranded);
  run_together(warp, stranded->mask);
  return true;
}

void add_warpgroup_op(OpTable& table) { table.add("call_out_for_warpgroup", arrive_in_warpgroup); }

}  // namespace shmoo
