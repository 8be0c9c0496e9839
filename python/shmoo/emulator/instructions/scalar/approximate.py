"""The approximate instructions, which we compute in double and round once.

The hardware's tables are not documented, so its results differ in the last places. The bounds are in
docs/conformance.md, and recordings of a GPU hold us to them.
"""

from __future__ import annotations

import numpy as np

from shmoo.emulator import floats
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import Function, elementwise
from shmoo.emulator.lanes import Array

_FUNCTIONS: dict[str, Function] = {
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
    "sqrt": np.sqrt,
    "rcp": np.reciprocal,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "div": np.divide,
}
_HIGH_WORD = np.uint64(0xFFFFFFFF_00000000)
_HIGH_WORD_NAN = np.uint64(0x7FFFFFFF_00000000)
_HALF_OF_LOW_WORD = np.uint64(0x80000000)
_SMALLEST_DOUBLE = float(np.finfo(np.float64).tiny)
_LARGEST_FAST_DIVISOR = 2.0**126


@instruction("sin", "cos", "lg2", "ex2", "tanh", "rsqrt")
def decode_approximate(ins: Instruction) -> Run:
    mode = ins.require("approx", "full")
    kind = ins.take_type("f16", "f16x2", "bf16", "bf16x2", "f32", "f64").name
    flush = ins.flag("ftz")
    exact: Function = _divide_fast if (ins.name, mode) == ("div", "approx") else _FUNCTIONS[ins.name]
    if kind == "f64":
        return elementwise(ins, _on_high_word(exact) if flush else exact, kind, kind)
    widen = floats.widening(kind, flush)
    narrow = floats.operation("convert", kind, ["f64"], flush_result=flush)
    if ins.name == "div":
        return elementwise(ins, lambda a, b: narrow(exact(widen(a), widen(b))), kind, kind, kind)
    return elementwise(ins, lambda a: narrow(exact(widen(a))), kind, kind)


def _divide_fast(a: Array, b: Array) -> Array:
    """The hardware multiplies by a reciprocal, which vanishes when it would be subnormal."""
    return np.where(np.abs(b) > _LARGEST_FAST_DIVISOR, a * np.copysign(0.0, b), a / b)


def _on_high_word(exact: Function) -> Function:
    def flushed(values: Array) -> Array:
        return np.where(np.abs(values) < _SMALLEST_DOUBLE, values * 0.0, values)

    def function(a: Array) -> Array:
        result = flushed(exact(flushed((a.view(np.uint64) & _HIGH_WORD).view(np.float64))))
        rounded = (result.view(np.uint64) + _HALF_OF_LOW_WORD) & _HIGH_WORD
        return np.where(np.isnan(result), _HIGH_WORD_NAN, rounded)

    return function
