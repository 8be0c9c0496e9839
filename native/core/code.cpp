#include "core/code.hpp"

#include <stdexcept>

#include "core/control.hpp"
#include "core/convergence.hpp"

namespace shmoo {

Code::Code(u32 number, std::vector<u32> ranks, const std::vector<u32>& leaders, u32 rows, u32 first_lasting_row,
           u64 frame_bytes, bool stamps_writes)
    : number(number),
      ranks(std::move(ranks)),
      rows(rows),
      first_lasting_row(first_lasting_row),
      frame_bytes(frame_bytes),
      stamps_writes(stamps_writes),
      instructions(this->ranks.size()),
      constants(kMostRowsPerOperand) {
  for (u32 leader : leaders)
    if (leader < instructions.size()) instructions[leader].starts_block = true;
}

Operand Code::add_constant(const std::vector<Row>& values) {
  const size_t first = constants.size() - kMostRowsPerOperand;  // the spare rows stay at the end
  constants.insert(constants.begin() + first, values.begin(), values.end());
  return first * sizeof(Row) | kConstant;
}

Operand Code::checked(Operand operand) const {
  const size_t limit = operand & kConstant ? constants.size() - kMostRowsPerOperand : rows;
  if ((operand & ~kConstant) % sizeof(Row) || row_of(operand) >= limit)
    throw std::out_of_range("an operand is outside its rows");
  return operand;
}

Operand Code::checked_register(Operand operand) const {
  if (operand & kConstant) throw std::invalid_argument("a constant is used as a register");
  return checked(operand);
}

void Code::define(u32 index, u32 site, Operand guard, bool negated, u32 target, Details details) {
  if (target != kNone && target >= instructions.size()) throw std::out_of_range("a branch leaves its function");
  Instruction& instruction = instructions.at(index);
  for (auto& data : details.data) data->belongs_to(site);
  instruction.op = details.ops.size() == 1 ? details.ops.front() : Op{run_all_ops};
  if (details.meeting != Meeting::kNobody) instruction.op = Op{gather};
  if (details.meeting == Meeting::kWarpUnordered && details.ops.size() == 1)
    instruction.op = Op{gather_for_op, {}, {}, reinterpret_cast<u64>(details.ops.data())};
  instruction.guard = guard;
  instruction.guard_flip = ones_if(negated);
  instruction.target = target;
  instruction.site = site;
  instruction.details = std::make_unique<Details>(std::move(details));
}

}  // namespace shmoo
