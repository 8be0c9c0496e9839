// Instructions that lanes, or the warps of a warpgroup, must reach together.
#pragma once

#include "core/warp.hpp"

namespace shmoo {

class OpTable;

// The op of an instruction with a meeting: it runs the instruction's own ops once everyone is there.
void gather(Registers& registers, const Op& op, Mask mask);
// The same for a whole warp, where the meeting orders nothing and the options point to the only op.
void gather_for_op(Registers& registers, const Op& op, Mask mask);
void run_together(Warp& warp, Mask mask);

// Tell of lanes that went round an aligned instruction at which others wait. Leaving early is fine.
void check_skipped(Warp& warp, const Path& running);
// Move on if every lane waits for lanes that wait somewhere else. True if something can now run.
bool break_standoff(Warp& warp);

void add_warpgroup_op(OpTable& table);

}  // namespace shmoo
