"""Faults of layout: the right values, stored one way and read another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from shmoo.diagnosis.mismatch import Array, Diagnosis, IndexMap, Mismatch

_MAX_RANK_PERMUTED = 5
_TILES = (8, 16, 32, 64, 128)
_CHUNK_BYTES = 16
_LINE_BYTES = 128
# A swizzle XORs some bits of the 128-byte line's number into the chunk's. Mixing two leaves their difference.
_SWIZZLES = {
    7: "a 128-byte swizzle on one side only",
    3: "a 64-byte swizzle on one side only",
    1: "a 32-byte swizzle on one side only",
    4: "a 128-byte swizzle on one side and a 64-byte one on the other",
    6: "a 128-byte swizzle on one side and a 32-byte one on the other",
    2: "a 64-byte swizzle on one side and a 32-byte one on the other",
}


def transposed(mismatch: Mismatch) -> Diagnosis | None:
    rank = mismatch.want.ndim
    last_two = (*range(rank - 2), rank - 1, rank - 2)
    others = list(itertools.permutations(range(rank)))[1:] if rank <= _MAX_RANK_PERMUTED else []
    for axes in dict.fromkeys([last_two, *others]) if rank > 1 else ():
        if mismatch.fits(mismatch.want.transpose(axes)):
            evidence = "got[i, j] is want[j, i]" if rank == 2 else f"got is want.transpose{axes}"
            return Diagnosis("transposed", f"{evidence} everywhere", {"axes": axes})
    return None


def wrong_major_mode(mismatch: Mismatch) -> Diagnosis | None:
    if mismatch.want.ndim < 2:
        return None
    for description, source_of in major_mode_maps(*mismatch.want.shape[-2:]):
        if mismatch.fits_map(source_of):
            return Diagnosis("wrong-major-mode", f"got is want {description}")
    return None


def major_mode_maps(rows: int, columns: int) -> Iterator[tuple[str, IndexMap]]:
    yield "stored column-major but read row-major", partial(_reflow, columns, rows)
    yield "stored row-major but read column-major", partial(_reflow, rows, columns)
    for tile in _TILES:
        if rows % tile == 0 and columns % tile == 0:
            yield (
                f"with each {tile} x {tile} tile transposed in place",
                partial(_transpose_tiles, tile, columns),
            )


def _reflow(length: int, count: int, indices: Array) -> Array:
    """Reads each matrix as `count` lines of `length` elements, across the lines."""
    within = indices % (length * count)
    sources: Array = indices - within + within % count * length + within // count
    return sources


def _transpose_tiles(tile: int, columns: int, indices: Array) -> Array:
    row, column = np.divmod(indices, columns)
    sources: Array = indices + (column % tile - row % tile) * (columns - 1)
    return sources


def swizzled(mismatch: Mismatch) -> Diagnosis | None:
    for description, source_of in swizzle_maps(mismatch.want.shape[-1], mismatch.element_size):
        if mismatch.fits_map(source_of):
            return Diagnosis("swizzle-mismatch", f"got is want with {description}")
    return None


def swizzle_maps(columns: int, likely_size: int) -> Iterator[tuple[str, IndexMap]]:
    """The data may have been narrower when it was swizzled, so every element size is tried."""
    sizes = sorted((2, 4, 1, 8), key=lambda size: size != likely_size)
    for (bits, name), size in itertools.product(_SWIZZLES.items(), sizes):
        description = f"its 16-byte chunks exchanged as by {name} ({size}-byte elements)"
        yield description, partial(_swizzle_lines, _LINE_BYTES // size, _CHUNK_BYTES // size, bits)
    # A wide matrix is swizzled box by box, so that the pattern follows its rows and not its addresses.
    for chunk, period, repeat in itertools.product((8, 4, 16, 2, 1), (8, 4, 2, 16, 32), (1, 2, 4)):
        if columns % (chunk * period) == 0:
            row = "row" if repeat == 1 else f"row / {repeat}"
            description = f"the number of each {chunk}-element chunk XORed with {row} mod {period}"
            yield description, partial(_swizzle_lines, columns * repeat, chunk, period - 1)


def _swizzle_lines(line: int, chunk: int, bits: int, indices: Array) -> Array:
    sources: Array = indices ^ (indices // line & bits) * chunk
    return sources
