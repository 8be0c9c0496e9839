"""Integer operations that NumPy lacks."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.instructions.scalar.elementwise import Function
from shmoo.emulator.lanes import WARP_SIZE, Array
from shmoo.emulator.ptx_types import TYPES, PtxType


def wider(kind: PtxType) -> PtxType:
    return TYPES[f"{kind.kind}{2 * kind.bits}"]


def signless(kind: PtxType) -> PtxType:
    """For results that do not depend on the sign. Unsigned is how most registers are already held."""
    return TYPES.get(f"u{kind.name[1:]}", kind) if kind.kind == "s" else kind


def limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def saturate(values: Array, bits: int, signed: bool) -> Array:
    """Clamps to the range of an integer type, without changing the dtype."""
    low, high = limits(bits, signed)
    own_low, own_high = limits(8 * values.itemsize, values.dtype.kind == "i")
    return np.minimum(np.maximum(values, max(low, own_low)), min(high, own_high))


def split(words: Array, parts: int, signed: bool) -> Array:
    """The bytes, halves or whole of each 32-bit word, extended to int64: one row a lane."""
    narrow = f"{'i' if signed else 'u'}{4 // parts}"
    return np.ascontiguousarray(words).view(narrow).reshape(WARP_SIZE, parts).astype(np.int64)


def product_half(kind: PtxType, half: str) -> Function:
    """The function that gives the `lo` or `hi` half of a full product."""
    if half == "lo":
        return np.multiply
    if kind.bits == 64:
        return _high_signed if kind.kind == "s" else _high_unsigned
    wide = wider(kind).dtype
    return lambda a, b: (a.astype(wide) * b.astype(wide)).view(kind.dtype)[1::2].copy()


def _high_unsigned(a: Array, b: Array) -> Array:
    low_word = np.uint64(0xFFFFFFFF)
    a_low, a_high, b_low, b_high = a & low_word, a >> 32, b & low_word, b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & low_word)
    high: Array = a_high * b_high + (first >> 32) + (second >> 32)
    return high


def _high_signed(a: Array, b: Array) -> Array:
    unsigned = _high_unsigned(a.view(np.uint64), b.view(np.uint64)).view(np.int64)
    high: Array = unsigned - (a >> 63 & b) - (b >> 63 & a)
    return high
