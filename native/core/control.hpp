// Branches, calls, exits, special registers, and the ops that hand over to Python.
#pragma once

#include "core/code.hpp"

namespace shmoo {

class OpTable;
class Warp;
struct Frame;

constexpr u64 kLargestStack = 512 << 10;

// Arguments and results travel through .param variables in the stack frames.
struct Passing {
  u64 from, to, bytes;  // within their frames
};

struct Call : OpData {
  Call(u32 index, Code& callee, std::vector<Passing> arguments, std::vector<Passing> results)
      : index(index), callee(callee), arguments(std::move(arguments)), results(std::move(results)) {}

  const u32 index;  // of the call instruction
  Code& callee;
  const std::vector<Passing> arguments, results;
};

struct JumpTable : OpData {
  explicit JumpTable(std::vector<u32> targets) : targets(std::move(targets)) {}

  const std::vector<u32> targets;
};

void call(Warp& warp, const Call& call, Mask mask);
void grow_stack(Warp& warp, Mask mask, const Frame& frame);

void run_all_ops(Registers& registers, const Op& op, Mask mask);
void add_control_ops(OpTable& table);

}  // namespace shmoo
