"""The inputs and the reference. Every sum is exact in f32, so comparison is too.

The CUDA C++ twin makes the same inputs, because it also runs alone.
"""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

QUERIES = KEYS = 128

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Problem:
    """Q is (queries, head dim); K and V are (keys, head dim)."""

    q: Matrix
    k: Matrix
    v: Matrix

    @classmethod
    def of(cls, head_dim: int, pattern: str) -> "Problem":
        return cls(_noise(1, head_dim, 7), _noise(2, head_dim, 7), _pattern(pattern, head_dim))

    @property
    def p(self) -> Matrix:
        return np.asarray((self.q @ self.k.T).astype(ml_dtypes.bfloat16), np.float32)

    @property
    def o(self) -> Matrix:
        return self.p @ self.v


def _noise(seed: int, head_dim: int, limit: int) -> Matrix:
    """Integers from -limit to limit, hashed from each element's position."""
    state = np.arange(KEYS * head_dim, dtype=np.uint32) + np.uint32(seed << 24)
    for _ in range(2):
        state *= np.uint32(0x9E3779B1)
        state ^= state >> np.uint32(15)
    return (state % np.uint32(2 * limit + 1)).astype(np.float32).reshape(KEYS, head_dim) - np.float32(limit)


def _pattern(name: str, head_dim: int) -> Matrix:
    key, column = np.indices((KEYS, head_dim))
    patterns = {
        "ones": np.ones_like(key),
        "one-hot": (key == 0) & (column == 0),
        "off-diagonal": (key == 1) & (column == 2),
        "identity": key == column,
        "position": (17 * key + column) % 257 - 128,
        "random": _noise(3, head_dim, 64) / 16,
    }
    return np.asarray(patterns[name], np.float32)
