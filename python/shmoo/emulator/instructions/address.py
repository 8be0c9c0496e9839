"""Converting and querying addresses, and hints that change nothing."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import PARAM_SPACES, SHARED_SPACES, skip_cache_hints
from shmoo.emulator.lanes import WARP_SIZE, Array, lane_list
from shmoo.emulator.memory import (
    LOCAL_WINDOW,
    OFFSET_MASK,
    RANK_SHIFT,
    SHARED_WINDOW,
    WINDOW_SIZE,
    Space,
    window_of,
)
from shmoo.emulator.warp import Warp

_SPACES = ("global", "const", "local", *SHARED_SPACES, *PARAM_SPACES)


@instruction("cvta")
def decode_cvta(ins: Instruction) -> Run:
    to_space, space, kind = ins.flag("to"), ins.require(*_SPACES), ins.take_type("u64")
    read, write = ins.reader(1, kind), ins.writer(0, kind)
    window = SHARED_WINDOW if space in SHARED_SPACES else LOCAL_WINDOW if space == "local" else 0
    if not window:
        return lambda warp, mask: write(warp, mask, read(warp))
    shift = np.full(WARP_SIZE, -window % (1 << 64) if to_space else window, np.uint64)
    return lambda warp, mask: write(warp, mask, read(warp) + shift)


def _lies_in(warp: Warp, name: str, address: int) -> bool:
    space, inner = window_of(Space.GENERIC, address)
    if name in SHARED_SPACES:
        return space == Space.SHARED and (name == "shared::cluster" or inner >> RANK_SHIFT == warp.cta.rank)
    if name == "local" or space != Space.GLOBAL:
        return name == "local" and space == Space.LOCAL
    region = warp.grid.device.memory.find(address)
    if region is warp.grid.parameters:
        return name != "const"  # the parameter window lies inside the global one
    return name == ("const" if region and region.space == Space.READ_ONLY else "global")


@instruction("isspacep")
def decode_isspacep(ins: Instruction) -> Run:
    name, read, write = ins.require(*_SPACES), ins.reader(1, "u64"), ins.writer(0, "pred")

    def run(warp: Warp, mask: int) -> None:
        addresses, result = read(warp), np.zeros(WARP_SIZE, np.bool_)
        for lane in lane_list(mask):
            result[lane] = _lies_in(warp, name, int(addresses[lane]))
        write(warp, mask, result)

    return run


@instruction("mapa")
def decode_mapa(ins: Instruction) -> Run:
    ins.flag("shared::cluster")
    kind = ins.take_type("u32", "u64")
    address, rank, write = ins.reader(1, kind), ins.reader(2, "u32"), ins.writer(0, kind)
    number = kind.dtype.type
    rank_bits = number(WINDOW_SIZE - 1 - OFFSET_MASK)

    def run(warp: Warp, mask: int) -> None:
        placed = rank(warp).astype(kind.dtype) << number(RANK_SHIFT)
        write(warp, mask, address(warp) & ~rank_bits | placed & rank_bits)

    return run


@instruction("getctarank")
def decode_getctarank(ins: Instruction) -> Run:
    ins.flag("shared::cluster")
    address, write = ins.reader(1, ins.take_type("u32", "u64")), ins.writer(0, "u32")

    def run(warp: Warp, mask: int) -> None:
        ranks: Array = address(warp).astype(np.uint32) >> np.uint32(RANK_SHIFT)
        write(warp, mask, ranks)

    return run


@instruction("prefetch", "prefetchu", "applypriority")
def decode_cache_hint(ins: Instruction) -> Run:
    skip_cache_hints(ins)
    ins.take(*_SPACES)
    ins.take("L1", "L2", "tensormap")
    return lambda warp, mask: None
