"""The instruction and shared-memory descriptors of tcgen05.mma (PTX ISA 9.7.16.4)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import cached_property, lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from shmoo.emulator.units.matrix_descriptor import MatrixDescriptor, OperandShape, Swizzle
from shmoo.emulator.units.shared_operand import SharedOperand, shared_operand
from shmoo.emulator.units.tcgen05 import layouts

_NARROW_FLOATS = {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"}
OPERAND_TYPES: Mapping[str, Mapping[int, str]] = {
    "f16": {0: "f16", 1: "bf16"},
    "tf32": {2: "tf32"},
    "f8f6f4": _NARROW_FLOATS,
    "i8": {0: "u8", 1: "s8"},
    "mxf8f6f4": _NARROW_FLOATS,
    "mxf4": {1: "e2m1"},
    "mxf4nvf4": {1: "e2m1"},
}
SCALED_KINDS = ("mxf8f6f4", "mxf4", "mxf4nvf4")
ACCUMULATOR_TYPES: Mapping[str, Mapping[int, str]] = {
    "f16": {0: "f16", 1: "f32"},
    "tf32": {1: "f32"},
    "f8f6f4": {0: "f16", 1: "f32"},
    "i8": {2: "s32"},
}
SWIZZLES: Mapping[int, Swizzle] = {
    0: Swizzle.NONE,
    1: Swizzle.BYTES_128_ATOM_32,
    2: Swizzle.BYTES_128,
    4: Swizzle.BYTES_64,
    6: Swizzle.BYTES_32,
}
LARGEST_N = 256
_RESERVED_BITS = 1 << 6 | 1 << 23 | 1 << 29
_RESERVED_BITS_WITH_SCALES = 3 | 1 << 3 | 1 << 6 | 7 << 24


def bits(word: int, low: int, high: int) -> int:
    return word >> low & ((1 << high - low + 1) - 1)


class Flaw(Flag):
    """A field of an instruction descriptor that keeps its MMA from running."""

    RESERVED = auto()
    SELECTOR = auto()
    SPARSITY = auto()
    SATURATION = auto()
    D_TYPE = auto()
    A_TYPE = auto()
    B_TYPE = auto()
    NEGATION = auto()
    A_TRANSPOSE = auto()
    B_TRANSPOSE = auto()
    N = auto()
    M = auto()
    K = auto()
    LARGEST_SHIFT = auto()
    SCALE_TYPE = auto()
    A_SCALE_ID = auto()
    B_SCALE_ID = auto()


@dataclass(frozen=True)
class InstructionDescriptor:
    """A 32-bit instruction descriptor, as read by one form of the instruction."""

    word: int
    kind: str
    cta_group: int
    a_in_tensor_memory: bool = False
    is_sparse: bool = False
    is_weight_stationary: bool = False
    shifts_a: bool = False
    scale_block: int = 0  # how many of the elements that A holds share a scale factor
    allows_k_96: bool = False

    @property
    def m(self) -> int:
        return bits(self.word, 24, 28) << 4

    @property
    def n(self) -> int:
        return bits(self.word, 17, 22) << 3

    @property
    def element_bytes(self) -> int:
        return {"f16": 2, "tf32": 4}.get(self.kind, 1)

    @property
    def has_nibbles(self) -> bool:
        """Two elements a byte. The other kinds pad theirs."""
        return self.kind in ("mxf4", "mxf4nvf4")

    @cached_property
    def a_row_bytes(self) -> int:
        return 48 if self.has_nibbles and bits(self.word, 31, 31) else 32

    @property
    def k(self) -> int:
        return (self.a_row_bytes // self.element_bytes) << (self.has_nibbles + self.is_sparse)

    @property
    def sparsity_selector(self) -> int:
        return bits(self.word, 0, 1)

    @property
    def d_type(self) -> str:
        if self.kind in SCALED_KINDS:
            return "f32"
        return ACCUMULATOR_TYPES[self.kind].get(bits(self.word, 4, 5), "invalid")

    @property
    def a_type(self) -> str:
        return OPERAND_TYPES[self.kind].get(bits(self.word, 7, 9), "invalid")

    @property
    def b_type(self) -> str:
        return OPERAND_TYPES[self.kind].get(bits(self.word, 10, 12), "invalid")

    @property
    def scale_type(self) -> str:
        return "ue8m0" if bits(self.word, 23, 23) else "ue4m3"

    @cached_property
    def scale_count(self) -> int:
        """For each row of A or B."""
        return (self.a_row_bytes << self.has_nibbles) // self.scale_block if self.scale_block else 0

    @property
    def a_scale_id(self) -> int:
        return bits(self.word, 29, 30)

    @property
    def b_scale_id(self) -> int:
        return bits(self.word, 4, 5)

    @property
    def scale_id_choices(self) -> range:
        """The bytes of a cell at which a row's scale factors may start."""
        return range(0, 4, math.gcd(self.scale_count, 4))

    @property
    def saturate(self) -> bool:
        return bool(bits(self.word, 3, 3))

    @property
    def negate_product(self) -> bool:
        return bits(self.word, 13, 13) != bits(self.word, 14, 14)

    @property
    def a_mn_major(self) -> bool:
        return bool(bits(self.word, 15, 15))

    @property
    def b_mn_major(self) -> bool:
        return bool(bits(self.word, 16, 16))

    @cached_property
    def fills_half_of_lanes(self) -> bool:
        """Layouts C and F of the ISA: 16 rows in each warp's 32 lanes."""
        is_folded = self.is_weight_stationary or (self.cta_group == 2 and not self.is_sparse)
        return self.m == 64 * self.cta_group and not is_folded

    @cached_property
    def patches(self) -> tuple[layouts.Patch, ...]:
        return layouts.accumulator(self.m, self.n, self.cta_group, self.fills_half_of_lanes)

    @property
    def largest_shift(self) -> int:
        """Of B's columns, with .ws."""
        return 16 if self.m == 32 else 32

    @property
    def m_choices(self) -> tuple[int, ...]:
        if self.is_weight_stationary:
            return 32, 64, 128
        if self.scale_block and (self.is_sparse or self.cta_group == 1):
            return (128 * self.cta_group,)
        return tuple(m for m in (64 * self.cta_group, 128 * self.cta_group) if m >= 128 or not self.shifts_a)

    @property
    def has_n_major_bytes(self) -> bool:
        return self.element_bytes == 1 and self.b_mn_major

    @property
    def has_coarse_n(self) -> bool:
        return self.has_n_major_bytes or (self.kind == "i8" and (self.cta_group == 2 or self.n > 32))

    @property
    def n_choices(self) -> Sequence[int]:
        if self.is_weight_stationary:
            return (64, 128) if self.is_sparse else (64, 128, 256)
        step = (16 if self.has_coarse_n else 8) * self.cta_group
        return range(step, LARGEST_N + 1, step)

    @cached_property
    def flaws(self) -> Flaw:
        word = self.word
        tests = {
            Flaw.SPARSITY: bits(word, 2, 2) != self.is_sparse,
            Flaw.A_TYPE: self.a_type == "invalid",
            Flaw.B_TYPE: self.b_type == "invalid",
            Flaw.A_TRANSPOSE: self.a_mn_major and (self.a_in_tensor_memory or self.has_nibbles),
            Flaw.B_TRANSPOSE: self.b_mn_major and self.has_nibbles,
            Flaw.N: self.n not in self.n_choices,
            Flaw.M: self.m not in self.m_choices,
            **(self._scaled_tests() if self.scale_block else self._unscaled_tests()),
        }
        return Flaw(sum(flaw.value for flaw, applies in tests.items() if applies))

    def _unscaled_tests(self) -> dict[Flaw, int]:
        word, is_integer, d_type = self.word, self.kind == "i8", self.d_type
        has_bfloats = "bf16" in (self.a_type, self.b_type)
        return {
            Flaw.RESERVED: word & _RESERVED_BITS,
            Flaw.SELECTOR: self.is_sparse and self.element_bytes == 1 and self.sparsity_selector,
            Flaw.SATURATION: self.saturate and not is_integer,
            Flaw.D_TYPE: d_type == "invalid" or (d_type == "f16" and has_bfloats),
            Flaw.NEGATION: bits(word, 13, 14) and is_integer,
            Flaw.LARGEST_SHIFT: self.is_weight_stationary and 4 << bits(word, 30, 31) > self.largest_shift,
        }

    def _scaled_tests(self) -> dict[Flaw, int]:
        may_be_long = self.has_nibbles and self.allows_k_96 and not self.is_sparse
        return {
            Flaw.RESERVED: self.word & _RESERVED_BITS_WITH_SCALES,
            Flaw.K: bits(self.word, 31, 31) and not may_be_long,
            Flaw.SCALE_TYPE: self.scale_type == "ue4m3" and self.scale_block != 16,
            Flaw.A_SCALE_ID: self.a_scale_id not in self.scale_id_choices,
            Flaw.B_SCALE_ID: self.b_scale_id not in self.scale_id_choices,
        }


