"""Integer arithmetic."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shmoo.emulator.instruction import Decoder, Instruction, Run, instruction
from shmoo.emulator.instructions.scalar import carry, floating
from shmoo.emulator.instructions.scalar.elementwise import (
    INTEGERS,
    WORDS,
    Function,
    bind,
    derived,
    elementwise,
    source_readers,
)
from shmoo.emulator.instructions.scalar.integer_math import product_half, saturate, signless, split, wider
from shmoo.emulator.lanes import Array
from shmoo.emulator.ptx_types import PtxType

_PACKED = {"u16x2": np.uint16, "s16x2": np.int16}


def _numeric(*mnemonics: str) -> Callable[[Decoder], Decoder]:
    """Registers the integer form of mnemonics that also have float or carry-setting forms."""

    def register(decode_integer: Decoder) -> Decoder:
        @instruction(*mnemonics)
        def decode(ins: Instruction) -> Run:
            if any(modifier in floating.FLOATS for modifier in ins.modifiers):
                return floating.decode_arithmetic(ins)
            return carry.decode_carry(ins) if "cc" in ins.modifiers else decode_integer(ins)

        return decode

    return register


def _binary(ins: Instruction, function: Function, kind: PtxType) -> Run:
    half = _PACKED.get(kind.name)
    if half is None:
        return elementwise(ins, function, kind, kind, kind)
    return elementwise(
        ins, lambda a, b: function(a.view(half), b.view(half)).view(np.uint32), kind, kind, kind
    )


@_numeric("add", "sub")
def decode_add(ins: Instruction) -> Run:
    kind = ins.take_type(*INTEGERS, *_PACKED)
    combine: Function = np.add if ins.name == "add" else np.subtract
    if kind.name == "s32" and ins.flag("sat"):
        return _binary(ins, lambda a, b: saturate(combine(a, b, dtype=np.int64), 32, signed=True), kind)
    return _binary(ins, combine, signless(kind))


@_numeric("min", "max")
def decode_extreme(ins: Instruction) -> Run:
    kind = ins.take_type(*INTEGERS, *_PACKED)
    choose: Function = np.minimum if ins.name == "min" else np.maximum
    return _binary(ins, (lambda a, b: np.maximum(choose(a, b), 0)) if ins.flag("relu") else choose, kind)


@_numeric("abs", "neg")
def decode_sign(ins: Instruction) -> Run:
    kind = ins.take_type("s16", "s32", "s64")
    return elementwise(ins, np.abs if ins.name == "abs" else np.negative, kind, kind)


@_numeric("mul", "mad")
def decode_multiply(ins: Instruction) -> Run:
    kind = ins.take_type(*INTEGERS)
    if kind.bits < 64 and ins.flag("wide"):
        return _widening_multiply(ins, kind)
    half = ins.require("lo", "hi")
    kind = signless(kind) if half == "lo" and "sat" not in ins.modifiers else kind
    return _multiply_add(ins, product_half(kind, half), kind, kind)


def _widening_multiply(ins: Instruction, kind: PtxType) -> Run:
    wide = signless(wider(kind))
    dtype, addend = wide.dtype, [wide] * (ins.name == "mad")
    first, _, *rest = source_readers(ins, kind, kind, *addend)
    readers = [first, derived(ins, lambda b: b.astype(dtype), 2, kind=kind), *rest]
    if addend:
        return bind(lambda a, b, c: a.astype(dtype) * b + c, ins.writer(0, wide), readers)
    return bind(lambda a, b: a.astype(dtype) * b, ins.writer(0, wide), readers)


@instruction("mul24", "mad24")
def decode_multiply_24(ins: Instruction) -> Run:
    kind = ins.take_type(*WORDS)
    shift = 16 if ins.require("lo", "hi") == "hi" else 0

    def product(a: Array, b: Array) -> Array:
        full: Array = (a << 8 >> 8).astype(np.int64) * (b << 8 >> 8)
        return (full >> shift).astype(kind.dtype)

    return _multiply_add(ins, product, kind, kind)


def _multiply_add(ins: Instruction, product: Function, result: PtxType, kind: PtxType) -> Run:
    def saturating(a: Array, b: Array, c: Array) -> Array:
        return saturate(product(a, b).astype(np.int64) + c, 32, signed=True)

    if ins.name.startswith("mul"):
        return elementwise(ins, product, result, kind, kind)
    if result.name == "s32" and ins.flag("sat"):
        return elementwise(ins, saturating, result, kind, kind, result)
    return elementwise(ins, lambda a, b, c: product(a, b) + c, result, kind, kind, result)


@_numeric("div", "rem")
def decode_divide(ins: Instruction) -> Run:
    """Division truncates. By zero it is unspecified, and gives what Hopper gives: all ones."""
    kind = ins.take_type(*INTEGERS)
    ones = ~kind.dtype.type(0)
    exact: Function = np.fmod if ins.name == "rem" else np.floor_divide
    if ins.name == "div" and kind.kind == "s":
        exact = _divide_truncating
    return _binary(
        ins,
        lambda a, b: exact(a, b) if np.count_nonzero(b) == b.size else np.where(b == 0, ones, exact(a, b)),
        kind,
    )


def _divide_truncating(a: Array, b: Array) -> Array:
    quotient: Array = (a - np.fmod(a, b)) // b
    return quotient


@instruction("sad")
def decode_absolute_difference(ins: Instruction) -> Run:
    kind = ins.take_type(*INTEGERS)
    return elementwise(ins, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, kind, kind, kind, kind)


@instruction("dp4a", "dp2a")
def decode_dot_product(ins: Instruction) -> Run:
    a_signed, b_signed = ins.take_type(*WORDS).kind == "s", ins.take_type(*WORDS).kind == "s"
    terms = 4 if ins.name == "dp4a" else 2
    first = 2 if terms == 2 and ins.require("lo", "hi") == "hi" else 0

    def dot(a: Array, b: Array, c: Array) -> Array:
        products = split(a, terms, a_signed) * split(b, 4, b_signed)[:, first : first + terms]
        total: Array = products.sum(axis=1) + c
        return total

    return elementwise(ins, dot, "b32", "b32", "b32", "b32")
