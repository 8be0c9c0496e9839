"""Which lane and register holds each element of a matrix, for `mma`, `wmma` and `wgmma`.

Every layout is built of 8-row tiles in which lane 4r + q holds the q-th quarter of row r.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator.lanes import WARP_SIZE
from shmoo.emulator.tensor_core import ELEMENT_BYTES, Bits, unsigned

_TILE_ROWS, _LANES_PER_ROW = 8, 4


class Fragment:
    """Converts between a matrix of element bits and registers, shaped (register, lane).

    `positions[register, lane, i]` is the row-major index of a register's i-th element. A matrix element may
    appear more than once.
    """

    def __init__(self, positions: NDArray[Any], columns: int, element: str) -> None:
        self.positions = np.ascontiguousarray(positions)
        self.columns = columns
        self.element = element
        self._sources = np.unique(positions, return_index=True)[1].reshape(-1, columns)
        self._element_dtype = unsigned(element)
        self._register_dtype = np.dtype(f"u{register_bytes(element)}")

    def matrix(self, registers: Bits) -> Bits:
        return registers.view(self._element_dtype).take(self._sources)

    def registers(self, matrix: Bits) -> Bits:
        return matrix.take(self.positions).view(self._register_dtype).reshape(-1, WARP_SIZE)

    def stacked(self, count: int) -> Fragment:
        """The layout of `count` such matrices one below the other, their registers one after the other."""
        size = self._sources.size
        positions = np.concatenate([self.positions + index * size for index in range(count)])
        return Fragment(positions, self.columns, self.element)


def register_bytes(element: str) -> int:
    return max(ELEMENT_BYTES[element], 4)


@cache
def factor(rows: int, depth: int, element: str) -> Fragment:
    """A as (M, K), or B as (N, K): a register holds neighbours along K."""
    return _tiled(rows, depth, element, register_bytes(element) // ELEMENT_BYTES[element])


@cache
def accumulator(rows: int, columns: int, element: str) -> Fragment:
    """C or D: a lane holds pairs of columns, in one register or two."""
    return _tiled(rows, columns, element, 2)


def _tiled(rows: int, columns: int, element: str, neighbours: int) -> Fragment:
    """Tiles follow each other down the matrix, then across."""
    per_register = register_bytes(element) // ELEMENT_BYTES[element]
    indices = np.arange(rows * columns).reshape(
        rows // _TILE_ROWS, _TILE_ROWS, -1, _LANES_PER_ROW, neighbours // per_register, per_register
    )
    return Fragment(
        indices.transpose(2, 0, 4, 1, 3, 5).reshape(-1, WARP_SIZE, per_register), columns, element
    )
