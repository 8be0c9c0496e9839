"""Which bytes of a tensor a tiled copy moves, and where in shared memory each of them lies.

Every legal address, stride and inner coordinate is a multiple of 16 bytes, so a box is a list of
whole 16-byte chunks, and that is also the unit in which the hardware clips a store. A chunk of a
padded 4- or 6-bit type is only 8 or 12 bytes in the tensor.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from operator import ge, mul
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator._core import Spread
from shmoo.emulator.machine.events import TileLayout
from shmoo.emulator.units.tma.tensor_map import DataType, TensorMap

CHUNK = 16
_LONGEST_DIMENSION = 1 << 31
FAR = 1 << 62  # a wild coordinate must not overflow 64 bits
_NAN_FILL = np.frombuffer(b"\xf7\x7f" * (CHUNK // 2), np.uint8)  # a NaN in every float type
_BYTE_IN_CHUNK = np.arange(CHUNK)

Chunks = NDArray[np.uint8]
Integers = NDArray[np.int64]


class Placement(NamedTuple):
    """Where a box lies in shared memory, from its address."""

    spread: Spread  # from its lowest byte
    span: range  # from the lowest byte to the highest


class Box:
    """What all the boxes of one tensor map have in common. Chunks are in the order of the box's elements."""

    def __init__(self, tensor_map: TensorMap) -> None:
        self.map = tensor_map
        rank, width = tensor_map.rank, tensor_map.box[0]
        # From one inner coordinate to the next: an interleaved layout counts slices, not elements.
        self.step_bits = 8 * CHUNK * tensor_map.interleave or tensor_map.data_type.bits_in_tensor
        is_padded = tensor_map.data_type.is_padded
        self.chunk_bytes = CHUNK * self.step_bits // 8 if is_padded else CHUNK  # in the tensor
        self.inner_multiple = width if is_padded else max(8 * CHUNK // self.step_bits, 1)
        self.row_bytes = self._bytes(tensor_map.dims[0])  # of the tensor
        self.rounds = tensor_map.data_type in (DataType.TFLOAT32, DataType.TFLOAT32_FTZ)
        self._fill = _NAN_FILL if tensor_map.nan_fill else np.uint8(0)
        self.period = self.alignment = tensor_map.swizzle.period
        self.overlong_axes = [axis for axis in range(rank) if tensor_map.dims[axis] > _LONGEST_DIMENSION]
        self._strides = (1, *tensor_map.strides)
        # For each, the last coordinate at which the box is inside, and the stride in bits.
        self._axes = [
            (
                axis,
                tensor_map.dims[axis] - tensor_map.box[axis],
                8 * self._strides[axis] if axis else self.step_bits,
            )
            for axis in range(rank)
        ]
        self._outer = [self._outer_indices(axis) for axis in range(1, rank)]
        # A run is as much of a row as is contiguous in the tensor. Only slices heed the inner element stride.
        self.run_bytes = self._bytes(1 if tensor_map.interleave else CHUNK if is_padded else width)
        pitch = self.run_bytes * (tensor_map.element_strides[0] if tensor_map.interleave else 1)
        self._runs = range(0, self._bytes(width), pitch)
        self._row_chunks = len(self._runs) * self.run_bytes // self.chunk_bytes
        self.count = self._row_chunks * math.prod(map(len, self._outer))
        self.layout = TileLayout(
            (tensor_map.swizzle.span, tensor_map.swizzle.atom),
            self._row_chunks * CHUNK,
            tensor_map.data_type.ptx_name,
        )
        last_run = [indices[-1] for indices in (self._runs, *self._outer)]
        self.reach = sum(map(mul, last_run, self._strides)) + self.run_bytes  # in the tensor, from its start
        self._placements: dict[int, Placement] = {}

    def _bytes(self, inner: int) -> int:
        return inner * self.step_bits // 8

    def _outer_indices(self, axis: int) -> range:
        # An interleaved copy takes one slice of channels, whatever the box says.
        one_slice = self.map.interleave and axis == self.map.rank - 2
        return range(0, 1 if one_slice else self.map.box[axis], self.map.element_strides[axis])

    @cached_property
    def run_offsets(self) -> Integers:
        """In the tensor, from the box's start."""
        offsets = np.zeros(1, np.int64)
        for indices, stride in zip((self._runs, *self._outer), self._strides, strict=False):
            offsets = np.add.outer(np.array(indices) * stride, offsets).ravel()
        return offsets

    @cached_property
    def in_tensor(self) -> Spread:
        return Spread(self.run_offsets, self.run_bytes)

    @cached_property
    def _chunk_offsets(self) -> Integers:
        return np.add.outer(self.run_offsets, np.arange(0, self.run_bytes, CHUNK)).ravel()

    @property
    def _row(self) -> Integers:
        return self._chunk_offsets[: self._row_chunks]

    def placement(self, address: int) -> Placement:
        """The swizzle follows the absolute address."""
        phase = address % self.period
        if phase not in self._placements:
            row = CHUNK * np.arange(self._row.size)
            # A row narrower than its swizzle is padded to that width.
            pitch = max(row.size * CHUNK, 0 if self.map.interleave else self.map.swizzle.span)
            plain = np.add.outer(pitch * np.arange(self.count // row.size), row).ravel()
            offsets = self.map.swizzle.apply(plain + phase) - phase
            span = range(int(offsets.min()), int(offsets.max()) + CHUNK)
            if len(span) == self.count * CHUNK:
                spread = Spread([0], len(span), np.argsort(offsets))
            else:
                spread = Spread(offsets - span.start, CHUNK)
            self._placements[phase] = Placement(spread, span)
        return self._placements[phase]

    def start(self, coordinates: Sequence[int]) -> int:
        """The global address of these coordinates, innermost first."""
        outer: int = sum(map(mul, coordinates[1:], self.map.strides))
        return self.map.address + self._bytes(coordinates[0]) + outer

    def start_if_interior(self, coordinates: Sequence[int]) -> int | None:
        """The same, if all of the box lies inside the tensor."""
        bits = 0
        for axis, last, stride in self._axes:
            at = coordinates[axis]
            if at < 0 or at > last:
                return None
            bits += at * stride
        return self.map.address + bits // 8

    def is_outside(self, coordinates: Sequence[int]) -> bool:
        """Past the tensor's end, as the loads are that a pipeline issues after its last tile."""
        return any(map(ge, coordinates, self.map.dims))

    def addresses(self, coordinates: Sequence[int]) -> Integers:
        """Of each chunk; meaningless where nothing is inside."""
        return self._chunk_offsets + max(-FAR, min(self.start(coordinates), FAR))

    def inside(self, coordinates: Sequence[int]) -> Integers:
        """How many of each chunk's bytes belong to the tensor, counted from the first."""
        inside = self._inside_row(coordinates[0])
        for outer, at, dim in zip(self._outer, coordinates[1:], self.map.dims[1:], strict=False):
            indices = np.arange(at, at + outer.stop, outer.step)
            inside = np.multiply.outer((indices >= 0) & (indices < dim), inside).ravel()
        return inside

    def _inside_row(self, inner: int) -> Integers:
        columns = self._bytes(inner) + self._row
        left = np.maximum(self.row_bytes - columns, 0)
        inside: Integers = np.minimum(left, self.chunk_bytes) * (columns >= 0)
        return inside

    def as_loaded(self, inside: Integers | None, chunks: Chunks) -> Chunks:
        """What a load makes of the tensor's chunks: tf32 is rounded, and what lies outside is filled."""
        if self.rounds:
            chunks = _round_to_tf32(chunks.view(np.uint32)).view(np.uint8)
        if inside is None:
            return chunks
        return np.where(inside[:, None] > _BYTE_IN_CHUNK, chunks, self._fill)

    def as_filled(self, chunks: Chunks) -> Chunks:
        """What a load gives that has nothing inside."""
        chunks[:] = self._fill
        return chunks


def pack_six_bits(chunks: Chunks) -> Chunks:
    """A store takes a 6-bit element from the low bits of each byte, and lays them end to end."""
    bits = np.unpackbits(chunks[..., None], axis=-1, count=6, bitorder="little")
    packed = np.packbits(bits.reshape(len(chunks), -1), axis=-1, bitorder="little")
    chunks[:, : packed.shape[1]] = packed
    return chunks


def _round_to_tf32(bits: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """To nearest, ties to even."""
    rounded = (bits + np.uint32(0xFFF) + (bits >> np.uint32(13) & np.uint32(1))) & np.uint32(0xFFFF_E000)
    return np.where(np.isnan(bits.view(np.float32)), np.uint32(0x7FFF_E000), rounded)
