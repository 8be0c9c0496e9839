"""The instruction and shared-memory descriptors of tcgen05.mma, field by field (PTX ISA 9.7.16.4)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from shmoo.emulator.matrix_descriptor import MatrixDescriptor, OperandShape, Swizzle

OPERAND_TYPES: Mapping[str, Mapping[int, str]] = {
    "f16": {0: "f16", 1: "bf16"},
    "tf32": {2: "tf32"},
    "f8f6f4": {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"},
    "i8": {0: "u8", 1: "s8"},
}
ACCUMULATOR_TYPES: Mapping[str, Mapping[int, str]] = {
    "f16": {0: "f16", 1: "f32"},
    "tf32": {1: "f32"},
    "f8f6f4": {0: "f16", 1: "f32"},
    "i8": {2: "s32"},
}
ELEMENT_BYTES: Mapping[str, int] = {"f16": 2, "tf32": 4, "f8f6f4": 1, "i8": 1}
SWIZZLES: Mapping[int, Swizzle] = {
    0: Swizzle.NONE,
    1: Swizzle.BYTES_128_ATOM_32,
    2: Swizzle.BYTES_128,
    4: Swizzle.BYTES_64,
    6: Swizzle.BYTES_32,
}


@dataclass(frozen=True)
class Field:
    low: int
    high: int
    name: str
    value: int
    meaning: str
    problem: str | None = None


def table(fields: Iterable[Field]) -> str:
    """One line a field, with what is wrong beside it."""
    lines = []
    for field in fields:
        bits = f"bit  {field.low}" if field.low == field.high else f"bits {field.low}-{field.high}"
        problem = f"  <- {field.problem}" if field.problem else ""
        lines.append(f"{bits:<11} {field.name:<20} {field.value:>5}  {field.meaning}{problem}".rstrip())
    return "\n".join(lines)


def problems(fields: Iterable[Field]) -> list[str]:
    return [f"{field.name} {field.problem}" for field in fields if field.problem]


def _bits(word: int, low: int, high: int) -> int:
    return word >> low & ((1 << high - low + 1) - 1)


def _field(word: int, low: int, high: int, name: str, meaning: str, problem: str | None = None) -> Field:
    return Field(low, high, name, _bits(word, low, high), meaning, problem)


def _reserved(word: int, low: int, high: int) -> Field:
    return _field(word, low, high, "reserved", "", "bits must be 0" if _bits(word, low, high) else None)


def _flag(word: int, bit: int, name: str, meanings: tuple[str, str], forbidden: str | None) -> Field:
    value = _bits(word, bit, bit)
    return _field(word, bit, bit, name, meanings[value], forbidden if value else None)


@dataclass(frozen=True)
class InstructionDescriptor:
    """A 32-bit instruction descriptor, as read by a dense, unscaled MMA of one kind and CTA group."""

    word: int
    kind: str
    cta_group: int
    a_in_tensor_memory: bool = False

    @property
    def m(self) -> int:
        return _bits(self.word, 24, 28) << 4

    @property
    def n(self) -> int:
        return _bits(self.word, 17, 22) << 3

    @property
    def element_bytes(self) -> int:
        return ELEMENT_BYTES[self.kind]

    @property
    def d_type(self) -> str:
        return ACCUMULATOR_TYPES[self.kind].get(_bits(self.word, 4, 5), "invalid")

    @property
    def a_type(self) -> str:
        return OPERAND_TYPES[self.kind].get(_bits(self.word, 7, 9), "invalid")

    @property
    def b_type(self) -> str:
        return OPERAND_TYPES[self.kind].get(_bits(self.word, 10, 12), "invalid")

    @property
    def saturate(self) -> bool:
        return bool(_bits(self.word, 3, 3))

    @property
    def negate_product(self) -> bool:
        return _bits(self.word, 13, 13) != _bits(self.word, 14, 14)

    @property
    def a_mn_major(self) -> bool:
        return bool(_bits(self.word, 15, 15))

    @property
    def b_mn_major(self) -> bool:
        return bool(_bits(self.word, 16, 16))

    def fields(self) -> list[Field]:
        word, integer = self.word, self.kind == "i8"
        no_negation = "is not allowed with kind::i8" if integer else None
        no_transpose = "must be 0 when A is in tensor memory" if self.a_in_tensor_memory else None
        return [
            _field(word, 0, 1, "sparsity selector", "used by tcgen05.mma.sp only"),
            _flag(word, 2, "sparsity", ("dense", "sparse"), "must be 0 without .sp"),
            _flag(word, 3, "saturate", ("no", "yes"), None if integer else "is for kind::i8 only"),
            _field(word, 4, 5, "D type", self.d_type, self._d_type_problem()),
            _reserved(word, 6, 6),
            _field(word, 7, 9, "A type", self.a_type, self._type_problem(self.a_type, OPERAND_TYPES)),
            _field(word, 10, 12, "B type", self.b_type, self._type_problem(self.b_type, OPERAND_TYPES)),
            _flag(word, 13, "negate A", ("no", "yes"), no_negation),
            _flag(word, 14, "negate B", ("no", "yes"), no_negation),
            _flag(word, 15, "transpose A", ("K-major", "M-major"), no_transpose),
            _flag(word, 16, "transpose B", ("K-major", "N-major"), None),
            _field(word, 17, 22, "N", f"N = {self.n}", self._n_problem()),
            _reserved(word, 23, 23),
            _field(word, 24, 28, "M", f"M = {self.m}", self._m_problem()),
            _reserved(word, 29, 29),
            _field(word, 30, 31, "maximum shift", "used by tcgen05.mma.ws only"),
        ]

    def _type_problem(self, name: str, types: Mapping[str, Mapping[int, str]]) -> str | None:
        if name != "invalid":
            return None
        choices = " or ".join(f"{code} ({meaning})" for code, meaning in types[self.kind].items())
        return f"must be {choices} with kind::{self.kind}"

    def _d_type_problem(self) -> str | None:
        if self.d_type == "f16" and "bf16" in (self.a_type, self.b_type):
            return "must be 1 (f32) with bf16 operands"
        return self._type_problem(self.d_type, ACCUMULATOR_TYPES)

    def _m_problem(self) -> str | None:
        small, large = 64 * self.cta_group, 128 * self.cta_group
        if self.m in (small, large):
            return None
        return f"must be {small} or {large} with cta_group::{self.cta_group}, not {self.m}"

    def _n_problem(self) -> str | None:
        step, when = 8 * self.cta_group, f"cta_group::{self.cta_group}"
        if self.element_bytes == 1 and self.b_mn_major:
            step, when = 2 * step, f"{when} and an N-major 8-bit B"
        elif self.kind == "i8" and (self.cta_group == 2 or self.n > 32):
            step, when = 2 * step, f"{when} and kind::i8"
        if self.n % step == 0 and step <= self.n <= 256:
            return None
        return f"must be a multiple of {step} from {step} to 256 with {when}, not {self.n}"


def decode_matrix(word: int) -> MatrixDescriptor | None:
    """Where a 64-bit shared-memory descriptor points, or None if its swizzle mode does not exist."""
    swizzle = SWIZZLES.get(_bits(word, 61, 63))
    return None if swizzle is None else MatrixDescriptor.decode(word, swizzle)


def matrix_fields(word: int, shape: OperandShape | None = None) -> list[Field]:
    """Decode a shared-memory descriptor; given what is read through it, judge the swizzle against that."""
    swizzle = SWIZZLES.get(_bits(word, 61, 63))
    matrix = MatrixDescriptor.decode(word, swizzle or Swizzle.NONE)
    constant_problem = None if _bits(word, 46, 48) == 1 else "must be 1 (wgmma's descriptors leave it 0)"
    return [
        _field(word, 0, 13, "start address", f"shared address {matrix.start:#x}"),
        _field(word, 16, 29, "leading byte offset", f"{matrix.leading_offset} bytes"),
        _field(word, 32, 45, "stride byte offset", f"{matrix.stride_offset} bytes"),
        _field(word, 46, 48, "fixed constant", "", constant_problem),
        _field(word, 49, 51, "base offset", f"the pattern starts {128 * matrix.base_offset} bytes in"),
        _flag(word, 52, "leading offset mode", ("relative", "absolute"), "must be 0 before sm_103a"),
        _reserved(word, 53, 60),
        _field(word, 61, 63, "swizzle mode", _swizzle_name(swizzle), _swizzle_problem(swizzle, shape)),
    ]


def _swizzle_name(swizzle: Swizzle | None) -> str:
    if swizzle is None:
        return "invalid"
    if swizzle is Swizzle.BYTES_128_ATOM_32:
        return "128-byte swizzle in 32-byte units"
    return "no swizzle" if swizzle is Swizzle.NONE else f"{swizzle.row_bytes}-byte swizzle"


def _swizzle_problem(swizzle: Swizzle | None, shape: OperandShape | None) -> str | None:
    if swizzle is None:
        return "must be 0 (none), 1 (128B in 32-byte units), 2 (128B), 4 (64B) or 6 (32B)"
    if shape is None:
        return None
    needs_wide_units = shape.mn_major and shape.element_bytes == 4
    if needs_wide_units == (swizzle is Swizzle.BYTES_128_ATOM_32):
        return None
    return "must be 1 for an MN-major tf32 matrix" if needs_wide_units else "1 is for MN-major tf32 only"


def describe_instruction_descriptor(word: int, kind: str | None = None, cta_group: int | None = None) -> str:
    """Decode `word` for a reader. The type codes depend on the kind: each that fits best is shown."""
    readings = [
        InstructionDescriptor(word, each_kind, each_group)
        for each_kind in ([kind] if kind else OPERAND_TYPES)
        for each_group in ([cta_group] if cta_group else (1, 2))
    ]
    fewest = min(len(problems(reading.fields())) for reading in readings)
    groups_by_kind: dict[str, list[InstructionDescriptor]] = {}
    for reading in readings:
        if len(problems(reading.fields())) == fewest:
            groups_by_kind.setdefault(reading.kind, []).append(reading)
    verdict = "invalid" if fewest else "valid"
    sections = []
    for name, same_kind in groups_by_kind.items():
        groups = " or ".join(f"cta_group::{reading.cta_group}" for reading in same_kind)
        sections.append(f"As kind::{name} with {groups}: {verdict}\n{table(same_kind[0].fields())}")
    return "\n\n".join(sections)


def describe_matrix_descriptor(word: int) -> str:
    return table(matrix_fields(word))
