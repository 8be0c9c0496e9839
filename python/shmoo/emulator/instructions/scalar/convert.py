"""Conversions between the integer and floating-point types."""

from __future__ import annotations

import numpy as np

from shmoo.emulator import floats
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import INTEGERS, Function, elementwise
from shmoo.emulator.instructions.scalar.integer_math import limits, saturate
from shmoo.emulator.lanes import WARP_SIZE, Array
from shmoo.emulator.ptx_types import PtxType

_TO_INTEGRAL: dict[str, Function] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_PLAIN = ("u8", "s8", *INTEGERS, "f16", "bf16", "f32", "f64")
_PAIRS = ("f16x2", "bf16x2", "e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "e2m1x2", "ue8m0x2")
_TF32_PADDING = 13


@instruction("cvt")
def decode_convert(ins: Instruction) -> Run:
    result, source = ins.take_type(*_PLAIN, *_PAIRS, "tf32"), ins.take_type(*_PLAIN, *_PAIRS)
    if source.kind != "f":
        convert = _integer_to_float if result.kind == "f" else _integer_to_integer
    elif result.kind != "f":
        convert = _float_to_integer
    else:
        convert = _SPECIAL.get(result.name) or _SPECIAL.get(source.name) or _float_to_float
    function = convert(ins, result, source)
    if result.name in _PAIRS and source.name not in _PAIRS:
        return elementwise(ins, lambda high, low: function(_interleave(low, high)), result, source, source)
    return elementwise(ins, function, result, source)


def _interleave(even: Array, odd: Array) -> Array:
    both = np.empty(2 * WARP_SIZE, even.dtype)
    both[::2], both[1::2] = even, odd
    return both


def _integer_to_integer(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    dtype = result.dtype
    if ins.flag("sat"):
        return lambda a: saturate(a, result.bits, result.kind == "s").astype(dtype)
    return lambda a: a.astype(dtype)


def _integer_to_float(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    rounding, clamp = ins.require(*floats.ROUNDINGS), ins.take("sat", default="none")
    ins.flag("ftz")  # no integer is subnormal
    if source.bits < 64:
        narrow = floats.operation("convert", result.name, ["f64"], rounding=rounding, clamp=clamp)
        return lambda a: narrow(a.astype(np.float64))
    # Each half is exact as a double, so their sum is rounded only once.
    add = floats.operation("add", result.name, ["f64", "f64"], rounding=rounding, clamp=clamp)
    return lambda a: add((a >> 32 << 32).astype(np.float64), a.astype(np.uint32).astype(np.float64))


def _float_to_integer(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    to_integral = _TO_INTEGRAL[ins.require(*_TO_INTEGRAL)]
    widen = floats.widening(source.name, ins.flag("ftz"))
    ins.flag("sat")  # these conversions always saturate
    low, high = limits(result.bits, result.kind == "s")
    from_nan = 1 << result.bits - 1 if 64 in (result.bits, source.bits) else 0
    largest, nan = np.array([high, from_nan], np.uint64).astype(result.dtype)

    def convert(a: Array) -> Array:
        values = to_integral(widen(a))
        integers: Array = np.maximum(values, float(low)).astype(result.dtype)
        fits = values < float(high + 1)
        if np.count_nonzero(fits) == WARP_SIZE:
            return integers
        return np.where(fits, integers, np.where(np.isnan(values), nan, largest))

    return convert


def _float_to_float(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    if not ins.modifiers and result is source and result.bits > 16:
        return np.asarray
    if not ins.modifiers and (result.name, source.name) == ("f32", "bf16"):
        return lambda a: a.astype(np.uint32) << 16
    integral, flush = ins.take(*_TO_INTEGRAL), ins.flag("ftz")
    convert = floats.operation(
        "integral" if integral else "convert",
        result.name,
        [source.name],
        rounding=integral[:2] if integral else ins.take(*floats.ROUNDINGS, default="rn"),
        clamp=ins.take("sat", "relu", default="none"),
        flush_result=flush and result.name == "f32",
        finite=ins.flag("satfinite"),
        keep_payload="f64" in (result.name, source.name),
    )
    if not flush or source.name != "f32" or result.name == "f16":  # Hopper ignores .ftz on the way to f16
        return convert
    flushed = floats.operation(
        "convert", "f32", ["f32"], flush_sources=True
    )  # this drops a NaN's payload too
    return lambda a: convert(flushed(a))


def _to_tf32(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    if not ins.flag("rna"):
        narrow = _float_to_float(ins, result, source)
        return lambda a: narrow(a) << _TF32_PADDING
    saturates, unit = ins.flag("satfinite"), np.uint32(1 << _TF32_PADDING)

    def round_away(a: Array) -> Array:
        """Hopper does this in integer arithmetic, which shows in what becomes of a NaN."""
        bits = a.view(np.uint32)
        rounded = np.where(np.isfinite(a), bits + (1 << _TF32_PADDING - 1), bits) // unit * unit
        return np.where(saturates & ~np.isfinite(rounded.view(np.float32)), rounded - unit, rounded)

    return round_away


def _nibbles(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    """An e2m1 pair shares a byte; the rounding works on one element a byte."""
    convert = _float_to_float(ins, result, source)
    if source.name == "e2m1x2":
        return lambda a: convert(_interleave(a & 15, a >> 4))

    def pack(a: Array) -> Array:
        codes = convert(a)
        pairs: Array = codes[::2] | codes[1::2] << 4
        return pairs

    return pack


def _scales(ins: Instruction, result: PtxType, source: PtxType) -> Function:
    """A ue8m0 value is a bare f32 exponent, in which 0 is 2^-127 and 255 is NaN."""
    if source.name == "ue8m0x2":
        ins.require("rn")
        table = np.arange(256, dtype=np.uint16) << 7
        table[[0, 255]] = 0x0040, 0x7FFF
        return lambda a: table[a.view(np.uint8)].view(np.uint32)
    upwards, largest = ins.require("rz", "rp") == "rp", 254 if ins.flag("satfinite") else 255
    widen = floats.widening(source.name)

    def to_scale(a: Array) -> Array:
        values = np.abs(widen(a))
        fractions, exponents = np.frexp(np.clip(values, 2.0**-127, 2.0**128))
        codes = np.minimum(exponents + 126 + (upwards & (fractions > 0.5)), largest)
        return np.where(np.isnan(values), 255, codes).astype(np.uint8).view(np.uint16)

    return to_scale


_SPECIAL = {"tf32": _to_tf32, "e2m1x2": _nibbles, "ue8m0x2": _scales}


@instruction("cvt.pack")
def decode_pack(ins: Instruction) -> Run:
    ins.require("sat")
    element = ins.require("u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2")
    bits, signed = int(element[1:]), element[0] == "s"
    sources = [ins.take_type("s32")] * 2 + ([] if bits == 16 else [ins.take_type("b32")])

    def pack(a: Array, b: Array, *rest: Array) -> Array:
        high, low = (saturate(values, bits, signed).view(np.uint32) & (1 << bits) - 1 for values in (a, b))
        packed: Array = high << bits | low
        return packed | rest[0] << 2 * bits if rest else packed

    return elementwise(ins, pack, "b32", *sources)