@dataclass(frozen=True)
class ZeroColumns:
    """The zero-column mask descriptor of .ws. Its two spans are as in the ISA's examples, not its table."""

    word: int

    @property
    def shift(self) -> int:
        return bits(self.word, 56, 61)

    def mask(self, n: int, patches: int) -> NDArray[np.bool_]:
        """The columns of B that count as zero."""
        word = self.word
        if not bits(word, 39, 39):
            return np.zeros(n, np.bool_)
        skipped, used = bits(word, 40, 47) + 1, bits(word, 48, 55) + 1
        starts = [bits(word, 8 * i, 8 * i + 7) + used * bits(word, 32 + i, 32 + i) for i in range(patches)]
        return (np.add.outer(starts, np.arange(n // patches)) % (used + skipped) >= used).ravel()


@lru_cache(maxsize=1024)
def matrix_pieces(word: int, shape: OperandShape) -> tuple[SharedOperand, ...]:
    """What a shared-memory descriptor points at, along K. Nothing if its swizzle mode does not exist."""
    swizzle = SWIZZLES.get(bits(word, 61, 63))
    if swizzle is None:
        return ()
    matrix = MatrixDescriptor.decode(word, swizzle)
    fitting = (swizzle.row_bytes - matrix.start % swizzle.row_bytes) // shape.element_bytes
    if not bits(word, 52, 52) or shape.mn_major or shape.depth <= fitting:
        return (shared_operand(matrix, shape),)
    # The leading offset is the address at which a row goes on, once it has reached the end of its pattern's.
    rest = replace(matrix, start=matrix.leading_offset)
    return (
        shared_operand(matrix, msgspec.structs.replace(shape, depth=fitting)),
        shared_operand(rest, msgspec.structs.replace(shape, depth=shape.depth - fitting)),
    )
