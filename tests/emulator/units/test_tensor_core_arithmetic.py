"""Properties of the sums and the addressing that hold for any generation. Hopper's are also recorded."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from shmoo.chips import BLACKWELL
from shmoo.emulator.units.matrix_descriptor import MatrixDescriptor, OperandShape, Swizzle, chunk_addresses
from shmoo.emulator.units.tensor_core import (
    ELEMENT_BYTES,
    Product,
    Summation,
    float_values,
    summation,
)


def exact_block(a, b, c, min_exponent):
    """One block of the documented rule, in rational arithmetic, for normal f32 results."""

    def exponent(value, least):
        return max(math.frexp(value)[1] - 1, least)

    pairs = [(float(x), float(y)) for x, y in zip(a, b, strict=True) if x and y]
    top = max([exponent(x, min_exponent) + exponent(y, min_exponent) for x, y in pairs] + [exponent(c, -126)])
    unit = Fraction(2) ** (top - 25)
    total = sum(int(Fraction(term) / unit) for term in [float(c), *(x * y for x, y in pairs)])
    dropped = max(abs(total).bit_length() - 24, 0)
    return float(int(Fraction(total, 1 << dropped)) * (1 << dropped) * unit)


@pytest.mark.parametrize(("element", "min_exponent", "mask"), [("e4m3", -6, 0xFE), ("e5m2", -14, 0xFB)])
def test_blackwell_fp8_blocks_match_rational_arithmetic(element, min_exponent, mask):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (2, 12, 32), dtype=np.uint8) & np.uint8(mask)  # the mask leaves no NaN
    c = rng.normal(size=(12, 12)).astype(np.float32)
    got = Product(element, element, "f32", summation(BLACKWELL, element))(a, b, c.view(np.uint32))
    left, right = float_values(a, element), float_values(b, element)
    want = [[exact_block(left[i], right[j], c[i, j], min_exponent) for j in range(12)] for i in range(12)]
    assert got.view(np.float32).tolist() == want


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("e4m3", ml_dtypes.float8_e4m3fn), ("e5m2", ml_dtypes.float8_e5m2), ("bf16", ml_dtypes.bfloat16)],
)
def test_every_narrow_value_is_decoded_as_ml_dtypes_does(element, dtype):
    codes = np.arange(256 ** ELEMENT_BYTES[element]).astype(f"u{ELEMENT_BYTES[element]}")
    np.testing.assert_array_equal(float_values(codes, element), codes.view(dtype).astype(np.float32))


@pytest.mark.parametrize("a_exponent", [0, 45, -45, 100, -100])
def test_factors_of_any_size_match_rational_arithmetic(a_exponent):
    """Moderate ones are multiplied as floats, and the rest as doubles."""
    rng = np.random.default_rng(2)
    scales = np.array([2.0**a_exponent, 2.0**-a_exponent])[:, None, None]
    a, b = (rng.uniform(-2, 2, (2, 19, 16)) * scales).astype(ml_dtypes.bfloat16)
    c = rng.normal(size=(19, 19)).astype(np.float32)
    got = Product("bf16", "bf16", "f32", Summation(16))(
        a.view(np.uint16), b.view(np.uint16), c.view(np.uint32)
    )
    left, right = a.astype(float), b.astype(float)
    want = [[exact_block(left[i], right[j], c[i, j], -126) for j in range(19)] for i in range(19)]
    assert got.view(np.float32).tolist() == want


def test_the_largest_block_does_not_overflow():
    largest = np.full((1, 32), 0x7B, np.uint8)
    got = Product("e5m2", "e5m2", "f32", Summation(32))(largest, largest, None)
    assert got.view(np.float32).item() == 32 * 57344.0**2


def test_a_long_product_is_its_blocks_in_turn():
    a, b = np.random.default_rng(1).integers(0, 1 << 16, (2, 8, 64), dtype=np.uint16) & np.uint16(0xBFFF)
    product, chained = Product("f16", "f16", "f32", Summation(16)), None
    for first in range(0, 64, 16):
        chained = product(a[:, first : first + 16], b[:, first : first + 16], chained)
    assert (product(a, b, None) == chained).all()


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="expected A as"):
        Product("f16", "f16", "f32", Summation(16))(
            np.zeros((8, 16), np.uint16), np.zeros((8, 8), np.uint16), None
        )


@pytest.mark.parametrize("swizzle", Swizzle)
@pytest.mark.parametrize("element", ["e4m3", "bf16", "tf32"])
@pytest.mark.parametrize("base_offset", [0, 3])
def test_a_dense_mn_major_operand_covers_its_bytes_once(swizzle, element, base_offset):
    size = ELEMENT_BYTES[element]
    shape = OperandShape(rows=256, depth=32 // size, element_bytes=size, mn_major=True)
    mn_step, k_step = shape.depth * swizzle.row_bytes, swizzle.pattern_bytes
    leading, stride = (k_step, mn_step) if swizzle is Swizzle.NONE else (mn_step, k_step)
    addresses = chunk_addresses(MatrixDescriptor(2048, leading, stride, swizzle, base_offset), shape)
    assert sorted(addresses.flat) == list(range(2048, 2048 + 256 * 32, 16))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("d_type", "kept_bits"), [("f16", 25), ("f32", 25), ("f32", 13)])
def test_small_whole_numbers_give_the_bits_of_the_general_sums(d_type, kept_bits, seed):
    """A further row of halves sends the others the general way. The sums reach past what is exact."""
    rng, d_dtype = np.random.default_rng(seed), np.dtype(f"f{ELEMENT_BYTES[d_type]}")
    exact_below = min(2 ** (kept_bits + 1), 2048 if d_type == "f16" else 2**22)
    rows, columns, depth = rng.integers(1, 50), rng.integers(1, 40), rng.choice([8, 16, 48])
    largest = int(math.sqrt(exact_below / depth) * rng.choice([0.2, 0.6, 0.99, 3]))
    a, b = (rng.integers(-largest, largest + 1, (n, depth)).astype(np.float16) for n in (rows + 1, columns))
    a[0], a[-1], b[0] = largest, 0.5, largest
    reach = int(exact_below * rng.choice([0.01, 0.5, 1.5]))
    c = rng.integers(-reach, reach + 1, (rows + 1, columns)).astype(d_dtype)
    c[rng.integers(rows), rng.integers(columns)] = rng.choice([0.25, np.inf, np.nan, 1e-7, 1])
    a[rows // 2], b[-1], c[rows // 2] = -0.0, abs(b[-1]), -0.0
    product = Product("f16", "f16", d_type, Summation(16, kept_bits), negate=bool(seed % 2))
    a, b, c = a.view(np.uint16), b.view(np.uint16), c.view(f"u{d_dtype.itemsize}")
    np.testing.assert_array_equal(product(a[:-1], b, c[:-1]), product(a, b, c)[:-1])


def test_sums_can_replace_their_accumulator_within_a_wider_array():
    memory = np.arange(5 * 40, dtype=np.float32).reshape(5, 40)
    want, d = memory.copy(), memory.view(np.uint32)[1:4, 3:22]
    want[1:4, 3:22] += 16
    a, b = (np.ones((n, 16), np.float16).view(np.uint16) for n in d.shape)
    Product("f16", "f16", "f32", Summation(16))(a, b, d, into=d)
    np.testing.assert_array_equal(memory, want)
