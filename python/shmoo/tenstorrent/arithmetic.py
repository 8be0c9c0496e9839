"""A NumPy model of a Tensix core's matmul with a 16-bit accumulator.

Error enters in three places:

- Block floats: 16 weights share one exponent, so the small ones lose bits.
- Fidelity phases: the multiplier takes 5 bits of a weight and 7 of an activation at a time. A lower
  fidelity leaves out the phases that multiply the remaining bits, which shrinks the result.
- Accumulation: the sum is rounded to bf16 after every 16 products with ties going away from zero, which
  inflates it. Only between blocks of `in0_block_w` tiles is it rounded to even, so wide blocks drift more.

The model holds for finite values well inside bf16's range: it has no overflow, underflow or NaN.
"""

from __future__ import annotations

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from shmoo.tenstorrent.plan import TILE

Floats = NDArray[np.float32]
Exponents = NDArray[np.int32]

_SHARING_AN_EXPONENT = 16
_BLOCK_FLOAT_BITS = {"bfp8": 7, "bfp4": 3}
_BF16_BITS = 8
_FLOAT32_BITS = 24
_WEIGHT_BITS = 5
_ACTIVATION_BITS = 7
_LANES = 8
# Each step adds two sums of 8 lanes to the accumulator, on a grid this many bits below the largest exponent.
_SUMS_PER_STEP = 2
_ADDER_FRACTION_BITS = 10
_EXPONENT_OF_ZERO = -50


def to_bf16(values: Floats) -> Floats:
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def to_block_float(values: Floats, number_format: str) -> Floats:
    """What ttnn's host conversion to "bfp8" or "bfp4" keeps. Rows must be multiples of 16 long."""
    bits = _BLOCK_FLOAT_BITS[number_format]
    blocks = values.reshape(-1, _SHARING_AN_EXPONENT)
    largest = np.frexp(np.abs(blocks).max(axis=1, keepdims=True))[1]
    # Shifting to the shared exponent drops what falls off a float32's significand before rounding sees it.
    aligned = np.trunc(np.ldexp(blocks, _FLOAT32_BITS - largest))
    limit = 2**bits - 1
    significands = np.clip(np.rint(np.ldexp(aligned, bits - _FLOAT32_BITS)), -limit, limit)
    # The format has no negative zero, and adding zero removes ours.
    kept: Floats = np.ldexp(significands, largest - bits) + np.float32(0)
    return kept.reshape(values.shape)


def as_stored(weights: Floats, number_format: str) -> Floats:
    """Weights as they lie in DRAM. On their way to a device they pass through bf16."""
    rounded = to_bf16(weights)
    return rounded if number_format == "bf16" else to_block_float(rounded, number_format)


@dataclass(frozen=True)
class LaneSums:
    """The multiplier's outputs in the order of accumulation: [tile of K, step, 2, row, column]."""

    values: Floats
    exponents: Exponents


def multiply(x: Floats, w: Floats, phases: int) -> LaneSums:
    """Run the first `phases` fidelity phases over each tile of K. The operands are as stored."""
    tiles = [_multiply_tile(x[:, k : k + TILE], w[k : k + TILE], phases) for k in range(0, len(w), TILE)]
    layout = (len(tiles), -1, _SUMS_PER_STEP, x.shape[0], w.shape[1])
    values, exponents = zip(*tiles, strict=True)
    return LaneSums(np.stack(values).reshape(layout), np.stack(exponents).reshape(layout))


def accumulate(sums: LaneSums, in0_block_w: int) -> Floats:
    """Add up as ttnn's kernel does with `packer_l1_acc`, in blocks of `in0_block_w` tiles of K."""
    layout = (len(sums.values) // in0_block_w, -1, *sums.values.shape[2:])
    values, exponents = sums.values.reshape(layout), sums.exponents.reshape(layout)
    spilled = np.zeros(values.shape[-2:], np.float32)
    # All blocks but the last start from zero, and the packer adds them up in L1.
    for partial in _accumulate_blocks(values[:-1], exponents[:-1], spilled):
        spilled = to_bf16(spilled + partial)
    total: Floats = _accumulate_blocks(values[-1:], exponents[-1:], spilled)[0]
    return total


def _multiply_tile(x: Floats, w: Floats, phases: int) -> tuple[Floats, Exponents]:
    # Both become [sum, lane, row, column].
    activations = x.T.reshape(-1, _LANES, len(x), 1)
    weights = w.reshape(-1, _LANES, 1, w.shape[1])
    largest = (_exponent(activations) + _exponent(weights)).max(axis=1)
    activation_parts = _split(activations, _ACTIVATION_BITS)
    weight_parts = _split(weights, _WEIGHT_BITS)
    values, exponents = [], []
    for phase in range(phases):
        low_activation, low_weight = divmod(phase, 2)
        exponent = largest - low_activation * _ACTIVATION_BITS - low_weight * _WEIGHT_BITS
        unit = _power_of_two(exponent - _ADDER_FRACTION_BITS)
        products = activation_parts[low_activation] * weight_parts[low_weight]
        values.append(_round_away(products / unit[:, None]).sum(axis=1) * unit)
        exponents.append(exponent)
    return np.stack(values), np.stack(exponents)


def _accumulate_blocks(values: Floats, exponents: Exponents, start: Floats) -> Floats:
    """Run the steps of independent blocks side by side."""
    total = np.broadcast_to(start, (len(values), *start.shape))
    for step in range(values.shape[1]):
        largest = np.maximum(exponents[:, step].max(axis=1), _exponent(total))
        unit = _power_of_two(largest - _ADDER_FRACTION_BITS)
        # The lane sums are in two's complement, so their ties round up, not outward.
        addends = np.floor(values[:, step] / unit[:, None] + np.float32(0.5)).sum(axis=1)
        total = (_round_away(total / unit) + addends) * unit
        unit = _power_of_two(_exponent(total) + 1 - _BF16_BITS)
        total = _round_away(total / unit) * unit
    return total


def _split(values: Floats, bits: int) -> tuple[Floats, Floats]:
    """The leading `bits` bits of each value, and the rest."""
    unit = _power_of_two(_exponent(values) + 1 - bits)
    high = np.trunc(values / unit) * unit
    return high, values - high


def _exponent(values: Floats) -> Exponents:
    return np.where(values == 0, np.int32(_EXPONENT_OF_ZERO), np.frexp(values)[1] - 1)


def _power_of_two(exponents: Exponents) -> Floats:
    powers: Floats = np.ldexp(np.float32(1), exponents)
    return powers


def _round_away(values: Floats) -> Floats:
    rounded: Floats = np.trunc(values + np.copysign(np.float32(0.5), values))
    return rounded
