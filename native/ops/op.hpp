// An op is what a decoded instruction is made of: a function, and the rows that it works on.
#pragma once

#include <array>

#include "ops/row.hpp"

namespace shmoo {

// The byte offset of a value's first row. Bit 0 tells a function's constants from a frame's registers.
using Operand = u32;
constexpr Operand kConstant = 1;
constexpr int kMostRowsPerOperand = 4;  // so many rows from any operand on may be read, whatever they hold

struct Registers {
  Row* banks[2];

  SHMOO_INLINE Row* operator[](Operand operand) const {
    return reinterpret_cast<Row*>(reinterpret_cast<char*>(banks[operand & kConstant]) + (operand & ~kConstant));
  }
  // The same for a register, such as any result. It takes one load less.
  SHMOO_INLINE Row* own(Operand operand) const {
    return reinterpret_cast<Row*>(reinterpret_cast<char*>(banks[0]) + operand);
  }
};

struct Op;
using Run = void (*)(Registers& registers, const Op& op, Mask mask);  // the mask is never empty

struct Op {
  Run run = nullptr;
  std::array<Operand, 2> results{};  // one that the instruction leaves out goes to a row that nothing reads
  std::array<Operand, 4> sources{};
  u64 options = 0;  // what its modifiers say, where that is not worth a function of its own
};

}  // namespace shmoo
