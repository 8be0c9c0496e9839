"""Comparison and selection."""

from __future__ import annotations

import numpy as np

from shmoo.emulator import floats
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import (
    BITS,
    INTEGERS,
    Function,
    bind_pair,
    elementwise,
    source_readers,
)
from shmoo.emulator.instructions.scalar.floating import FLOATS
from shmoo.emulator.instructions.scalar.integer_math import signless
from shmoo.emulator.instructions.scalar.logic import BITWISE
from shmoo.emulator.lanes import WARP_SIZE, Array
from shmoo.emulator.ptx_types import PtxType

RELATIONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED_RELATIONS = RELATIONS | {
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_FLOAT_RELATIONS: dict[str, Function] = RELATIONS | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_TYPES = (*BITS, *INTEGERS, *FLOATS)
_FLOAT_ONES = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _relation(ins: Instruction, kind: PtxType) -> Function:
    """One truth value for each element of the operands."""
    relations = {"f": _FLOAT_RELATIONS, "s": RELATIONS}.get(kind.kind, _UNSIGNED_RELATIONS)
    relation = relations[ins.require(*relations)]
    flush = kind.kind == "f" and ins.flag("ftz")
    if kind.kind != "f" or (kind.dtype.kind == "f" and not flush):
        return relation
    widen = floats.widening(kind.name, flush)
    return lambda a, b: relation(widen(a), widen(b))


@instruction("setp")
def decode_set_predicate(ins: Instruction) -> Run:
    kind = ins.take_type(*_TYPES)
    relation, combiner = _relation(ins, kind), ins.take(*BITWISE)
    if relation in (np.equal, np.not_equal):
        kind = signless(kind)
    if not combiner and ins.pair(0)[1] is None:
        return elementwise(ins, relation, "pred", kind, kind)

    def both(a: Array, b: Array, other: Array | None = None) -> tuple[Array, Array]:
        truth = relation(a, b)
        first, second = (
            (truth, ~truth) if truth.size == WARP_SIZE else (truth[::2].copy(), truth[1::2].copy())
        )
        return (
            (BITWISE[combiner](first, other), BITWISE[combiner](second, other))
            if combiner
            else (first, second)
        )

    return bind_pair(ins, both, "pred", source_readers(ins, kind, kind, *["pred"] * bool(combiner)))


@instruction("set")
def decode_set(ins: Instruction) -> Run:
    result, kind = ins.take_type(*_TYPES), ins.take_type(*_TYPES)
    relation, combiner = _relation(ins, kind), ins.take(*BITWISE)
    elements = 2 if kind.name.endswith("x2") else 1
    bits = np.dtype(f"u{result.size // elements}")
    true = bits.type(_FLOAT_ONES.get(floats.element(result.name), np.iinfo(bits).max))

    def function(a: Array, b: Array, *other: Array) -> Array:
        truth = relation(a, b)
        if combiner:
            truth = BITWISE[combiner](truth, other[0].repeat(elements))
        values: Array = truth.astype(bits) * true
        return values.view(result.dtype)

    return elementwise(ins, function, result, kind, kind, *["pred"] * bool(combiner))


def _select(a: Array, b: Array, takes_a: Array) -> Array:
    return np.where(takes_a, a, b)


@instruction("selp")
def decode_select(ins: Instruction) -> Run:
    kind = ins.take_type(*BITS, *INTEGERS, "f32", "f64")
    return elementwise(ins, _select, kind, kind, kind, "pred")


@instruction("slct")
def decode_select_by_sign(ins: Instruction) -> Run:
    kind, tested = ins.take_type(*BITS, *INTEGERS, "f32", "f64"), ins.take_type("s32", "f32")
    value: Function = floats.widening("f32", ins.flag("ftz")) if tested.kind == "f" else np.asarray
    return elementwise(ins, lambda a, b, c: _select(a, b, value(c) >= 0), kind, kind, kind, tested)
