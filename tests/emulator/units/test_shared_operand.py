"""What the detector is told of a matrix in shared memory."""

import numpy as np
import pytest

from shmoo.emulator.units.shared_operand import in_long_runs


@pytest.mark.parametrize("seed", range(30))
def test_long_runs_cover_the_chunks_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    length = rng.choice([1, 2, 3, 8])
    starts = rng.choice(40, rng.integers(1, 30), replace=seed % 3 == 0) * rng.integers(length, 2 * length + 1)
    chunks = rng.permutation(16 * (starts[:, None] + np.arange(length)))
    spread = in_long_runs(chunks)
    covered = spread.offsets[:, None] + np.arange(0, spread.width, 16)
    assert sorted(covered.ravel()) == sorted(chunks.ravel())
    assert seed % 3 == 0 or spread.width >= 16 * length
