// A matrix in the registers of one or more warps.
#pragma once

#include <algorithm>
#include <memory>

#include "core/code.hpp"
#include "matrix/tiles.hpp"

namespace shmoo {

struct Fragment {
  std::shared_ptr<Layout> layout;  // among these registers of each warp in turn
  std::vector<Operand> registers;

  bool may_share_registers(const Fragment& other) const {
    if (registers.empty() || other.registers.empty()) return false;
    const auto [low, high] = std::minmax_element(registers.begin(), registers.end());
    return std::any_of(other.registers.begin(), other.registers.end(),
                       [low = *low, high = *high](Operand each) { return each >= low && each <= high; });
  }

  // These move one warp's part, and return where the next warp's is.
  Row* collect(const Registers& from, Row* rows) const {
    for (Operand each : registers) *rows++ = *from[each];
    return rows;
  }
  const Row* distribute(const Row* rows, Registers& to, Mask mask) const {
    for (Operand each : registers) assign(*to[each], *rows++, mask);
    return rows;
  }

  void gather(const Row* rows, const Row* end, Tiles& tiles) const {
    layout->gather(reinterpret_cast<const u8*>(rows), (end - rows) * sizeof(Row), tiles);
  }
  void scatter(const Tiles& tiles, Row* rows, const Row* end) const {
    layout->scatter(tiles, reinterpret_cast<u8*>(rows), (end - rows) * sizeof(Row));
  }
};

// The operands of a product, each with M or N as its width. They are kept, to spare each product its allocations.
struct Workspace {
  Tiles a, b, d;

  Row* rows(size_t count) {
    if (rows_.size() < count) rows_.resize(count);
    return rows_.data();
  }

  static Workspace& of_this_thread() {
    static thread_local Workspace workspace;
    return workspace;
  }

 private:
  std::vector<Row> rows_;
};

}  // namespace shmoo
