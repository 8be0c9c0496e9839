"""The element-wise operations of `cp.reduce.async.bulk`, on raw bytes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator.tma.box import Chunks
from shmoo.emulator.tma.tensor_map import DataType

OPERATORS = ("add", "min", "max", "inc", "dec", "and", "or", "xor")

Reduction = Callable[[Chunks, Chunks], Chunks]
"""Takes the destination's bytes and the source's, and gives the destination's new bytes."""

_Values = NDArray[Any]
_Operation = Callable[[_Values, _Values], _Values]
_DEFAULT_DOUBLE_NAN = np.array(0xFFF8 << 48, np.uint64).view(np.float64)
_DTYPES: dict[str, Any] = {
    **dict.fromkeys(("u32", "b32"), np.uint32),
    **dict.fromkeys(("u64", "b64"), np.uint64),
    "s32": np.int32,
    "s64": np.int64,
    "f16": np.float16,
    "bf16": np.uint16,
    "f32": np.float32,
    "f32.ftz": np.float32,
    "f64": np.float64,
}
_ELEMENTS = {
    DataType.UINT32: "u32",
    DataType.INT32: "s32",
    DataType.UINT64: "u64",
    DataType.INT64: "s64",
    DataType.FLOAT16: "f16",
    DataType.BFLOAT16: "bf16",
    DataType.FLOAT32: "f32",
    DataType.TFLOAT32: "f32",
    DataType.FLOAT32_FTZ: "f32.ftz",
    DataType.TFLOAT32_FTZ: "f32.ftz",
    DataType.FLOAT64: "f64",
}
_ELEMENTS_OF = {
    "add": ("u32", "s32", "u64", "f16", "bf16", "f32", "f32.ftz", "f64"),
    **dict.fromkeys(("min", "max"), ("u32", "s32", "u64", "s64", "f16", "bf16")),
    **dict.fromkeys(("inc", "dec"), ("u32",)),
    **dict.fromkeys(("and", "or", "xor"), ("u32", "s32", "u64", "b32", "b64")),
}
_INTEGER_OPERATIONS: dict[str, _Operation] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "inc": lambda old, limit: np.where(old >= limit, np.uint32(0), old + np.uint32(1)),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - np.uint32(1)),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def reducible_types(operator: str) -> list[DataType]:
    return [data_type for data_type, element in _ELEMENTS.items() if element in _ELEMENTS_OF[operator]]


def tensor_reduction(operator: str, data_type: DataType) -> Reduction | None:
    return reduction(operator, _ELEMENTS.get(data_type, ""))


@cache
def reduction(operator: str, element: str) -> Reduction | None:
    """The operation on elements of this PTX type, or None if the hardware has no such operation."""
    if element not in _ELEMENTS_OF[operator]:
        return None
    dtype = _DTYPES[element]
    operation = (_float_operations(element) if "f" in element else _INTEGER_OPERATIONS)[operator]
    if element == "bf16":
        operation = partial(_through_f32, operation)
    return lambda destination, source: operation(destination.view(dtype), source.view(dtype)).view(np.uint8)


def _float_operations(element: str) -> dict[str, _Operation]:
    # The ISA says that a bulk add.f32 flushes subnormals, but only a map's FTZ types do.
    adds: dict[str, _Operation] = {"f64": _add_doubles, "f32.ftz": _add_flushing}
    return {
        "add": adds.get(element, lambda old, operand: _canonical(old + operand)),
        "min": lambda old, operand: _extreme(old, operand, np.less),
        "max": lambda old, operand: _extreme(old, operand, np.greater),
    }


def _through_f32(operation: _Operation, old: _Values, operand: _Values) -> _Values:
    """An operation on the bits of bf16 values. f32 is wide enough for rounding twice to be harmless."""
    widened = ((bits.astype(np.uint32) << 16).view(np.float32) for bits in (old, operand))
    bits = operation(*widened).view(np.uint32)
    rounded = np.where(np.isnan(bits.view(np.float32)), bits, bits + 0x7FFF + (bits >> 16 & 1))
    return (rounded >> 16).astype(np.uint16)


def _canonical(values: _Values) -> _Values:
    """The bits of these floats, with every NaN as the one that the GPU makes."""
    bits = values.view(f"i{values.itemsize}")
    return np.where(np.isnan(values), bits.dtype.type(np.iinfo(bits.dtype).max), bits)


def _flush(values: _Values) -> _Values:
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, values * np.float32(0), values)


def _add_flushing(old: _Values, operand: _Values) -> _Values:
    return _canonical(_flush(_flush(old) + _flush(operand)))


def _add_doubles(old: _Values, operand: _Values) -> _Values:
    """A NaN passes through unchanged, the source's first."""
    total = old + operand
    total = np.where(np.isnan(total), _DEFAULT_DOUBLE_NAN, total)
    return np.where(np.isnan(operand), operand, np.where(np.isnan(old), old, total))


def _extreme(old: _Values, operand: _Values, beats: _Operation) -> _Values:
    """A NaN loses to any number, and -0 is less than +0."""
    zero_wins = (operand == old) & beats(np.signbit(old), np.signbit(operand))
    return _canonical(np.where(beats(operand, old) | zero_wins | np.isnan(old), operand, old))
