"""The special registers, such as %tid.x."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from shmoo.chips import RESERVED_SHARED, WARP_SIZE
from shmoo.emulator._core import CtaValue
from shmoo.emulator.machine.lanes import LANE_IDS, Array
from shmoo.emulator.machine.launch import LaunchValue


class Special(StrEnum):
    """Where a value comes from. Each has ops of its own."""

    THREAD = auto()
    WARP = auto()
    CTA = auto()
    LAUNCH = auto()
    FRAME = auto()
    CLOCK = auto()


class Source(NamedTuple):
    special: Special
    entry: int = 0
    addend: int = 0


_OWN_BIT = np.uint32(1) << LANE_IDS
_BELOW = _OWN_BIT - np.uint32(1)
_IN_CYCLES, _UPPER_HALF = 1, 2

PER_LANE: dict[str, Array] = {
    "%laneid": LANE_IDS,
    "%lanemask_eq": _OWN_BIT,
    "%lanemask_lt": _BELOW,
    "%lanemask_le": _BELOW | _OWN_BIT,
    "%lanemask_ge": ~_BELOW,
    "%lanemask_gt": ~(_BELOW | _OWN_BIT),
}

_VECTORS = {
    "%tid": Source(Special.THREAD),
    "%ntid": Source(Special.LAUNCH, LaunchValue.BLOCK),
    "%ctaid": Source(Special.CTA, CtaValue.INDEX),
    "%nctaid": Source(Special.LAUNCH, LaunchValue.GRID),
    "%clusterid": Source(Special.CTA, CtaValue.CLUSTER_INDEX),
    "%nclusterid": Source(Special.LAUNCH, LaunchValue.CLUSTERS),
    "%cluster_ctaid": Source(Special.CTA, CtaValue.INDEX_IN_CLUSTER),
    "%cluster_nctaid": Source(Special.LAUNCH, LaunchValue.CLUSTER),
}

SPECIAL_REGISTERS: dict[str, Source | int] = {
    **{
        f"{name}.{letter}": Source(first.special, first.entry + axis)
        for name, first in _VECTORS.items()
        for axis, letter in enumerate("xyz")
    },
    "WARP_SZ": WARP_SIZE,
    "%current_graph_exec": 0,  # only a graph that the device launches has one
    "%warpid": Source(Special.WARP),
    "%nwarpid": Source(Special.LAUNCH, LaunchValue.WARPS_PER_SM),
    "%smid": Source(Special.CTA, CtaValue.SM),
    "%nsmid": Source(Special.LAUNCH, LaunchValue.SMS),
    "%gridid": Source(Special.LAUNCH, LaunchValue.NUMBER),
    "%is_explicit_cluster": Source(Special.LAUNCH, LaunchValue.HAS_CLUSTERS),
    "%cluster_ctarank": Source(Special.CTA, CtaValue.RANK),
    "%cluster_nctarank": Source(Special.LAUNCH, LaunchValue.CLUSTER_SIZE),
    "%dynamic_smem_size": Source(Special.LAUNCH, LaunchValue.DYNAMIC_SHARED),
    "%total_smem_size": Source(Special.LAUNCH, LaunchValue.ALL_SHARED, -RESERVED_SHARED),
    "%aggr_smem_size": Source(Special.LAUNCH, LaunchValue.ALL_SHARED),
    "%reserved_smem_offset_begin": Source(Special.CTA, CtaValue.SHARED_BASE),
    "%reserved_smem_offset_end": Source(Special.CTA, CtaValue.SHARED_BASE, RESERVED_SHARED),
    "%reserved_smem_offset_cap": RESERVED_SHARED,
    "%reserved_smem_offset_0": Source(Special.CTA, CtaValue.SHARED_BASE),
    "%reserved_smem_offset_1": Source(Special.CTA, CtaValue.SHARED_BASE, RESERVED_SHARED // 4),
    # Cooperative groups find their grid barrier through these.
    "%envreg1": Source(Special.LAUNCH, LaunchValue.WORKSPACE_HIGH),
    "%envreg2": Source(Special.LAUNCH, LaunchValue.WORKSPACE),
    "%globaltimer": Source(Special.CLOCK),
    "%globaltimer_lo": Source(Special.CLOCK),
    "%globaltimer_hi": Source(Special.CLOCK, _UPPER_HALF),
    "%clock64": Source(Special.CLOCK, _IN_CYCLES),
    "%clock": Source(Special.CLOCK, _IN_CYCLES),
    "%clock_hi": Source(Special.CLOCK, _IN_CYCLES | _UPPER_HALF),
}
