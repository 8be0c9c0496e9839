#include "core/grid_dependency.hpp"

#include "core/grid.hpp"
#include "ops/table.hpp"
#include "shadow/outlook.hpp"

namespace shmoo {
namespace {

// Null unless the launch is programmatic, with something to wait for.
Outlook* outlook_of(const Warp& warp) {
  Outlook* outlook = warp.grid.detector.outlook();
  return outlook && outlook->wait_mark().lanes ? outlook : nullptr;
}

void wait_for_grids(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  if (Outlook* outlook = outlook_of(warp)) warp.threads.acquire(mask, outlook->wait(warp.cta.number));
}

void trigger(Registers& registers, const Op&, Mask mask) {
  Warp& warp = warp_of(registers);
  if (Outlook* outlook = outlook_of(warp))
    outlook->trigger(warp.cta.number, warp.threads.unacquired(mask, outlook->wait_mark()));
}

}  // namespace

void add_grid_dependency_ops(OpTable& table) {
  table.add("wait_for_grids", wait_for_grids);
  table.add("launch_dependents", trigger);
}

}  // namespace shmoo
