// Loads of tensor memory that follow one another, as an unrolled copy makes them.
//
// Python carries out the first and opens a run: some columns that are ready to be read. The next loads of the same
// source line then take these here, for as long as the warp neither learns nor hands on anything. Python hears of
// them as of one load, before it hears of anything else.
#pragma once

#include <bitset>

#include "core/code.hpp"

namespace shmoo {

class OpTable;
class Warp;
struct Frame;

constexpr u32 kTensorColumns = 512;

// The options of the op `load_columns`, whose source is the address. Each lane reads a column for each result.
struct ColumnLoad : OpData {
  ColumnLoad(u32 kin, std::vector<Operand> results) : kin(kin), results(std::move(results)) {}

  const u32 kin;  // equal for the loads of one source line
  const std::vector<Operand> results;
};

struct LoadRun {
  // For the warp's running instruction. `cells` are those of its 32 lanes, of which `first_lane` is the first.
  void open(Warp& warp, u32 kin, const u32* cells, u32 first_lane, u32 first_column, u32 end_column);
  void close() {
    if (warp) tell();
  }

  Warp* warp = nullptr;  // none unless it is open
  const Frame* frame;
  u32 activation, version, kin, first_lane, first_column, end_column;
  const u32* cells;
  std::bitset<kTensorColumns> columns;  // that it has read
  u32 loads;

 private:
  void tell();
};

void add_load_run_op(OpTable& table);

}  // namespace shmoo
