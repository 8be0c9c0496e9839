"""The video instructions: arithmetic on selected bytes and half-words, scalar or SIMD."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.compare import RELATIONS
from shmoo.emulator.instructions.scalar.elementwise import WORDS, Function, bind
from shmoo.emulator.instructions.scalar.integer_math import limits, saturate, split
from shmoo.emulator.instructions.scalar.logic import shift_limiter
from shmoo.emulator.lanes import Array
from shmoo.emulator.syntax import Name, Operand

_OPERATIONS: dict[str, Function] = {
    "vadd": np.add,
    "vsub": np.subtract,
    "vabsdiff": lambda a, b: np.abs(a - b),
    "vmin": np.minimum,
    "vmax": np.maximum,
    "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
}
_DISPUTED = "Hopper does not compute this form as the specification says, so neither answer can be trusted"


@dataclass(frozen=True)
class _Selection:
    """`%r1.b31` is bytes 1 and 3 of %r1: `parts` is 4 and `indices` is (1, 3)."""

    register: Operand
    parts: int
    indices: tuple[int, ...]

    @classmethod
    def of(cls, operand: Operand, parts: int = 1, first: int = 0) -> _Selection:
        if not isinstance(operand, Name) or "." not in operand.text:
            return cls(operand, parts, tuple(range(first, first + parts)))
        register, _, selector = operand.text.rpartition(".")
        return cls(Name(register), 4 if selector[0] == "b" else 2, tuple(map(int, reversed(selector[1:]))))

    def scalar(self, words: Array, signed: bool) -> Array:
        return split(words, self.parts, signed)[:, self.indices[0]]


def _signs(ins: Instruction) -> tuple[bool, bool, bool]:
    """Whether d, a and b are signed. A comparison names no type for d, which is unsigned."""
    result = not ins.name.startswith("vset") and ins.take_type(*WORDS).kind == "s"
    return result, ins.take_type(*WORDS).kind == "s", ins.take_type(*WORDS).kind == "s"


def _operation(ins: Instruction) -> Function:
    name = ins.name.rstrip("24")
    if name == "vset":
        relation = RELATIONS[ins.require(*RELATIONS)]
        return lambda a, b: relation(a, b).astype(np.int64)
    if name in ("vshl", "vshr"):
        limit = shift_limiter(ins)
        return (lambda a, b: a << limit(b)) if name == "vshl" else (lambda a, b: a >> limit(b))
    return _OPERATIONS[name]


def _bind(ins: Instruction, function: Function, d: _Selection, a: _Selection, b: _Selection) -> Run:
    readers = [ins.reader(operand, "b32") for operand in (a.register, b.register, *ins.operands[3:])]
    return bind(function, ins.writer(d.register, "b32"), readers)


@instruction("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset")
def decode_scalar(ins: Instruction) -> Run:
    d, a, b = (_Selection.of(ins.operand(index)) for index in range(3))
    signed, a_signed, b_signed = _signs(ins)
    operation, saturates, accumulates = _operation(ins), ins.flag("sat"), ins.flag("add")
    saturates_wrongly = ins.name == "vshl" or (ins.name in ("vadd", "vabsdiff") and not signed)
    if d.parts > 1 or ins.take("min", "max") or (saturates and saturates_wrongly):
        raise ins.unsupported(_DISPUTED)

    def function(a_words: Array, b_words: Array, *c_words: Array) -> Array:
        result = operation(a.scalar(a_words, a_signed), b.scalar(b_words, b_signed))
        if saturates:
            result = saturate(result, 32, signed)
        return np.add(result, c_words[0]) if accumulates else result

    return _bind(ins, function, d, a, b)


@instruction("vmad")
def decode_multiply_add(ins: Instruction) -> Run:
    d, a, b = (_Selection.of(ins.operand(index)) for index in range(3))
    _, a_signed, b_signed = _signs(ins)
    signed, plus_one, saturates = a_signed or b_signed, ins.flag("po"), ins.flag("sat")
    shift = int(ins.take("shr7", "shr15", default="shr0").removeprefix("shr"))
    if not signed and (saturates or shift):
        raise ins.unsupported(_DISPUTED)

    def function(a_words: Array, b_words: Array, c_words: Array) -> Array:
        # The sum can take 65 bits, so it is computed in Python's integers.
        product = a.scalar(a_words, a_signed).astype(object) * b.scalar(b_words, b_signed).astype(object)
        result = product + (split(c_words, 1, signed)[:, 0] + plus_one).astype(object) >> shift
        words: Array = (result.clip(*limits(32, signed)) if saturates else result) & 0xFFFFFFFF
        return words.astype(np.uint32)

    return _bind(ins, function, d, a, b)


@instruction(*(f"{name}{parts}" for name in (*_OPERATIONS, "vset") for parts in (2, 4)))
def decode_simd(ins: Instruction) -> Run:
    parts = int(ins.name[-1])
    d, a = _Selection.of(ins.operand(0), parts), _Selection.of(ins.operand(1), parts)
    b = _Selection.of(ins.operand(2), parts, first=parts)
    signed, a_signed, b_signed = _signs(ins)
    operation, saturates, accumulates = _operation(ins), ins.flag("sat"), ins.flag("add")
    written = np.isin(np.arange(parts), d.indices)

    def function(a_words: Array, b_words: Array, c_words: Array) -> Array:
        def select(selection: _Selection, extend_sign: bool) -> Array:
            pool = np.hstack([split(words, parts, extend_sign) for words in (a_words, b_words)])
            return pool.take(selection.indices, axis=1)

        result = operation(select(a, a_signed), select(b, b_signed))
        if saturates:
            result = saturate(result, 32 // parts, signed)
        if accumulates:
            total: Array = (result * written).sum(axis=1) + c_words
            return total
        merged = np.where(written, result, split(c_words, parts, signed=False))
        return merged.astype(f"u{4 // parts}").ravel().view(np.uint32)

    return _bind(ins, function, d, a, b)
