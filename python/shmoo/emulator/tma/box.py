"""Which bytes of a tensor a tiled copy moves, and where in shared memory each of them lies.

Every legal address, stride and inner coordinate is a multiple of 16 bytes, so a box is a list of
whole 16-byte chunks, and that is also the unit in which the hardware clips a store.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator.tma.tensor_map import DataType, TensorMap

CHUNK = 16
_NAN_FILL = np.frombuffer(
    (0x7FF7).to_bytes(2, "little") * (CHUNK // 2), np.uint8
)  # a NaN in every float type
_BYTE_IN_CHUNK = np.arange(CHUNK)

Chunks = NDArray[np.uint8]


@dataclass(frozen=True)
class Box:
    """One entry a chunk, in the order of the box's elements."""

    shared: NDArray[np.int64]  # its address, swizzled
    tensor: NDArray[np.int64]  # its global address; meaningless where nothing is inside
    inside: NDArray[np.int64]  # how many of its bytes belong to the tensor, counted from the first

    @property
    def size(self) -> int:
        """The bytes that a load reports to its mbarrier. Those filled in count too."""
        return self.shared.size * CHUNK


def inner_step(tensor_map: TensorMap) -> int:
    """Bytes from one inner coordinate to the next: an interleaved layout counts slices, not elements."""
    return CHUNK * tensor_map.interleave or tensor_map.data_type.size


def _outer_indices(tensor_map: TensorMap, axis: int) -> range:
    # An interleaved copy takes one slice of channels, whatever the box says.
    one_slice = tensor_map.interleave and axis == tensor_map.rank - 2
    return range(0, 1 if one_slice else tensor_map.box[axis], tensor_map.element_strides[axis])


def _row(tensor_map: TensorMap) -> NDArray[np.int64]:
    """The byte offset of each chunk of one row from the row's start in the tensor."""
    step = inner_step(tensor_map)
    if not tensor_map.interleave:  # the inner element stride is ignored
        return np.arange(0, tensor_map.box[0] * step, CHUNK)
    slices = np.arange(0, tensor_map.box[0], tensor_map.element_strides[0])
    return np.add.outer(slices * step, np.arange(0, step, CHUNK)).ravel()


def row_pitch(tensor_map: TensorMap) -> int:
    """Bytes from row to row in shared memory. A row narrower than its swizzle is padded to that width."""
    row_bytes = _row(tensor_map).size * CHUNK
    return row_bytes if tensor_map.interleave else max(row_bytes, tensor_map.swizzle.span)


def row_count(tensor_map: TensorMap) -> int:
    return math.prod(len(_outer_indices(tensor_map, axis)) for axis in range(1, tensor_map.rank))


def locate(tensor_map: TensorMap, coordinates: Sequence[int], shared_address: int) -> Box:
    """The box that starts at these coordinates, innermost first, and at this shared address."""
    row_starts = np.array([tensor_map.address])
    row_is_inside = np.array([True])
    for axis in range(1, tensor_map.rank):
        indices = coordinates[axis] + np.array(_outer_indices(tensor_map, axis))
        is_inside = (indices >= 0) & (indices < tensor_map.dims[axis])
        row_starts = np.add.outer(indices * tensor_map.strides[axis - 1], row_starts).ravel()
        row_is_inside = np.logical_and.outer(is_inside, row_is_inside).ravel()

    step = inner_step(tensor_map)
    columns = coordinates[0] * step + _row(tensor_map)
    inside = np.clip(tensor_map.dims[0] * step - columns, 0, CHUNK) * (columns >= 0)
    shared_rows = shared_address + row_pitch(tensor_map) * np.arange(row_starts.size)
    return Box(
        shared=tensor_map.swizzle.apply(np.add.outer(shared_rows, CHUNK * np.arange(columns.size)).ravel()),
        tensor=np.add.outer(row_starts, columns).ravel(),
        inside=np.multiply.outer(row_is_inside, inside).ravel(),
    )


def as_loaded(tensor_map: TensorMap, chunks: Chunks, inside: NDArray[np.int64]) -> Chunks:
    """What a load makes of the tensor's chunks: tf32 is rounded, and what lies outside is filled."""
    if tensor_map.data_type in (DataType.TFLOAT32, DataType.TFLOAT32_FTZ):
        chunks = _round_to_tf32(chunks.view(np.uint32)).view(np.uint8)
    if inside.min() == CHUNK:
        return chunks
    fill = _NAN_FILL if tensor_map.nan_fill else np.uint8(0)
    return np.where(inside[:, None] > _BYTE_IN_CHUNK, chunks, fill)


def _round_to_tf32(bits: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """To nearest, ties to even."""
    rounded = (bits + np.uint32(0xFFF) + (bits >> np.uint32(13) & np.uint32(1))) & np.uint32(0xFFFF_E000)
    return np.where(np.isnan(bits.view(np.float32)), np.uint32(0x7FFF_E000), rounded)
