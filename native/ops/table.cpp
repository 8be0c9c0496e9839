#include "ops/table.hpp"

#include <stdexcept>

#include "ops/families.hpp"

namespace shmoo {

namespace {

void keep_unmasked(Registers& registers, const Op& op, Mask mask, int first_rows, int second_rows) {
  for (int row = 0; row < first_rows; ++row)
    assign(registers.own(op.results[0])[row], lanewise::unmasked[0][row], mask);
  for (int row = 0; row < second_rows; ++row)
    assign(registers.own(op.results[1])[row], lanewise::unmasked[1][row], mask);
}

}  // namespace

void (*const lanewise::keep_lanes)(Registers&, const Op&, Mask, int, int) = widest<keep_unmasked>();

void OpTable::add(const std::string& name, Run run) {
  if (!runs_.emplace(name, run).second) throw std::logic_error("the op " + name + " is defined twice");
}

Run OpTable::find(const std::string& name) const {
  const auto found = runs_.find(name);
  return found == runs_.end() ? nullptr : found->second;
}

void add_scalar_ops(OpTable& table) {
  add_bit_field_ops(table);
  add_collective_ops(table);
  add_compare_ops(table);
  add_convert_ops(table);
  add_float_ops(table);
  add_general_float_ops(table);
  add_integer_ops(table);
  add_logic_ops(table);
  add_move_ops(table);
  add_video_ops(table);
}

}  // namespace shmoo
