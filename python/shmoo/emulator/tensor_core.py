"""Matrix products as the tensor cores round them, on bit patterns in unsigned arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator import _tensor_core

Bits = NDArray[Any]

ELEMENT_BYTES = {
    "e4m3": 1,
    "e5m2": 1,
    "s8": 1,
    "u8": 1,
    "f16": 2,
    "bf16": 2,
    "tf32": 4,
    "f32": 4,
    "s32": 4,
    "f64": 8,
}

_MIN_EXPONENT = {"e4m3": -6, "e5m2": -14, "f16": -14, "bf16": -126, "tf32": -126, "f32": -126}
_TF32_MASK = np.uint32(0xFFFFE000)


@dataclass(frozen=True)
class Summation:
    """How one generation of tensor core adds the products of one type."""

    block: int  # products that join the accumulator in one step
    kept_bits: int = 25  # fraction bits left of each term once it is aligned to the largest


def hopper_summation(element: str) -> Summation:
    """As measured for `wgmma`."""
    size = ELEMENT_BYTES[element]
    return Summation(block=32 // size, kept_bits=13 if size == 1 else 25)


def blackwell_summation(element: str) -> Summation:
    """As published for `tcgen05.mma` (arXiv 2511.10909); not measured here."""
    return Summation(block=32 // ELEMENT_BYTES[element])


def unsigned(element: str) -> np.dtype[Any]:
    """The NumPy type that holds the bits of one element."""
    return np.dtype(f"u{ELEMENT_BYTES[element]}")


@dataclass(frozen=True)
class Product:
    """D = A B^T + C for one combination of types, where A is (M, K), B is (N, K), and C and D are (M, N)."""

    a_type: str
    b_type: str
    d_type: str
    summation: Summation
    negate: bool = False  # the products; negating both operands is negating neither
    saturate: bool = False  # s32 only

    def __call__(self, a: Bits, b: Bits, c: Bits | None) -> Bits:
        """The bits of D. With no C, the sum starts from zero."""
        if c is None:
            c = np.zeros((len(a), len(b)), unsigned(self.d_type))
        if self.d_type == "s32":
            return self._integer_sums(a, b, c)
        return float_bits(self._float_sums(a, b, c), self.d_type)

    def _float_sums(self, a: Bits, b: Bits, c: Bits) -> NDArray[np.float32]:
        left = float_values(a, self.a_type)
        to_half = self.d_type == "f16"
        return _tensor_core.fused_sums(
            -left if self.negate else left,
            _MIN_EXPONENT[self.a_type],
            float_values(b, self.b_type),
            _MIN_EXPONENT[self.b_type],
            float_values(c, self.d_type),
            block=self.summation.block,
            kept_bits=self.summation.kept_bits,
            lowest_alignment=-21 if to_half else -133,
            result_bits=min(self.summation.kept_bits, 10 if to_half else 23),
            result_min_exponent=_MIN_EXPONENT[self.d_type],
            round_to_nearest=to_half,
        )

    def _integer_sums(self, a: Bits, b: Bits, c: Bits) -> Bits:
        products = np.einsum("mk,nk->mn", _integer_values(a, self.a_type), _integer_values(b, self.b_type))
        total: Bits = products.astype(np.int64) + c.view(np.int32)
        if self.saturate:
            total = total.clip(-(2**31), 2**31 - 1)
        return total.astype(np.uint32)


def double_product(a: Bits, b: Bits, c: Bits, rounding: str = "rn") -> Bits:
    """D = A B^T + C in f64, shaped as for `Product`."""
    sums = _tensor_core.fma_chain(a.view(np.float64), b.view(np.float64), c.view(np.float64), rounding)
    return sums.view(np.uint64)


def converted(bits: Bits, source: str, target: str) -> Bits:
    """Floats as f16 or f32, rounded to nearest."""
    return bits if source == target else float_bits(float_values(bits, source), target)


def float_values(bits: Bits, element: str) -> NDArray[np.float32]:
    """The values that the tensor core takes these bits for."""
    if ELEMENT_BYTES[element] < 4:
        return _value_table(element).take(bits)
    return (bits & _TF32_MASK if element == "tf32" else bits).view(np.float32)


def float_bits(values: NDArray[np.float32], element: str) -> Bits:
    """Values as f16 or f32 bits, with the one NaN that the GPU writes."""
    with np.errstate(over="ignore", invalid="ignore"):
        bits = values.astype(np.float16 if element == "f16" else np.float32).view(unsigned(element))
    bits[np.isnan(values)] = 0x7FFF if element == "f16" else 0x7FFFFFFF
    return bits


@cache
def _value_table(element: str) -> NDArray[np.float32]:
    """Every value of a narrow type. Importing ml_dtypes for this would slow down each start."""
    codes = np.arange(256 ** ELEMENT_BYTES[element], dtype=np.uint32)
    if element == "bf16":
        return (codes << np.uint32(16)).view(np.float32)
    if element == "e4m3":  # f16's fields one place down, with a bias that is 8 less and no infinity
        values = _value_table("f16")[(codes & 0x80) << 8 | (codes & 0x7F) << 7] * np.float32(256)
        return np.where(codes & 0x7F == 0x7F, np.float32("nan"), values)
    halves = codes << np.uint32(8) if element == "e5m2" else codes
    with np.errstate(invalid="ignore"):
        return halves.astype(np.uint16).view(np.float16).astype(np.float32)


def _integer_values(bits: Bits, element: str) -> NDArray[np.int32]:
    return (bits.view(np.int8) if element == "s8" else bits).astype(np.int32, order="C")
