"""What to expect of a plan without running it: its error, and a lower bound on its time."""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np

from shmoo.tenstorrent import arithmetic
from shmoo.tenstorrent.accuracy import Accuracy
from shmoo.tenstorrent.plan import FIDELITY_PHASES, TILE, Plan

_CYCLES_PER_TILE_PHASE = 16


@cache
def predicted_accuracy(k: int, weights: str, fidelity: str, in0_block_w: int) -> Accuracy:
    """The model's accuracy on one output tile. Outputs are alike, so M, N and the cores play no part."""
    sums, reference = _sample(k, weights, fidelity)
    return Accuracy.of(arithmetic.accumulate(sums, in0_block_w), reference)


@lru_cache(maxsize=len(FIDELITY_PHASES))
def _sample(k: int, weights: str, fidelity: str) -> tuple[arithmetic.LaneSums, arithmetic.Floats]:
    """Operands drawn as the probe draws them: x = randn, w = randn / sqrt(K)."""
    random = np.random.default_rng(0)
    x = random.standard_normal((TILE, k), np.float32)
    w = random.standard_normal((k, TILE), np.float32) / np.float32(k**0.5)
    stored = arithmetic.to_bf16(x), arithmetic.as_stored(w, weights)
    return arithmetic.multiply(*stored, FIDELITY_PHASES[fidelity]), x @ w


def dram_time_us(plan: Plan) -> float:
    """Reading the weights, once for each call, at DRAM's peak rate."""
    return 1e6 * plan.calls * plan.weight_bytes / plan.geometry.dram_bytes_per_s


def compute_time_us(plan: Plan) -> float:
    """The busiest core's tile products, back to back."""
    tiles = plan.calls * plan.per_core_m * plan.config.shape.k_tiles * plan.computed_n_tiles
    cycles = tiles * FIDELITY_PHASES[plan.config.fidelity] * _CYCLES_PER_TILE_PHASE
    return 1e6 * cycles / plan.geometry.chip.clock_hz
