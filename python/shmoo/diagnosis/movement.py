"""Faults of indexing: everything shifted by one offset, or whole rows or columns out of order."""

from __future__ import annotations

import numpy as np

from shmoo.diagnosis.mismatch import Array, Diagnosis, Mismatch, Tolerance, as_matrix

_SHIFTS_VERIFIED = 8
_MAX_ROWS_SEARCHED = 4096
_PROJECTIONS = 8
_MOVES_SHOWN = 4


def shifted(mismatch: Mismatch) -> Diagnosis | None:
    rows, columns = as_matrix(mismatch.want).shape
    if found := _find_shift(mismatch, (1, rows * columns)):
        (_, offset), edge = found
        if offset % columns == 0:
            return _describe_shift((offset // columns, 0), edge)
        direction = "later" if offset > 0 else "earlier"
        evidence = (
            f"every value lies {_count(offset, 'element')} {direction} in memory than it should, {edge}"
        )
        return Diagnosis("shifted", evidence, {"elements": offset})
    found = _find_shift(mismatch, (rows, columns)) if rows > 1 else None
    return found and _describe_shift(*found)


def _describe_shift(shift: tuple[int, int], edge: str) -> Diagnosis:
    down, right = shift
    moves = [f"{_count(down, 'row')} {'down' if down > 0 else 'up'}"] * bool(down)
    moves += [f"{_count(right, 'column')} {'right' if right > 0 else 'left'}"] * bool(right)
    evidence = f"got is want moved {' and '.join(moves)}, {edge}"
    return Diagnosis("shifted", evidence, {"rows": down, "columns": right})


def _count(amount: int, noun: str) -> str:
    return f"{abs(amount)} {noun}{'' if abs(amount) == 1 else 's'}"


def _find_shift(mismatch: Mismatch, shape: tuple[int, int]) -> tuple[tuple[int, int], str] | None:
    got, want, is_wrong = (array.reshape(shape) for array in (mismatch.got, mismatch.want, mismatch.is_wrong))
    for down, right in _plausible_shifts(mismatch, got, want):
        explained = mismatch.tolerance.agree(got, np.roll(want, (down, right), axis=(0, 1)))
        if explained.all():
            return (down, right), "wrapping around"
        overlap = _overlap(down, shape[0]), _overlap(right, shape[1])
        # Anything may fill the vacated edge, so the shift must account for a fair share of the errors itself.
        if explained[overlap].all() and is_wrong[overlap].sum() >= max(3, mismatch.wrong.size // 3):
            return (down, right), "with other values at the vacated edge"
    return None


def _overlap(shift: int, length: int) -> slice:
    return slice(max(shift, 0), length + min(shift, 0))


def _plausible_shifts(mismatch: Mismatch, got: Array, want: Array) -> list[tuple[int, int]]:
    """The smallest shifts, of up to half the array, that a sample of elements does not refute."""
    rows, columns = want.shape
    downs, rights = (np.arange(-(length // 2), length // 2 + 1, dtype=np.int32) for length in want.shape)
    down, right = downs.repeat(rights.size), np.tile(rights, downs.size)
    centre = rows // 2 * columns + columns // 2
    for index in (centre, *mismatch.samples):
        row, column = divmod(int(index), columns)
        source_row, source_column = row - down, column - right
        inside = (source_row >= 0) & (source_row < rows) & (source_column >= 0) & (source_column < columns)
        possible = ~inside | mismatch.tolerance.agree(
            got[row, column], want[source_row % rows, source_column % columns]
        )
        down, right = down[possible], right[possible]
    smallest = np.argsort(np.abs(down) + np.abs(right), kind="stable")[:_SHIFTS_VERIFIED]
    return [(int(down[index]), int(right[index])) for index in smallest]


def permuted(mismatch: Mismatch) -> Diagnosis | None:
    got, want, is_wrong = (as_matrix(array) for array in (mismatch.got, mismatch.want, mismatch.is_wrong))
    for noun, (ours, theirs, differs) in (
        ("row", (got, want, is_wrong)),
        ("column", (got.T, want.T, is_wrong.T)),
    ):
        moved = np.flatnonzero(differs.any(axis=1))
        order = _match_rows(ours[moved], theirs[moved], mismatch.tolerance)
        if order is None:
            continue
        sources = np.arange(len(ours))
        sources[moved] = moved[order]
        examples = ", ".join(f"{index} holds {sources[index]}" for index in moved[:_MOVES_SHOWN])
        more = ", ..." if moved.size > _MOVES_SHOWN else ""
        evidence = f"{moved.size} of {len(ours)} {noun}s are intact but out of place: {noun} {examples}{more}"
        return Diagnosis(f"{noun}s-permuted", evidence, {"sources": sources.tolist()})
    return None


def _match_rows(got: Array, want: Array, tolerance: Tolerance) -> Array | None:
    """The order in which `want`'s rows give `got`'s, if there is one."""
    weights = np.random.default_rng(0).standard_normal((got.shape[1], _PROJECTIONS))
    ours, theirs = (np.nan_to_num(rows, nan=0.5, posinf=1.5, neginf=-2.5) @ weights for rows in (got, want))
    order = np.empty(len(got), np.int64)
    order[np.argsort(ours[:, 0])] = np.argsort(theirs[:, 0])
    if tolerance.agree(got, want[order]).all():
        return order
    if len(got) > _MAX_ROWS_SEARCHED:
        return None
    # Rounding can reorder rows whose keys are close, so look for each row's nearest neighbour.
    unused = np.arange(len(want))
    for index, key in enumerate(ours):
        nearest = np.abs(theirs[unused] - key).sum(axis=1).argmin()
        order[index], unused = unused[nearest], np.delete(unused, nearest)
        if not tolerance.agree(got[index], want[order[index]]).all():
            return None
    return order
