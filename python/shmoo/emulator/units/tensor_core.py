"""Matrix products as the tensor cores round them, on bit patterns in unsigned arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shmoo.chips import Chip
from shmoo.emulator import _core

Bits = NDArray[Any]

# A 4- or 6-bit element takes a byte, as in registers and tensor memory: bits 2-5, or bits 0-5.
PACKED_BITS = {"e2m1": 4, "e2m3": 6, "e3m2": 6}
ELEMENT_BYTES = {
    **dict.fromkeys(PACKED_BITS, 1),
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

ROUNDINGS = ("rn", "rz", "rm", "rp")  # of f64, in the core's order
_ELEMENTS = {element.name.lower(): element for element in _core.Element}


@dataclass(frozen=True)
class Summation:
    """How one generation of tensor core adds the products of one type."""

    block: int  # products that join the accumulator in one step
    kept_bits: int = 25  # fraction bits left of each term once it is aligned to the largest
    group: int = 1  # scaled products that are added exactly, to make one term


FP4_SUMMATION = Summation(block=64, kept_bits=35, group=16)  # of the kinds mxf4 and mxf4nvf4


class Scales(NamedTuple):
    """Each scale multiplies an equal run of its row's elements."""

    a: Bits  # (M, blocks)
    b: Bits  # (N, blocks)
    element: str  # ue8m0 or ue4m3


def summation(chip: Chip, element: str) -> Summation:
    """That of the chip's own asynchronous products: `wgmma` or `tcgen05.mma`."""
    if chip.rounding is None:
        raise ValueError(f"the tensor cores of {chip.arch} are not modelled")
    size = ELEMENT_BYTES[element]
    return Summation(32 // size, chip.rounding.narrow if size == 1 else chip.rounding.wide)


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

    @cached_property
    def native(self) -> _core.Summation:
        sums = self.summation
        return _core.Summation(sums.block, sums.kept_bits, self.negate, self.saturate, sums.group)

    def __call__(
        self, a: Bits, b: Bits, c: Bits | None, scales: Scales | None = None, into: Bits | None = None
    ) -> Bits:
        """The bits of D. With no C, the sum starts from zero."""
        a_type, b_type, d_type = _ELEMENTS[self.a_type], _ELEMENTS[self.b_type], _ELEMENTS[self.d_type]
        scaling = (scales.a, scales.b, _ELEMENTS[scales.element]) if scales else None
        return _core.fused_sums(self.native, a, a_type, b, b_type, c, d_type, scaling, into)

    def sparse(self, a: Bits, places: Bits, b: Bits, c: Bits | None, scales: Scales | None = None) -> Bits:
        """A holds half of its elements, and `places` the k of each. B's others take no part in that row."""
        if np.isfinite(float_values(b, self.b_type)).all():
            spread = np.zeros((len(a), b.shape[1]), a.dtype)
            np.put_along_axis(spread, places, a, axis=1)
            return self._over_zeros(spread, b, c, scales)
        rows = (slice(row, row + 1) for row in range(len(a)))
        return np.concatenate(
            [
                self(
                    a[row],
                    b[:, places[row.start]],
                    None if c is None else c[row],
                    scales and scales._replace(a=scales.a[row]),
                )
                for row in rows
            ]
        )

    @cached_property
    def _over_zeros(self) -> Product:
        """The same sums, for an A that has been spread out with zeros."""
        block, group = self.summation.block, self.summation.group
        wider = replace(self.summation, block=2 * block, group=1 if group == 1 else 2 * group)
        return replace(self, summation=wider)


def unpacked(packed: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """A byte for each of the 4- or 6-bit elements that lie end to end along the last axis, lowest first."""
    elements: list[NDArray[np.integer]]
    if bits == 4:
        elements = [packed << 2, packed >> 2]
    else:
        low, middle, high = (packed[..., byte::3] for byte in range(3))
        elements = [low, low >> 6 | middle << 2, middle >> 4 | high << 4, high >> 2]
    stacked: NDArray[np.uint8] = np.stack(elements, axis=-1) & np.uint8(0x3C if bits == 4 else 0x3F)
    return stacked.reshape(*packed.shape[:-1], -1)


def decompressed(padded: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """The same, where every 16 bytes hold 16 elements and then padding: b4x16_p64 or b6x16_p32."""
    return unpacked(padded.reshape(-1, 16)[:, : 2 * bits], bits).reshape(padded.shape)


def layout_of(element: str, offsets: NDArray[Any]) -> _core.Layout:
    """For the core, from the byte offset of each element of A, B or D as `Product` shapes them."""
    return _core.Layout(_ELEMENTS[element], offsets.T)


def double_product(a: Bits, b: Bits, c: Bits, rounding: str = "rn") -> Bits:
    """D = A B^T + C in f64, shaped as for `Product`."""
    sums = _core.fma_chain(
        a.view(np.float64), b.view(np.float64), c.view(np.float64), ROUNDINGS.index(rounding)
    )
    return sums.view(np.uint64)


def converted(bits: Bits, source: str, target: str) -> Bits:
    """Floats as f16 or f32, rounded to nearest."""
    return bits if source == target else float_bits(float_values(bits, source), target)


def float_values(bits: Bits, element: str) -> NDArray[np.float32]:
    """The values that the tensor core takes these bits for."""
    return _core.element_values(bits, _ELEMENTS[element])


def float_bits(values: NDArray[np.float32], element: str) -> Bits:
    """Values as f16 or f32 bits, with the one NaN that the GPU writes."""
    with np.errstate(over="ignore", invalid="ignore"):
        bits = values.astype(np.float16 if element == "f16" else np.float32).view(unsigned(element))
    bits[np.isnan(values)] = 0x7FFF if element == "f16" else 0x7FFFFFFF
    return bits
