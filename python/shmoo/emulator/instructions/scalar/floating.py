"""Floating-point arithmetic in f16, bf16, f32 and f64, single or packed."""

from __future__ import annotations

from functools import partial, reduce

import numpy as np

from shmoo.emulator import floats
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar import approximate, contraction
from shmoo.emulator.instructions.scalar.elementwise import Function, elementwise
from shmoo.emulator.lanes import Array
from shmoo.emulator.ptx_types import PtxType

FLOATS = ("f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64")
_OPERAND_COUNTS = {"neg": 1, "abs": 1, "rcp": 1, "sqrt": 1, "add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3}


@instruction("fma", "rcp", "sqrt")
def decode_arithmetic(ins: Instruction) -> Run:
    """Also decodes the float forms of the mnemonics that integers share."""
    if ins.name in ("min", "max"):
        return _decode_extreme(ins)
    if "approx" in ins.modifiers or "full" in ins.modifiers:
        return approximate.decode_approximate(ins)
    operator = "fma" if ins.name == "mad" else ins.name
    result = ins.take_type(*FLOATS).name
    narrow = ins.take("f16", "bf16", default=result)  # mixed precision: all sources but the last
    rounding, flush = ins.take(*floats.ROUNDINGS), ins.flag("ftz")
    make = partial(
        floats.operation,
        rounding=rounding or "rn",
        clamp=ins.take("sat", "relu", default="none"),
        flush_sources=flush,
        flush_result=flush,
        keep_payload=result == "f64",
    )
    if not rounding and operator in ("add", "sub") and contraction.is_fused(ins):
        return contraction.fused_sum(ins, make("fma", result, [result] * 3), result)
    sources = [narrow] * (_OPERAND_COUNTS[operator] - 1) + [result]
    run = elementwise(ins, make(operator, result, sources), result, *sources)
    return contraction.keeping_factors(ins, run, result) if operator == "mul" and not rounding else run


def _decode_extreme(ins: Instruction) -> Run:
    kind = ins.take_type(*FLOATS)
    choose = floats.operation(
        ins.name,
        kind.name,
        [kind.name] * 2,
        flush_sources=ins.flag("ftz"),
        keep_payload=kind.name == "f64",
        nan_wins=ins.flag("NaN"),
    )
    function: Function = choose
    if ins.flag("abs"):
        function = _of_magnitudes(choose, kind, ins.flag("xorsign"))
    if len(ins.operands) == 4:
        return elementwise(ins, lambda *operands: reduce(function, operands), kind, kind, kind, kind)
    return elementwise(ins, function, kind, kind, kind)


def _of_magnitudes(choose: Function, kind: PtxType, xor_signs: bool) -> Function:
    bits = np.dtype(f"u{floats.FORMATS[floats.element(kind.name)].size}")
    magnitude = bits.type(np.iinfo(bits).max >> 1)  # all ones is also the canonical NaN

    def function(a: Array, b: Array) -> Array:
        a, b = a.view(bits), b.view(bits)
        chosen = choose(a & magnitude, b & magnitude).view(bits)
        if xor_signs:
            chosen = np.where(chosen == magnitude, chosen, chosen | (a ^ b) & ~magnitude)
        return chosen.view(kind.dtype)

    return function


@instruction("copysign")
def decode_copysign(ins: Instruction) -> Run:
    kind = ins.take_type("f32", "f64")
    return elementwise(ins, lambda sign, magnitude: np.copysign(magnitude, sign), kind, kind, kind)


@instruction("testp")
def decode_test(ins: Instruction) -> Run:
    kind = ins.take_type("f32", "f64")
    smallest_normal = np.finfo(kind.dtype).tiny

    def is_subnormal(a: Array) -> Array:
        subnormal: Array = (a != 0) & (np.abs(a) < smallest_normal)
        return subnormal

    tests: dict[str, Function] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda a: ~np.isnan(a),
        "notanumber": np.isnan,
        "normal": lambda a: np.isfinite(a) & ~is_subnormal(a),
        "subnormal": is_subnormal,
    }
    return elementwise(ins, tests[ins.require(*tests)], "pred", kind)
