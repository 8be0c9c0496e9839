"""The encoder's explanations, its encoding, and properties of the address arithmetic."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from shmoo.emulator.units.tma.box import Box
from shmoo.emulator.units.tma.encoder import EncodeRequest, Refusal, encode_tiled, replace_address
from shmoo.emulator.units.tma.swizzle import Swizzle
from shmoo.emulator.units.tma.tensor_map import DataType, NotATensorMap, unpack

VALID = EncodeRequest(
    DataType.BFLOAT16, 2, 0x10000, (256, 100), (512,), (64, 8), (1, 1), swizzle=Swizzle.B128
)
PACKED = replace(VALID, data_type=DataType.U4_ALIGN16B, box=(128, 8))


@pytest.mark.parametrize(
    ("changes", "message", "fix"),
    [
        ({"strides": (100,)}, "globalStrides[0] is 100, but it must be a multiple of 16 bytes", "112"),
        (
            {"box": (128, 8)},
            "boxDim[0] is 128 (256 bytes), but it must be at most 128 bytes",
            "boxDim[0] = 64",
        ),
        ({"box": (12, 8)}, "boxDim[0] is 12 (24 bytes), but it must be a multiple of 16 bytes", "8 elements"),
        ({"box": (64, 257)}, "boxDim[1] is 257, but it must be from 1 to 256", "several copies"),
        ({"box": (256, 256), "swizzle": 0, "data_type": 2}, "boxDim is 256 x 256 (262144 bytes)", "several"),
        (
            {"address": 0x10008},
            "globalAddress is 0x10008, but it must be aligned to 16 bytes",
            "8 bytes past",
        ),
        ({"address": 1 << 57}, "must be less than 2^57", ""),
        ({"dims": (256, 0)}, "globalDim[1] is 0", ""),
        ({"rank": 0}, "tensorRank is 0", ""),
        ({"interleave": 1}, "tensorRank is 2, but it must be at least 3", ""),
        ({"element_strides": None}, "elementStrides is null", ""),
        ({"map_address": 0}, "tensorMap is null", ""),
        ({"data_type": 1, "oob_fill": 1}, "needs a floating-point type, not UINT16", "FILL_NONE"),
        ({"swizzle": 4}, "swizzle is B128_ATOM_32B, but it needs Blackwell", ""),
    ],
)
def test_a_refusal_names_the_argument_its_value_and_the_rule(changes, message, fix):
    with pytest.raises(Refusal) as refusal:
        encode_tiled(replace(VALID, **changes))
    assert message in str(refusal.value)
    assert fix in refusal.value.fix


@pytest.mark.parametrize(
    ("changes", "argument"),
    [({"box": (64, 8)}, "boxDim[0]"), ({"dims": (192, 8)}, "globalDim[0]"), ({"swizzle": 6}, "swizzle")],
)
def test_blackwell_accepts_packed_types_within_their_rules(changes, argument):
    assert unpack(encode_tiled(PACKED, compute_capability=10)).data_type is DataType.U4_ALIGN16B
    with pytest.raises(Refusal) as refusal:
        encode_tiled(replace(PACKED, **changes), compute_capability=10)
    assert refusal.value.argument == argument


def test_bit_21_of_the_second_word_is_clear_and_means_nothing():
    words = np.frombuffer(encode_tiled(VALID), np.uint64).copy()
    assert not int(words[1]) >> 21 & 1
    words[1] |= np.uint64(1 << 21)
    assert unpack(words.tobytes()) == unpack(encode_tiled(VALID))


def test_no_damaged_bit_gives_another_map():
    raw = encode_tiled(VALID)
    refused = 0
    for bit in range(1024):
        damaged = (int.from_bytes(raw, "little") ^ 1 << bit).to_bytes(128, "little")
        try:
            assert unpack(damaged) == unpack(raw)
        except NotATensorMap:
            refused += 1
    assert refused > 900


def test_replacing_the_address_changes_nothing_else():
    raw = encode_tiled(VALID)
    assert replace_address(raw, 0x20010) == encode_tiled(replace(VALID, address=0x20010))
    for map_bytes, address in [(raw, 0), (raw, 0x20008), (bytes(128), 0x20000)]:
        with pytest.raises(Refusal):
            replace_address(map_bytes, address)


@pytest.mark.parametrize("swizzle", Swizzle)
def test_a_swizzle_is_its_own_inverse_stays_in_its_span_and_repeats(swizzle):
    addresses = np.arange(4096)
    moved = swizzle.apply(addresses)
    assert np.array_equal(swizzle.apply(moved), addresses)
    assert np.array_equal(moved // swizzle.span, addresses // swizzle.span)
    assert np.array_equal(swizzle.apply(addresses + swizzle.period), moved + swizzle.period)


@pytest.mark.parametrize(
    ("swizzle", "line", "chunks"),
    [
        (Swizzle.B128_ATOM_32B, 3, [6, 7, 4, 5, 2, 3, 0, 1]),
        (Swizzle.B128_ATOM_64B, 1, [4, 5, 6, 7, 0, 1, 2, 3]),
    ],
)
def test_blackwell_swizzles_follow_the_tables_of_the_isa(swizzle, line, chunks):
    assert list(swizzle.apply(128 * line + 16 * np.arange(8)) % 128 // 16) == chunks


@pytest.mark.parametrize("seed", range(40))
def test_a_box_holds_the_elements_that_a_plain_loop_visits(seed):
    rng = random.Random(seed)
    rank = rng.randint(1, 5)
    dims = [rng.randint(1, 9) for _ in range(rank)]
    strides = [16 * rng.randint(1, 999) for _ in range(rank - 1)]
    box = [4 * rng.randint(1, 3), *(rng.randint(1, 4) for _ in range(rank - 1))]
    steps = [1, *(rng.randint(1, 3) for _ in range(rank - 1))]
    start = [4 * rng.randint(-1, 1), *(rng.randint(-1, 2) for _ in range(rank - 1))]
    request = EncodeRequest(DataType.UINT32, rank, 4096, dims, strides, box, steps)

    located = Box(unpack(encode_tiled(request)))

    ranges = [range(first, first + side, step) for first, side, step in zip(start, box, steps, strict=True)]
    points = [point[::-1] for point in itertools.product(*reversed(ranges))]
    want = {
        1024 + 4 * place: 4096 + int(np.dot(point, [4, *strides]))
        for place, point in enumerate(points)
        if all(0 <= index < dim for index, dim in zip(point, dims, strict=True))
    }
    spread, span = located.placement(1024)
    in_shared = 1024 + span.start + (16 * np.argsort(spread.chunks) if spread.chunks.size else spread.offsets)
    chunks = zip(in_shared, located.addresses(start), located.inside(start), strict=True)
    assert {shared + i: tensor + i for shared, tensor, inside in chunks for i in range(0, inside, 4)} == want
    assert 16 * located.count == 4 * len(points)
    assert located.start(start) + located.reach == 4096 + int(np.dot(points[-1], [4, *strides])) + 4
    assert located.start_if_interior(start) is None or len(want) == len(points)
