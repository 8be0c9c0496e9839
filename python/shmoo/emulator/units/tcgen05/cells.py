"""Sets of tensor-memory cells as integers, so that overlap is one `&`: bit 128 * column + lane."""

from __future__ import annotations

from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator.units.tcgen05.layouts import COLUMNS, LANES, WARP_LANES, Indices

Cells: TypeAlias = int


def of_flags(flags: NDArray[np.bool_]) -> Cells:
    """The cells that are set in a [lane, column] array."""
    return int.from_bytes(np.packbits(flags.T, bitorder="little").tobytes(), "little")


def as_flags(cells: Cells) -> NDArray[np.bool_]:
    packed = np.frombuffer(cells.to_bytes(LANES * COLUMNS // 8, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(np.bool_).reshape(COLUMNS, LANES).T


def at(lanes: Indices, columns: Indices) -> Cells:
    """The cells at these coordinates, which broadcast against each other."""
    flags = np.zeros((LANES, int(columns.max()) + 1), np.bool_)
    flags[lanes, columns] = True
    return of_flags(flags)


# A set of a whole accumulator takes 4 KiB, and the MMAs of a loop all name the very same one.


def common(first: Cells, second: Cells) -> Cells:
    return first if first is second else first & second


def either(first: Cells, second: Cells) -> Cells:
    return second if first is second or not first else first | second


def without(cells: Cells, others: Cells) -> Cells:
    return 0 if cells is others else cells ^ (cells & others)


def in_columns(chosen: NDArray[np.bool_], first_lane: int) -> Cells:
    """Those of one warp's lanes."""
    words = np.zeros((COLUMNS, LANES // WARP_LANES), np.uint32)
    words[chosen, first_lane // WARP_LANES] = (1 << WARP_LANES) - 1
    return int.from_bytes(words.tobytes(), "little")


def moved(cells: Cells, lanes: int, columns: int) -> Cells:
    return cells << LANES * columns + lanes


def rectangle(lanes: Indices, first_column: int, width: int) -> Cells:
    return _rectangle(lanes.tobytes(), first_column, width)


@lru_cache(maxsize=256)
def _rectangle(lanes: bytes, first_column: int, width: int) -> Cells:
    return moved(at(np.frombuffer(lanes, np.intp)[:, None], np.arange(width)), 0, first_column)


def whole_columns(first: int, count: int) -> Cells:
    return moved((1 << LANES * count) - 1, 0, first)


def extent(cells: Cells) -> tuple[list[int], list[int]]:
    """The lanes and the columns in which there are any."""
    flags = as_flags(cells)
    return np.flatnonzero(flags.any(axis=1)).tolist(), np.flatnonzero(flags.any(axis=0)).tolist()
