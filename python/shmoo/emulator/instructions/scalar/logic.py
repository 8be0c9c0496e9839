"""Logic, shifts and byte permutation."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import (
    BITS,
    INTEGERS,
    Function,
    bind,
    bind_pair,
    derived,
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
_WORD_STARTS = 4 * np.arange(WARP_SIZE)[:, None]


@instruction(*BITWISE)
def decode_bitwise(ins: Instruction) -> Run:
    kind = ins.take_type("pred", *BITS)
    return elementwise(ins, BITWISE[ins.name], kind, kind, kind)


@instruction("not", "cnot")
def decode_not(ins: Instruction) -> Run:
    kind = ins.take_type("pred", *BITS)
    return elementwise(ins, np.invert if ins.name == "not" else np.logical_not, kind, kind)


def _truth_table(table: int, inputs: int) -> Function:
    """Splits on the first input, and leaves out what a constant half makes needless."""
    if inputs == 1:
        return (lambda a: a ^ a, np.invert, np.asarray, lambda a: a | ~a)[table]
    rows = 1 << inputs - 1
    ones = (1 << rows) - 1
    when_set, when_clear = _truth_table(table >> rows, inputs - 1), _truth_table(table & ones, inputs - 1)
    if table & ones == 0:
        return lambda a, *rest: a & when_set(*rest)
    if table >> rows == ones:
        return lambda a, *rest: a | when_clear(*rest)
    return lambda a, *rest: a & when_set(*rest) | ~a & when_clear(*rest)


@instruction("lop3")
def decode_lookup(ins: Instruction) -> Run:
    ins.take_type("b32")
    lookup, readers = (
        _truth_table(ins.constant(4) & 0xFF, 3),
        [ins.reader(index, "b32") for index in (1, 2, 3)],
    )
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
    width = np.full(WARP_SIZE, kind.bits, np.uint32)
    amounts = derived(ins, lambda counts: np.minimum(counts, width).astype(kind.dtype), 2)
    return bind(shift, ins.writer(0, kind), [ins.reader(1, kind), amounts])


def shift_limiter(ins: Instruction) -> Function:
    """What `.wrap` or `.clamp` does to a bit count."""
    if ins.require("wrap", "clamp") == "wrap":
        return lambda counts: counts & 31
    return lambda counts: np.minimum(counts, 32)


@instruction("shf")
def decode_funnel_shift(ins: Instruction) -> Run:
    limit, leftwards = shift_limiter(ins), ins.require("l", "r") == "l"

    def shifts(counts: Array) -> tuple[Array, Array]:
        down = 32 - limit(counts) if leftwards else limit(counts)
        return down, 32 - down

    kind = ins.take_type("b32")
    readers = [ins.reader(1, kind), ins.reader(2, kind), derived(ins, shifts, 3)]
    return bind(lambda low, high, by: low >> by[0] | high << by[1], ins.writer(0, kind), readers)


@instruction("prmt")
def decode_permute(ins: Instruction) -> Run:
    kind, mode = ins.take_type("b32"), ins.take(*_PERMUTE_MODES)
    places = derived(ins, (lambda c: _places(np.take(_PERMUTE_MODES[mode], c & 3))) if mode else _places, 3)
    return bind(_permute, ins.writer(0, kind), [ins.reader(1, kind), ins.reader(2, kind), places])


def _places(selectors: Array) -> tuple[Array, Array]:
    """Where each result byte lies in the two operands laid end to end, and 7 if only its sign is wanted."""
    nibbles = selectors[:, None] >> _NIBBLE_SHIFTS
    places = _WORD_STARTS + (nibbles & 3) + (nibbles & 4) * WARP_SIZE
    return places.ravel(), ((nibbles >> 3 & 1) * 7).astype(np.int8).ravel()


def _permute(a: Array, b: Array, control: tuple[Array, Array]) -> Array:
    places, sign_shifts = control
    chosen: Array = np.frombuffer(a.tobytes() + b.tobytes(), np.int8)[places] >> sign_shifts
    return chosen.view(np.uint32)
