"""Which bytes of a tensor a tiled copy moves, and where in shared memory each of them lies.

Every legal address, stride and inner coordinate is a multiple of 16 bytes, so a box is a list of
whole 16-byte chunks, and that is also the unit in which the hardware clips a store.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator.tma.tensor_map import DataType, TensorMap

CHUNK = 16
_FAR = 1 << 62  # a wild coordinate must not overflow 64 bits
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


@lru_cache(maxsize=64)
def _offsets(tensor_map: TensorMap) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each chunk's distance from the box's start: in shared memory before the swizzle, and in the tensor."""
    row = _row(tensor_map)
    in_tensor = row
    for axis in range(1, tensor_map.rank):
        indices = np.array(_outer_indices(tensor_map, axis))
        in_tensor = np.add.outer(indices * tensor_map.strides[axis - 1], in_tensor).ravel()
    # A row narrower than its swizzle is padded to that width.
    pitch = max(row.size * CHUNK, 0 if tensor_map.interleave else tensor_map.swizzle.span)
    in_shared = np.add.outer(pitch * np.arange(in_tensor.size // row.size), CHUNK * np.arange(row.size))
    return in_shared.ravel(), in_tensor


def _bytes_inside(tensor_map: TensorMap, coordinates: Sequence[int]) -> NDArray[np.int64]:
    step = inner_step(tensor_map)
    columns = coordinates[0] * step + _row(tensor_map)
    inside: NDArray[np.int64] = np.clip(tensor_map.dims[0] * step - columns, 0, CHUNK) * (columns >= 0)
    for axis in range(1, tensor_map.rank):
        indices = coordinates[axis] + np.array(_outer_indices(tensor_map, axis))
        inside = np.multiply.outer((indices >= 0) & (indices < tensor_map.dims[axis]), inside).ravel()
    return inside


def locate(tensor_map: TensorMap, coordinates: Sequence[int], shared_address: int) -> Box:
    """The box that starts at these coordinates, innermost first, and at this shared address."""
    in_shared, in_tensor = _offsets(tensor_map)
    strides = (inner_step(tensor_map), *tensor_map.strides)
    start = tensor_map.address + sum(at * stride for at, stride in zip(coordinates, strides, strict=False))
    sides = zip(coordinates, tensor_map.box, tensor_map.dims, strict=False)
    is_interior = all(0 <= at <= dim - side for at, side, dim in sides)
    return Box(
        shared=tensor_map.swizzle.apply(in_shared + shared_address),
        tensor=in_tensor + max(-_FAR, min(start, _FAR)),
        inside=np.full(in_tensor.size, CHUNK) if is_interior else _bytes_inside(tensor_map, coordinates),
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
