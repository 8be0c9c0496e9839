"""Logic, shifts and byte permutation."""

from __future__ import annotations

from functools import reduce

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import (
    BITS,
    INTEGERS,
    Function,
    bind,
    bind_pair,
    elementwise,
)
from shmoo.emulator.lanes import WARP_SIZE, Array

BITWISE: dict[str, Function] = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}

# For each value of the selector's low two bits, the general selector that does the same.
_PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}
_NIBBLE_SHIFTS = np.arange(0, 16, 4, dtype=np.uint32)
_ROW_STARTS = 16 * np.arange(WARP_SIZE)[:, None]


@instruction(*BITWISE)
def decode_bitwise(ins: Instruction) -> Run:
    kind = ins.take_type("pred", *BITS)
    return elementwise(ins, BITWISE[ins.name], kind, kind, kind)


@instruction("not", "cnot")
def decode_not(ins: Instruction) -> Run:
    kind = ins.take_type("pred", *BITS)
    return elementwise(ins, np.invert if ins.name == "not" else np.logical_not, kind, kind)


@instruction("lop3")
def decode_lookup(ins: Instruction) -> Run:
    ins.take_type("b32")
    table = ins.constant(4)
    rows = [(row >> 2, row >> 1 & 1, row & 1) for row in range(8) if table >> row & 1]
    readers = [ins.reader(index, "b32") for index in (1, 2, 3)]

    def lookup(a: Array, b: Array, c: Array) -> Array:
        a_is, b_is, c_is = (~a, a), (~b, b), (~c, c)
        return reduce(np.bitwise_or, [a_is[i] & b_is[j] & c_is[k] for i, j, k in rows], a ^ a)

    combiner = ins.take("and", "or")
    if combiner is None:
        return bind(lookup, ins.writer(0, "b32"), readers)

    def lookup_and_test(a: Array, b: Array, c: Array, flags: Array) -> tuple[Array, Array]:
        result = lookup(a, b, c)
        return result, BITWISE[combiner](result != 0, flags)

    return bind_pair(ins, lookup_and_test, "b32", [*readers, ins.reader(5, "pred")])


@instruction("shl", "shr")
def decode_shift(ins: Instruction) -> Run:
    """NumPy, like PTX, shifts everything out when the amount is the width or more."""
    kind = ins.take_type(*BITS, *INTEGERS)
    shift: Function = np.left_shift if ins.name == "shl" else np.right_shift
    if ins.is_constant(2):
        amounts = np.full(WARP_SIZE, min(ins.constant(2) & 0xFFFFFFFF, kind.bits), kind.dtype)
        return bind(shift, ins.writer(0, kind), [ins.reader(1, kind), lambda warp: amounts])
    width = np.full(WARP_SIZE, kind.bits, np.uint32)
    return elementwise(ins, lambda a, b: shift(a, np.minimum(b, width).astype(kind.dtype)), kind, kind, "u32")


def shift_limiter(ins: Instruction) -> Function:
    """What `.wrap` or `.clamp` does to a bit count."""
    if ins.require("wrap", "clamp") == "wrap":
        return lambda counts: counts & 31
    return lambda counts: np.minimum(counts, 32)


@instruction("shf.l", "shf.r")
def decode_funnel_shift(ins: Instruction) -> Run:
    limit, leftwards = shift_limiter(ins), ins.name == "shf.l"

    def funnel(low: Array, high: Array, counts: Array) -> Array:
        down = 32 - limit(counts) if leftwards else limit(counts)
        return np.bitwise_or(low >> down, high << 32 - down)

    kind = ins.take_type("b32")
    return elementwise(ins, funnel, kind, kind, kind, "u32")


@instruction("prmt")
def decode_permute(ins: Instruction) -> Run:
    kind, mode = ins.take_type("b32"), ins.take(*_PERMUTE_MODES)
    if mode:
        selectors = np.array(_PERMUTE_MODES[mode], np.uint32)
        return elementwise(
            ins, lambda a, b, c: _permute(a, b, _places(selectors[c & 3])), kind, kind, kind, kind
        )
    if ins.is_constant(3):
        places = _places(np.full(WARP_SIZE, ins.constant(3) & 0xFFFF, np.uint32))
        return elementwise(ins, lambda a, b, _: _permute(a, b, places), kind, kind, kind, kind)
    return elementwise(ins, lambda a, b, c: _permute(a, b, _places(c)), kind, kind, kind, kind)


def _places(selectors: Array) -> Array:
    places: Array = _ROW_STARTS + (selectors[:, None] >> _NIBBLE_SHIFTS & 15)
    return places.ravel()


def _permute(a: Array, b: Array, places: Array) -> Array:
    """Each lane chooses among 16 bytes: the eight of its operands, then those bytes' signs."""
    words = np.empty((WARP_SIZE, 4), np.uint32)
    words[:, 0], words[:, 1] = a, b
    choices = words.view(np.int8)
    choices[:, 8:] = choices[:, :8] >> 7
    return choices.take(places).view(np.uint32)
