"""Dry runs under ttnn's graph capture: its validators' verdict, the L1 a plan needs, and what fits."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace
from functools import cache

import ttnn

from shmoo.probe import Skip
from shmoo.tenstorrent.axes import UNSHARDED, even_core_counts
from shmoo.tenstorrent.device import NoRoom, geometry_of, outcomes
from shmoo.tenstorrent.matmul import DryMatmul
from shmoo.tenstorrent.plan import TILE, TILE_BYTES, Config, Geometry, Plan, Shape, ceil_div


def l1_bytes_per_core(plan: Plan, device: ttnn.MeshDevice) -> int:
    """The busiest core's peak, tensors and kernel buffers together. Raises Rejected if ttnn refuses."""
    matmul = DryMatmul(plan, device)
    # The capture reports a kernel's buffers only when it builds the program and does not dispatch it.
    device.clear_program_cache()
    with outcomes(dispatching=False):
        ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
        ttnn.graph.disable_python_io_recording()  # costly, and of no use here
        try:
            with matmul.allocate() as operands:
                ttnn.deallocate(matmul(*operands))
        finally:
            graph = ttnn.graph.end_graph_capture()
    return int(ttnn.graph.extract_resource_usage_per_core(graph).peak_total)


def require_room(shape: Shape, weights: str, device: ttnn.MeshDevice) -> None:
    """Skip a shape that no configuration fits, naming the constraint and the nearest shape that does."""
    if obstacle := _obstacle(shape, weights, device):
        nearest = _nearest_with_room(shape, weights, device)
        raise Skip(
            f"{shape} with {weights} weights does not fit this board: {obstacle}; "
            f"the nearest shape that works is {nearest}"
        )


@cache
def _obstacle(shape: Shape, weights: str, device: ttnn.MeshDevice) -> str | None:
    geometry = geometry_of(device)
    plans = _leanest_plans(shape, weights, geometry)
    # A dry run allocates nothing, so it cannot notice a full DRAM.
    needed = min(plan.dram_bytes_per_bank for plan in plans)
    if needed > geometry.dram_bank_bytes:
        return f"its tensors need {needed} B in each DRAM bank, which holds {geometry.dram_bank_bytes} B"
    if _plainly_fits(plans[0]) or any(_has_room(plan, device) for plan in plans):
        return None
    return (
        f"even with in0_block_w=1, a core's share of the tensors and of N overflows its "
        f"{geometry.free_l1_bytes} B of free L1"
    )


def _leanest_plans(shape: Shape, weights: str, geometry: Geometry) -> list[Plan]:
    """Of the default sweep's plans for each strategy, the one that needs the least L1."""
    most_cores = max(cores for cores in even_core_counts(shape) if cores <= geometry.cores)
    return [
        Plan.of(Config(shape, weights, cores, 1, "LoFi", strategy), geometry)
        for strategy, cores in (("multicast", UNSHARDED), ("chunked", most_cores))
    ]


def _plainly_fits(multicast: Plan) -> bool:
    """Spares ordinary shapes the dry runs, so that trouble in one could not spread to all their cases."""
    double_buffered_inputs = 2 * (multicast.per_core_m + multicast.per_core_n)
    tiles = double_buffered_inputs + multicast.per_core_m * multicast.per_core_n
    return tiles * TILE_BYTES["bf16"] <= multicast.geometry.free_l1_bytes // 2


def _has_room(plan: Plan, device: ttnn.MeshDevice) -> bool:
    if plan.dram_bytes_per_bank > plan.geometry.dram_bank_bytes:
        return False
    try:
        return l1_bytes_per_core(plan, device) <= plan.geometry.free_l1_bytes
    except NoRoom:
        return False


@cache
def _nearest_with_room(shape: Shape, weights: str, device: ttnn.MeshDevice) -> Shape:
    """Narrow N, since splitting N splits a layer exactly. Halve M or K only if one tile of N is too much."""
    while _obstacle(replace(shape, n=TILE), weights, device):
        side = "m" if shape.m > shape.k else "k"
        shape = replace(shape, **{side: TILE * ceil_div(getattr(shape, side), 2 * TILE)})
    if not _obstacle(shape, weights, device):
        return shape
    widths = range(TILE, shape.n, TILE)
    too_wide = bisect_left(widths, True, key=lambda n: bool(_obstacle(replace(shape, n=n), weights, device)))
    return replace(shape, n=widths[too_wide - 1])
