"""The wgmmas that one wait completes take effect in order, however their accumulators overlap."""

import pytest

from support import golden, wgmma


@pytest.mark.parametrize(
    ("steps", "total"),
    [
        ("mma mma_other mma", 32),
        ("mma mma_fresh mma", 32),
        ("mma mma fence mma_wide fence mma", 32),
        ("mma_wide fence mma mma fence mma_wide", 16),
    ],
)
def test_an_accumulator_has_every_sum_since_it_last_started_afresh(steps, total):
    _, out = wgmma.run(f"{wgmma.READY} fence {steps} commit wait store")
    golden.pending.clear()
    assert set(out) == {total}
