"""Boxes whose rows lie apart in the tensor: the four of gather4 and scatter4, and the pixels of im2col."""

from __future__ import annotations

from collections.abc import Sequence
from operator import lshift

import numpy as np

from shmoo.emulator.units.tma.box import FAR, Box, Integers
from shmoo.emulator.units.tma.tensor_map import MAX_RANK, TensorMap

GATHERED_ROWS = 4


class _Rows(Box):
    """In shared memory it is a tiled box of so many rows."""

    def __init__(self, tensor_map: TensorMap, rows: int) -> None:
        self._row_count = rows
        super().__init__(tensor_map)

    def _outer_indices(self, axis: int) -> range:
        return range(self._row_count if axis == 1 else 1)

    def _positions(self, coordinates: Sequence[int]) -> Integers:
        """The outer coordinates of each row."""
        raise NotImplementedError

    def start_if_interior(self, coordinates: Sequence[int]) -> int | None:
        return None

    def is_outside(self, coordinates: Sequence[int]) -> bool:
        return False

    def addresses(self, coordinates: Sequence[int]) -> Integers:
        # Floats are exact for every real address, and a wild row does not wrap round to one.
        starts = self._positions(coordinates) @ np.array(self.map.strides[: self.map.rank - 1], np.float64)
        first_row = self.map.address + self._bytes(coordinates[0]) + self._row
        return np.add.outer(starts.clip(-FAR, FAR).astype(np.int64), first_row).ravel()

    def inside(self, coordinates: Sequence[int]) -> Integers:
        positions = self._positions(coordinates)
        exists = ((positions >= 0) & (positions < self.map.dims[1 : self.map.rank])).all(axis=1)
        return np.multiply.outer(exists, self._inside_row(coordinates[0])).ravel()


class FourRows(_Rows):
    """Its coordinates are a column and four rows."""

    def __init__(self, tensor_map: TensorMap) -> None:
        super().__init__(tensor_map, GATHERED_ROWS)
        self.alignment = GATHERED_ROWS * tensor_map.swizzle.span  # two such copies fill the swizzle's period

    def _positions(self, coordinates: Sequence[int]) -> Integers:
        return np.array(coordinates[1:])[:, None]


class Pixels(_Rows):
    """Its coordinates are the tensor's, from C to N, and then for a load the offsets within the filter."""

    def __init__(self, tensor_map: TensorMap) -> None:
        super().__init__(tensor_map, tensor_map.box[1])
        self.bounds, self.offset_limit = tensor_map.filter_bounds, 1 << tensor_map.corner_bits

    def _positions(self, coordinates: Sequence[int]) -> Integers:
        """An odometer: an axis that runs out starts again at its lower corner, and steps the next."""
        rank, strides = self.map.rank, self.map.element_strides
        positions = np.empty((self._row_count, rank - 1), np.int64)
        steps = np.arange(self._row_count)
        for axis, bounds in enumerate(self.bounds, 1):
            start, stride = coordinates[axis], strides[axis]
            since_first_lap = steps - len(range(start, bounds.stop, stride))
            laps, place = np.divmod(since_first_lap, len(bounds[::stride]))
            positions[:, axis - 1] = np.where(laps < 0, start + stride * steps, bounds.start + stride * place)
            steps = np.maximum(laps + 1, 0)
        positions[:, -1] = coordinates[rank - 1] + strides[rank - 1] * steps
        if offsets := coordinates[rank:]:
            positions[:, :-1] += offsets if max(offsets) < self.offset_limit else self._overflowed(offsets)
        return positions

    def _overflowed(self, offsets: Sequence[int]) -> list[int]:
        """Whole bytes are cut; the 5-bit fields of a volume run into each other."""
        shifts = [self.map.corner_bits * axis for axis in range(len(offsets))]
        if self.map.rank == MAX_RANK:
            packed = sum(map(lshift, offsets, shifts))
            offsets = [packed >> shift for shift in shifts]
        return [offset % self.offset_limit for offset in offsets]
