"""What the Tenstorrent tests share."""

import importlib.util

import numpy as np
import pytest

from shmoo.tenstorrent.boards import BLACKHOLE, WORMHOLE
from shmoo.tenstorrent.plan import Geometry

GEOMETRIES = {
    "n150": Geometry(WORMHOLE, 12, 8, 8, free_l1_bytes=1_393_312, dram_bank_bytes=1 << 30),
    "p100": Geometry(BLACKHOLE, 7, 11, 10, free_l1_bytes=1_461_120, dram_bank_bytes=4 << 30),
    "p150": Geometry(BLACKHOLE, 8, 11, 10, free_l1_bytes=1_461_120, dram_bank_bytes=4 << 30),
}

needs_ttnn = pytest.mark.skipif(
    importlib.util.find_spec("ttnn") is None, reason="needs ttnn: run `nox -s tenstorrent-tests`"
)


def portable_operands(shape):
    """x and w from NumPy's legacy generator, whose stream is the same in every release."""
    random = np.random.RandomState(0)
    x, w = random.standard_normal((shape.m, shape.k)), random.standard_normal((shape.k, shape.n))
    return x.astype(np.float32), (w / shape.k**0.5).astype(np.float32)
