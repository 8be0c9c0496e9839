"""Where a shared-memory matrix descriptor says an MMA operand lies. Common to `wgmma` and `tcgen05`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

CHUNK_BYTES = 16  # operands are addressed, and swizzled, in units of this size


class Swizzle(Enum):
    """A swizzle mode, as (bytes in a row of its pattern, bytes that move together)."""

    NONE = (16, 16)
    BYTES_32 = (32, 16)
    BYTES_64 = (64, 16)
    BYTES_128 = (128, 16)
    BYTES_128_ATOM_32 = (128, 32)  # tcgen05 only

    def __init__(self, row_bytes: int, atom_bytes: int) -> None:
        self.row_bytes = row_bytes
        self.atom_bytes = atom_bytes
        self.rows = 8 * CHUNK_BYTES // atom_bytes  # in the pattern, before it repeats
        self.pattern_bytes = self.rows * row_bytes


_WGMMA_SWIZZLES = (Swizzle.NONE, Swizzle.BYTES_128, Swizzle.BYTES_64, Swizzle.BYTES_32)
WGMMA_RESERVED_BITS = ~(0x3FFF | 0x3FFF << 16 | 0x3FFF << 32 | 7 << 49 | 3 << 62) & (1 << 64) - 1


@dataclass(frozen=True)
class MatrixDescriptor:
    """The fields that every descriptor format has, with addresses and offsets in bytes."""

    start: int
    leading_offset: int
    stride_offset: int
    swizzle: Swizzle
    base_offset: int = 0

    @classmethod
    def decode(cls, bits: int, swizzle: Swizzle) -> MatrixDescriptor:
        """The formats differ in how they encode the swizzle, and agree on the rest."""
        start, leading, stride = ((bits >> shift & 0x3FFF) * CHUNK_BYTES for shift in (0, 16, 32))
        return cls(start, leading, stride, swizzle, bits >> 49 & 7)

    @classmethod
    def decode_wgmma(cls, bits: int) -> MatrixDescriptor:
        return cls.decode(bits, _WGMMA_SWIZZLES[bits >> 62])

    def __str__(self) -> str:
        swizzle = "no" if self.swizzle is Swizzle.NONE else f"{self.swizzle.row_bytes}-byte"
        return (
            f"start {self.start:#x}, leading offset {self.leading_offset}, "
            f"stride offset {self.stride_offset}, {swizzle} swizzle, base offset {self.base_offset}"
        )


class OperandShape(msgspec.Struct, frozen=True):
    """The part of a matrix that one instruction reads: `rows` is its M or N, and `depth` its K."""

    rows: int
    depth: int
    element_bytes: int
    mn_major: bool = False


def chunk_addresses(descriptor: MatrixDescriptor, shape: OperandShape) -> NDArray[np.int64]:
    """The shared address of each 16-byte chunk: a line of them per row if K-major, per k if MN-major."""
    offsets = _mn_major_offsets(descriptor, shape) if shape.mn_major else _k_major_offsets(descriptor, shape)
    addresses = descriptor.start + offsets
    swizzle = descriptor.swizzle
    # The pattern follows the absolute address, not the offset into the matrix.
    phase = ((addresses >> 7) - descriptor.base_offset) % (swizzle.row_bytes // swizzle.atom_bytes)
    swizzled: NDArray[np.int64] = addresses ^ phase * swizzle.atom_bytes
    swizzled.flags.writeable = False
    return swizzled


def operand_from_lines(elements: NDArray[Any], shape: OperandShape) -> NDArray[Any]:
    """As (rows, depth), given the elements of the chunks at `chunk_addresses` in the same order."""
    lines = elements.reshape(shape.depth if shape.mn_major else shape.rows, -1)
    return lines[:, : shape.rows].T if shape.mn_major else lines


def _k_major_offsets(descriptor: MatrixDescriptor, shape: OperandShape) -> NDArray[np.int64]:
    row = np.arange(shape.rows, dtype=np.int64)[:, None]
    byte, row_bytes = (
        np.arange(0, shape.depth * shape.element_bytes, CHUNK_BYTES),
        descriptor.swizzle.row_bytes,
    )
    along_k = byte // row_bytes * descriptor.leading_offset + byte % row_bytes
    return row // 8 * descriptor.stride_offset + row % 8 * row_bytes + along_k


def _mn_major_offsets(descriptor: MatrixDescriptor, shape: OperandShape) -> NDArray[np.int64]:
    swizzle = descriptor.swizzle
    k = np.arange(shape.depth, dtype=np.int64)[:, None]
    byte = np.arange(0, shape.rows * shape.element_bytes, CHUNK_BYTES)
    mn_step, k_step = descriptor.leading_offset, descriptor.stride_offset
    if swizzle is Swizzle.NONE:
        mn_step, k_step = k_step, mn_step
    along_k = k // swizzle.rows * k_step + k % swizzle.rows * swizzle.row_bytes
    return along_k + byte // swizzle.row_bytes * mn_step + byte % swizzle.row_bytes
