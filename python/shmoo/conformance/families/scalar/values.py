"""Operand values, as bit patterns, biased towards the places where arithmetic goes wrong."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shmoo.conformance.rng import Rng

Bits = NDArray[np.uint64]

WARP = 32
# Exponent and fraction bits.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
# Powers of two at which some format overflows, underflows or runs out of fraction bits.
_SMALL = (-150, -149, -133, -127, -126, -64, -63, -25, -24, -17, -16, -15, -14, -10, -9, -7, -6, -2, -1)
_BOUNDARIES = (*_SMALL, 0, 6, 7, 8, 10, 14, 15, 16, 22, 23, 24, 30, 31, 32, 51, 52, 62, 63, 64, 126, 127, 128)
_SIZES = {"pred": 8, "count": 32, "byte": 32, "lane": 32, "tf32": 32, "e4m3x2": 16, "e5m2x2": 16}


def width(kind: str) -> int:
    """The bits that one value of this kind takes in memory."""
    if kind in _SIZES:
        return _SIZES[kind]
    if kind.endswith("x2"):
        return 2 * width(kind[:-2])
    return int(kind.lstrip("bfsu"))


def draw(rng: Rng, kind: str, count: int) -> Bits:
    """Values of a PTX type, or: `count`, mostly a bit position; `byte`, up to 255; `lane`, up to 31."""
    if kind in FLOATS:
        return _floats(rng, *FLOATS[kind], count)
    if kind == "pred":
        return _between(rng, 0, 2, count)
    if kind == "lane":
        return _between(rng, 0, WARP, count)
    if kind in ("count", "byte"):
        wild = _integers(rng, 32, count) if kind == "count" else _between(rng, 0, 256, count)
        return _mix(
            rng,
            [_between(rng, 0, 17, count), _between(rng, 0, 34, count), _between(rng, 30, 66, count), wild],
        )
    if kind.endswith("x2") and kind not in _SIZES:
        low, high = draw(rng, kind[:-2], count), draw(rng, kind[:-2], count)
        return low | high << np.uint64(width(kind[:-2]))
    return _integers(rng, width(kind), count)


def related(rng: Rng, kind: str, values: Bits, other: Bits) -> Bits:
    """Makes some values equal, opposite or adjacent to another operand's, for ties and cancellation."""
    sign = np.uint64(1 << width(kind) - 1)
    nearby = other ^ _between(rng, 0, 4, other.size) ^ sign * _between(rng, 0, 2, other.size)
    return np.where(rng.integers(0, 8, other.size) == 0, nearby, values)


def _between(rng: Rng, low: int, high: int, count: int) -> Bits:
    return rng.integers(low, high, count).astype(np.uint64)


def _among(rng: Rng, options: Sequence[int], count: int) -> Bits:
    return np.array(options, np.uint64)[rng.integers(0, len(options), count)]


def _mix(rng: Rng, sources: Sequence[Bits]) -> Bits:
    count = sources[0].size
    mixed: Bits = np.stack(sources)[rng.integers(0, len(sources), count), np.arange(count)]
    return mixed


def _with_edges(rng: Rng, values: Bits, edges: Sequence[int]) -> Bits:
    """The first quarter is all edges, so that edges of different operands meet."""
    is_edge = (np.arange(values.size) < values.size // 4) | (rng.integers(0, 12, values.size) == 0)
    return np.where(is_edge, _among(rng, edges, values.size), values)


def _integers(rng: Rng, bits: int, count: int) -> Bits:
    ones = (1 << bits) - 1
    noise = rng.bits(count, np.uint64) & np.uint64(ones)
    short = noise >> _between(rng, 0, bits, count)
    sparse = short << _between(rng, 0, bits, count)
    near_power = (np.uint64(1) << _between(rng, 0, bits, count)) + _between(rng, 0, 3, count) - np.uint64(1)
    values = _mix(rng, [noise, noise, short, ~short, sparse, near_power, ~near_power]) & np.uint64(ones)
    return _with_edges(rng, values, (0, 1, 2, ones, ones - 1, ones >> 1, (ones >> 1) + 1, (ones >> 1) + 2))


def _floats(rng: Rng, exponent_bits: int, fraction_bits: int, count: int) -> Bits:
    top = (1 << exponent_bits) - 1
    bias = top >> 1
    boundaries = [bias + power for power in _BOUNDARIES if 0 <= bias + power < top]
    exponents = [
        _between(rng, bias - 3, bias + 4, count),
        _between(rng, bias - 12, bias + 13, count),
        _between(rng, 0, top + 1, count),
        _among(rng, boundaries, count),
        _among(rng, (0, 0, 1, 2, bias - 1, bias, top - 1), count),
    ]
    ones = np.uint64((1 << fraction_bits) - 1)
    noise = rng.bits(count, np.uint64)
    short = noise << _between(rng, 0, fraction_bits + 1, count)  # trailing zeros make rounding ties
    fractions = [noise, noise, short, short, short - np.uint64(1), ones - _between(rng, 0, 3, count)]
    magnitudes = _mix(rng, exponents) << np.uint64(fraction_bits) | _mix(rng, fractions) & ones
    unit, infinity = 1 << fraction_bits, top << fraction_bits
    edges = (0, 0, 1, unit - 1, unit, bias * unit - 1, bias * unit, infinity - 1, infinity, infinity)
    nans = (infinity + 5, infinity + unit // 2, infinity + unit // 2 + unit // 8 + 3)
    signs = _between(rng, 0, 2, count) << np.uint64(exponent_bits + fraction_bits)
    return _with_edges(rng, magnitudes, edges + nans) | signs
