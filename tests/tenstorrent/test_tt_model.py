"""The predictions, against what ttsim computed; and the thresholds, against planted faults."""

import csv
import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from shmoo.tenstorrent import arithmetic, predict
from shmoo.tenstorrent.accuracy import Accuracy
from shmoo.tenstorrent.axes import VIT_SHAPES, config_of, parse_shape
from shmoo.tenstorrent.plan import FIDELITY_PHASES, TILE, Config, Plan
from support.tenstorrent import GEOMETRIES, portable_operands

DATA = Path(__file__).parent / "data"
RECORDED_TILES = json.loads((DATA / "ttsim_tiles.json").read_text())["cases"]


def test_the_model_predicts_every_row_of_the_simulators_accuracy_table():
    with (DATA / "ttsim_blackhole.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == 40
    for row in rows:
        k = VIT_SHAPES[row["shape"]].k
        predicted = predict.predicted_accuracy(k, row["weights"], row["fidelity"], int(row["in0_block_w"]))
        assert predicted.relative_error == pytest.approx(float(row["relative_error"]), rel=0.1), row
        assert predicted.gain == pytest.approx(float(row["gain"]), abs=0.002), row


@pytest.mark.parametrize("case", RECORDED_TILES, ids=lambda case: case["axes"]["shape"])
def test_the_model_reproduces_a_simulated_tile_bit_for_bit(case):
    axes = case["axes"]
    x, w = portable_operands(parse_shape(axes["shape"]))
    stored = arithmetic.to_bf16(x[:TILE]), arithmetic.as_stored(w[:, :TILE].copy(), axes["weights"])
    sums = arithmetic.multiply(*stored, FIDELITY_PHASES[axes["fidelity"]])
    tile = arithmetic.accumulate(sums, axes["in0_block_w"])
    assert zlib.crc32((tile + np.float32(0)).tobytes()) == case["first_tile_crc32"]


@pytest.mark.parametrize("case", RECORDED_TILES, ids=lambda case: case["axes"]["shape"])
def test_the_model_predicts_the_error_of_shapes_outside_the_table(case):
    config = config_of(case["axes"])
    predicted = predict.predicted_accuracy(
        config.shape.k, config.weights, config.fidelity, config.in0_block_w
    )
    assert predicted.relative_error == pytest.approx(case["relative_error"], rel=0.1)


def test_block_floats_round_half_to_even_and_clamp():
    block = np.zeros(16, np.float32)
    block[:5] = [127.75, 0.5, 1.5, -2.5, 0.51]
    assert arithmetic.to_block_float(block, "bfp8")[:5].tolist() == [127, 0, 2, -2, 1]
    assert arithmetic.to_block_float(block, "bfp4")[:5].tolist() == [112, 0, 0, 0, 0]


def test_the_roofline_counts_each_chunks_reading_of_the_weights():
    def plan(strategy):
        return Plan.of(Config(VIT_SHAPES["qkv"], "bf16", 8, 5, "HiFi2", strategy), GEOMETRIES["p150"])

    read_once_us = 1280 * 4608 * 2 / 512e3
    one_row_of_tiles_us = 40 * 18 * 32 / 1350
    for strategy, passes in [("multicast", 1), ("chunked", 6)]:
        assert predict.dram_time_us(plan(strategy)) == pytest.approx(passes * read_once_us)
        assert predict.compute_time_us(plan(strategy)) == pytest.approx(passes * one_row_of_tiles_us)


def with_zeros(values, rows, columns):
    values = values.copy()
    values[rows, columns] = 0
    return values


@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        (lambda y: y, set()),
        (lambda y: 1.055 * y, {"gain"}),
        (lambda y: with_zeros(y, slice(32), slice(32)), {"worst_tile_error"}),
        (lambda y: with_zeros(y, ..., slice(384)), {"pcc", "gain", "relative_error", "worst_tile_error"}),
        (np.zeros_like, {"pcc", "gain", "relative_error", "worst_tile_error"}),
        (lambda y: np.where(y > 4, np.nan, y), {"pcc", "gain", "relative_error", "worst_tile_error"}),
    ],
    ids=["right", "scaled", "one-tile", "one-shard", "zeros", "nan"],
)
def test_the_thresholds_catch_faults(fault, caught_by):
    reference = np.random.default_rng(0).standard_normal((192, 4600))
    checks = Accuracy.of(fault(reference), reference).checks("bfp8")
    assert {check.name for check in checks if not check.ok} == caught_by
