// A function as the run loop sees it: one flat record for each instruction, filled in when it first runs.
#pragma once

#include <memory>
#include <stdexcept>
#include <vector>

#include "ops/op.hpp"

namespace shmoo {

constexpr u32 kNone = ~0u;
// The first rows of a frame belong to no register. The core has these, and the decoder those up to kScratchRows.
constexpr Operand kCoreScratch = 0;
constexpr u32 kCoreScratchRows = 4, kScratchRows = 28;

constexpr u32 row_of(Operand operand) { return operand / sizeof(Row); }

// Who must be at an instruction before it runs.
enum class Meeting { kNobody, kWarp, kWarpUnordered, kMembers };

// How an instruction's results depend on sources that hold garbage.
enum class Taint {
  kAny,
  kCopy,      // it only moves bits between registers
  kAssemble,  // a result is garbage only if all its parts are
  kSelect,
  kAnd,
  kOr,
  kShuffle,
  kMatrix,  // garbage in one row spoils that row alone, and its fill is a NaN that shows which
  kMatrixOfDoubles,
  kStore,  // the op follows its sources into memory itself
};

// What some ops need beyond their operands. Op::options points to it.
struct OpData {
  virtual ~OpData() = default;
  virtual void belongs_to([[maybe_unused]] u32 site) {}
};

template <class Data>
SHMOO_INLINE Data& data_of(const Op& op) {
  return *reinterpret_cast<Data*>(op.options);
}

struct Details {
  std::vector<Op> ops;
  size_t main = 0;  // the ops before this one only prepare its operands
  std::vector<std::shared_ptr<OpData>> data;
  std::vector<u32> reads, writes, address_reads;  // the first row of each register
  Taint taint = Taint::kAny;
  Meeting meeting = Meeting::kNobody;
  Operand members = 0;
  u64 opcode = 0;  // equal for instructions that are spelled the same
};

struct Instruction {
  Op op;
  Operand guard = kNone;
  Mask guard_flip = 0;
  u32 target = kNone;  // of a plain branch
  u32 site = kNone;    // its number on the device, once it is decoded
  bool starts_block = false;
  std::unique_ptr<Details> details;
};

struct Code {
  Code(u32 number, std::vector<u32> ranks, const std::vector<u32>& leaders, u32 rows, u32 first_lasting_row,
       u64 frame_bytes, bool stamps_writes);

  Operand add_constant(const std::vector<Row>& rows);
  // No op can leave the rows of its frame, or the constants, from an operand that has passed this.
  Operand checked(Operand operand) const;
  Operand checked_register(Operand operand) const;
  void define(u32 index, u32 site, Operand guard, bool negated, u32 target, Details details);

  const u32 number;
  const std::vector<u32> ranks;  // smaller for instructions that are further behind
  const u32 rows;
  const u32 first_lasting_row;  // the rows before it are always written before they are read
  const u64 frame_bytes;
  const bool stamps_writes;
  std::vector<Instruction> instructions;
  std::vector<Row> constants;
};

}  // namespace shmoo
