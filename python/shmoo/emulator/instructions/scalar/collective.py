"""Instructions in which the lanes of a warp exchange values. None of them orders memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import TYPE_CHECKING

import numpy as np

from shmoo.emulator import floats
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import WORDS, pair_writer
from shmoo.emulator.lanes import LANE_IDS, WARP_SIZE, Array, first_lane, frozen, lanes_of, mask_of

if TYPE_CHECKING:
    from shmoo.emulator.warp import Warp

_LANES = frozen(LANE_IDS.astype(np.int64))
_LANE_BITS = frozen(np.uint32(1) << LANE_IDS)
_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _word(value: int) -> Array:
    return np.full(WARP_SIZE, value, np.uint32)


@lru_cache(maxsize=1024)
def _shuffle_sources(mode: str, offset_bytes: bytes, control_bytes: bytes) -> tuple[Array, Array]:
    """The lane that each lane reads, and whether that was in range. Few patterns occur, hence the cache."""
    offsets, controls = (
        np.frombuffer(raw, np.uint32).astype(np.int64) for raw in (offset_bytes, control_bytes)
    )
    offsets &= 31
    segment_bits = controls >> 8 & 31
    first = _LANES & segment_bits
    bound = first | controls & 31 & ~segment_bits
    sources = {
        "up": _LANES - offsets,
        "down": _LANES + offsets,
        "bfly": _LANES ^ offsets,
        "idx": first | offsets & ~segment_bits,
    }[mode]
    in_range = sources >= bound if mode == "up" else sources <= bound
    return frozen(np.where(in_range, sources, _LANES)), frozen(in_range)


@instruction("shfl")
def decode_shuffle(ins: Instruction) -> Run:
    mode, kind = ins.require("up", "down", "bfly", "idx"), ins.take_type("b32")
    values, offsets, controls = (ins.reader(index, kind) for index in (1, 2, 3))
    write = pair_writer(ins, kind)

    def run(warp: Warp, group: int) -> None:
        sources, in_range = _shuffle_sources(mode, offsets(warp).tobytes(), controls(warp).tobytes())
        write(warp, group, values(warp)[sources], in_range)

    return ins.with_members(4, run)


@instruction("vote")
def decode_vote(ins: Instruction) -> Run:
    outcomes: dict[str, Callable[[int, int], int]] = {
        "ballot": lambda ayes, group: ayes,
        "all": lambda ayes, group: ayes == group,
        "any": lambda ayes, group: ayes != 0,
        "uni": lambda ayes, group: ayes in (0, group),
    }
    outcome, kind = outcomes[ins.require(*outcomes)], ins.take_type("pred", "b32")
    votes, write = ins.reader(1, "pred"), ins.writer(0, kind)

    def run(warp: Warp, group: int) -> None:
        write(warp, group, np.full(WARP_SIZE, outcome(mask_of(votes(warp)) & group, group), kind.dtype))

    return ins.with_members(2, run)


@instruction("match")
def decode_match(ins: Instruction) -> Run:
    needs_all = ins.require("any", "all") == "all"
    read, write = ins.reader(1, ins.take_type("b32", "b64")), pair_writer(ins, "b32")

    def run(warp: Warp, group: int) -> None:
        values = read(warp)
        peers = ((values[:, None] == values) * _LANE_BITS).sum(axis=1, dtype=np.uint32) & np.uint32(group)
        unanimous = peers == np.uint32(group)
        write(warp, group, peers * unanimous if needs_all else peers, unanimous)

    return ins.with_members(2, run)


@instruction("redux")
def decode_reduce(ins: Instruction) -> Run:
    kind, operator = ins.take_type(*WORDS, "b32", "f32"), ins.require(*_REDUCTIONS)
    read, write = ins.reader(1, kind), ins.writer(0, kind)
    total = _float_reduction(ins, operator) if kind.kind == "f" else _REDUCTIONS[operator].reduce

    def run(warp: Warp, group: int) -> None:
        write(warp, group, np.full(WARP_SIZE, total(read(warp)[lanes_of(group)])).astype(kind.dtype))

    return ins.with_members(2, run)


def _float_reduction(ins: Instruction, operator: str) -> Callable[[Array], Array]:
    choose = floats.operation(operator, "f32", ["f32", "f32"], nan_wins=ins.flag("NaN"))
    of_magnitudes = ins.flag("abs")

    def total(values: Array) -> Array:
        rows = (np.abs(values) if of_magnitudes else values)[:, None]
        return reduce(choose, rows, rows[0])

    return total


@instruction("elect")
def decode_elect(ins: Instruction) -> Run:
    """The specification leaves the choice open; Hopper elects the lowest lane."""
    write = pair_writer(ins, "b32")

    def run(warp: Warp, group: int) -> None:
        leader = first_lane(group)
        write(warp, group, _word(leader), lanes_of(1 << leader))

    return ins.with_members(1, run)


@instruction("activemask")
def decode_active_mask(ins: Instruction) -> Run:
    write = ins.writer(0, ins.take_type("b32"))
    return lambda warp, mask: write(warp, mask, _word(mask))
