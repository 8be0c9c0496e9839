"""Configurations from tt-metal's issue tracker, which ttnn once ran wrongly and now has to refuse."""

from dataclasses import replace

from shmoo.probe import Axis, Check, Needs, probe

# board: {name: (shape, weights, cores, in0_block_w, weight shard width or None for the even one)}
REPORTS = {
    "p100": {
        "22271": ("32x8192x1024", "bfp8", 8, 4, 128),
        "22271-mended": ("32x8192x1024", "bfp8", 8, 4, None),
    },
    "p150": {
        "24681": ("32x18432x7168", "bfp4", 7, 1, None),
        "24681-mended": ("32x18432x7168", "bfp4", 8, 1, None),
        "19910": ("32x8192x1024", "bfp8", 8, 4, 96),
        "19910-mended": ("32x8192x1024", "bfp8", 8, 4, 128),
    },
}


@probe(
    needs=Needs(("tt-mock",)),
    axes=[Axis("board", tuple(REPORTS)), Axis("report", lambda axes: REPORTS[axes["board"]])],
)
def tt_metal_reports(case):
    """Does ttnn refuse what once hung or read out of bounds?"""
    from shmoo.tenstorrent.axes import parse_shape
    from shmoo.tenstorrent.device import geometry_of
    from shmoo.tenstorrent.footprint import l1_bytes_per_core
    from shmoo.tenstorrent.plan import Config, Plan

    shape, weights, cores, in0_block_w, width = REPORTS[case["board"]][case["report"]]
    config = Config(parse_shape(shape), weights, cores, in0_block_w, "LoFi", "original")
    plan = Plan.of(config, geometry_of(case.device))
    plan = replace(plan, weight_shard_width=width or plan.weight_shard_width)
    yield Check("fits", l1_bytes_per_core(plan, case.device) <= plan.geometry.free_l1_bytes)
