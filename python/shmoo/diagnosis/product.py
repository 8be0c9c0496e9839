"""Faults inside a matrix product: K-tiles counted wrongly, and operands read in the wrong layout."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from shmoo.diagnosis import layout
from shmoo.diagnosis.mismatch import Array, Diagnosis, Mismatch, ranges

_TILES = (256, 128, 64, 32, 16, 8, 4)
_MAX_K_SOLVED = 1024
_LIKELY_OPERAND_BYTES = 2
_MIN_SIDE = 8
_MAX_SIDE = 512
_STANDARD_ERRORS = 4


def _fits_product(mismatch: Mismatch, left: Array, right: Array, base: Array | None = None) -> bool:
    """Whether got is `base + left @ right`. One wrong row refutes most candidates cheaply."""
    row = mismatch.wrong[mismatch.wrong.size // 2] // mismatch.want.shape[1]
    base = np.zeros_like(mismatch.want) if base is None else base
    row_fits = mismatch.tolerance.agree(mismatch.got[row], base[row] + left[row] @ right).all()
    return bool(row_fits) and mismatch.fits(base + left @ right)


def k_tiles(mismatch: Mismatch) -> Diagnosis | None:
    if not mismatch.operands:
        return None
    a, b = mismatch.operands
    for extra in _miscounts(a, b, mismatch.got - mismatch.want):
        terms = np.flatnonzero(extra)
        # With every term miscounted alike, the result is only scaled.
        if np.ptp(extra) and _fits_product(mismatch, a[:, terms] * extra[terms], b[terms], mismatch.want):
            dropped, repeated = np.flatnonzero(extra < 0), np.flatnonzero(extra > 0)
            faults = [f"k = {ranges(repeated)} counted more than once"] if repeated.size else []
            faults += [f"k = {ranges(dropped)} left out"] if dropped.size else []
            kind = "k-tile-repeated" if repeated.size else "k-tile-dropped"
            details = {"dropped": dropped.tolist(), "repeated": repeated.tolist()}
            return Diagnosis(kind, f"got is a @ b with {' and '.join(faults)}, of K = {len(b)}", details)
    return None


def _miscounts(a: Array, b: Array, difference: Array) -> Iterator[Array]:
    """Guesses at how many extra times each term of the sum over K was added."""
    depth = len(b)
    if depth <= _MAX_K_SOLVED:
        gram, moments = (a.T @ a) * (b @ b.T), ((a.T @ difference) * b).sum(axis=1)
        if np.isfinite(gram).all() and np.isfinite(moments).all():
            solution = np.linalg.lstsq(gram.astype(np.float64), moments.astype(np.float64), rcond=None)[0]
            yield np.maximum(np.rint(solution), -1)
    # Uniform or one-hot operands leave that system undetermined, so also try each aligned tile.
    for tile in _TILES:
        for index, sign in itertools.product(range(-(-depth // tile)), (-1, 1)):
            yield sign * (np.arange(depth) // tile == index)


def misread_operand(mismatch: Mismatch) -> Diagnosis | None:
    if not mismatch.operands:
        return None
    a, b = mismatch.operands
    for name, operand in (("b", b), ("a", a)):
        for kind, description, misread in _misreadings(operand):
            if _fits_product(mismatch, *((misread, b) if name == "a" else (a, misread))):
                return Diagnosis(
                    kind, f"got is the product you get from {name} {description}", {"operand": name}
                )
    return None


def _misreadings(operand: Array) -> Iterator[tuple[str, str, Array]]:
    indices = np.arange(operand.size)
    for description, source_of in layout.major_mode_maps(*operand.shape):
        yield "wrong-major-mode", description, operand.ravel()[source_of(indices)].reshape(operand.shape)
    for order, stored in (("row", operand), ("column", operand.T)):
        flat = stored.ravel()
        for description, source_of in layout.swizzle_maps(stored.shape[1], _LIKELY_OPERAND_BYTES):
            sources = source_of(indices)
            if sources.max() < flat.size:
                misread = flat[sources].reshape(stored.shape)
                yield (
                    "swizzle-mismatch",
                    f"stored {order}-major, with {description}",
                    misread if stored is operand else misread.T,
                )


def k_tile_by_statistics(mismatch: Mismatch) -> Diagnosis | None:
    """Without the operands, a K-tile shows as an error that is itself an independent part of `want`.

    Regressing `want` on the error then gives a slope of -1 (dropped) or +1 (repeated); noise gives 0, and
    values that are merely misplaced give -1/2.
    """
    if mismatch.want.ndim != 2 or min(mismatch.want.shape) < _MIN_SIDE:
        return None
    if mismatch.wrong.size < mismatch.want.size * 2 // 3:  # a K-tile touches nearly every element
        return None
    corner = np.s_[:_MAX_SIDE, :_MAX_SIDE]
    want, error = _centred(mismatch.want[corner]), _centred(mismatch.got[corner] - mismatch.want[corner])
    energy, share = (error**2).sum(), (error**2).sum() / (want**2).sum()
    if not 0 < share < 0.7:
        return None
    slope = (want * error).sum() / energy
    uncertainty = np.sqrt(((want - slope * error) ** 2).mean() / energy)
    if not abs(abs(slope) - 1) < _STANDARD_ERRORS * uncertainty < 0.7:
        return None
    kind, verb = ("k-tile-dropped", "lacks") if slope < 0 else ("k-tile-repeated", "has twice")
    evidence = (
        f"got {verb} an independent part of want, about 1/{round(1 / share)} of its variance "
        f"(slope {slope:+.2f} +/- {uncertainty:.2f}); "
        "this is statistical, so pass a= and b= to prove it and name the tile"
    )
    return Diagnosis(kind, evidence, {"share": float(share)})


def _centred(matrix: Array) -> Array:
    """Removing row and column means from a product is the same as removing the operands' means."""
    centred: Array = matrix - matrix.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    return centred
