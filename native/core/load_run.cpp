#include "core/load_run.hpp"

#include "core/grid.hpp"
#include "ops/table.hpp"

namespace shmoo {
namespace {

void load_columns(Registers& registers, const Op& op, Mask mask) {
  Warp& warp = warp_of(registers);
  LoadRun& run = warp.grid.load_run;
  const ColumnLoad& load = data_of<ColumnLoad>(op);
  const Row& addresses = *warp[op.sources[0]];
  const u32 lane_field = addresses[0] >> 16;
  u32 column = addresses[0] & 0xFFFF;
  // The meeting of the lanes at this instruction is the one step that the warp's clock may have taken.
  const bool follows = run.warp == &warp && run.kin == load.kin && run.frame == warp.frame &&
                       run.activation == warp.frame->activations && ++run.version == warp.threads.version();
  if (!follows || mask != kAllLanes || lanes_where([&](int lane) { return addresses[lane] != addresses[0]; }) ||
      lane_field != run.first_lane || column < run.first_column || column + load.results.size() > run.end_column)
    return warp.grid.host.call_out(warp, warp.instruction().site, mask);
  for (const Operand result : load.results) {
    Row& row = *warp.own(result);
    for (int lane = 0; lane < kLanes; ++lane) row[lane] = run.cells[lane * kTensorColumns + column];
    run.columns.set(column++);
  }
  ++run.loads;
}

}  // namespace

void LoadRun::open(Warp& by, u32 of_kin, const u32* lanes, u32 lane, u32 first, u32 end) {
  *this = {&by,
           by.frame,
           by.frame->activations,
           by.threads.version(),
           of_kin,
           lane,
           first,
           std::min(end, kTensorColumns),
           lanes,
           {},
           0};
}

void LoadRun::tell() {
  Warp& by = *std::exchange(warp, nullptr);
  if (loads) by.grid.host.columns_loaded(by, *this);
}

void add_load_run_op(OpTable& table) { table.add("load_columns", load_columns); }

}  // namespace shmoo
