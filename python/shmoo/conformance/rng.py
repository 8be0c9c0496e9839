"""Random numbers that never change: recordings must outlive any version of NumPy or Python."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")


class Rng:
    """SHAKE-128 in counter mode. Key one by seed and case name, so that cases stay independent."""

    def __init__(self, *key: int | str) -> None:
        self._key = repr(key).encode()
        self._draws = 0

    def raw(self, count: int) -> bytes:
        self._draws += 1
        return hashlib.shake_128(self._key + self._draws.to_bytes(8, "little")).digest(count)

    def integer(self, low: int, high: int) -> int:
        """One of low, ..., high - 1."""
        return low + int.from_bytes(self.raw(16), "little") % (high - low)

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options))]

    def chance(self, probability: float) -> bool:
        return self.integer(0, 1 << 32) < probability * (1 << 32)

    def bits(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """An array whose every bit is random."""
        return np.frombuffer(self.raw(count * np.dtype(dtype).itemsize), dtype).copy()

    def integers(self, low: int, high: int, count: int) -> NDArray[np.int64]:
        """An array of values from low, ..., high - 1."""
        offsets: NDArray[np.uint64] = self.bits(count, np.uint64) % np.uint64(high - low)
        return offsets.astype(np.int64) + low
