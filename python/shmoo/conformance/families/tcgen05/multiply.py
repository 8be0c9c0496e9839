"""`tcgen05.mma` on memories full of values, through random descriptors."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shmoo.conformance.case import Case
from shmoo.conformance.families.mma.kernel import vector
from shmoo.conformance.families.mma.values import STYLES, Values, element_bytes
from shmoo.conformance.families.tcgen05 import kernel
from shmoo.conformance.rng import Rng

_CASES_PER_FORM = 32
_TYPES = {  # (D, A, B)
    "f16": (("f32", "f16", "f16"), ("f32", "bf16", "bf16"), ("f16", "f16", "f16")),
    "tf32": (("f32", "tf32", "tf32"),),
    "f8f6f4": tuple(itertools.product(("f32", "f16"), ("e4m3", "e5m2"), ("e4m3", "e5m2"))),
    "i8": tuple(itertools.product(("s32",), ("u8", "s8"), ("u8", "s8"))),
}
_D_CODES = {"f16": 0, "f32": 1, "s32": 2}
_OPERAND_CODES = {"f16": 0, "bf16": 1, "tf32": 2, "e4m3": 0, "e5m2": 1, "u8": 0, "s8": 1}
_A_COLUMNS = 8


@dataclass(frozen=True)
class Form:
    """What is fixed when the instruction is compiled."""

    kind: str
    cta_group: int
    a_in_tensor_memory: bool
    scale: int = 0

    def __str__(self) -> str:
        source = "tmem" if self.a_in_tensor_memory else "shared"
        return f"kind::{self.kind}.cta_group::{self.cta_group}/{source}/scale-{self.scale}"

    def program(self, d_type: str) -> str:
        mask_words = 4 * self.cta_group
        a = "[%a]" if self.a_in_tensor_memory else "%adesc"
        instruction = (
            f"tcgen05.mma.cta_group::{self.cta_group}.kind::{self.kind} [%d], {a}, %bdesc, %idesc, "
            f"{vector(0, mask_words)}, %accumulate{f', {self.scale}' if self.scale else ''}"
        )
        body = f"{kernel.load_registers('%registers', mask_words)}\n"
        body += kernel.issued_by_leader(instruction, self.cta_group)
        return kernel.program(body, self.cta_group, low_halves=d_type == "f16")


def generate(seed: int) -> Iterator[Case]:
    for kind, cta_group, a_in_tensor_memory in itertools.product(_TYPES, (1, 2), (False, True)):
        for index in range(_CASES_PER_FORM):
            scale = 3 if kind in ("f16", "tf32") and index % 7 == 6 else 0
            form = Form(kind, cta_group, a_in_tensor_memory, scale)
            name = f"{form}/{index}"
            rng = Rng(seed, name)
            types = rng.choice(_TYPES[kind])
            values = Values.of(rng, STYLES[index % len(STYLES)], types[1], types[0])
            yield _inputs(form, types, values).case(name, form.program(types[0]))


def _inputs(form: Form, types: tuple[str, ...], values: Values) -> kernel.Inputs:
    rng, ctas = values.rng, form.cta_group
    d_type, a_type, b_type = types
    size = element_bytes(a_type)
    m = rng.choice((64, 128)) * ctas
    n_step = 16 * ctas if size == 1 or form.a_in_tensor_memory else 8 * ctas
    n = n_step * rng.integer(1, (256 if rng.chance(0.15) else 64) // n_step + 1)
    a_mn_major, b_mn_major = not form.a_in_tensor_memory and rng.chance(0.5), rng.chance(0.5)
    a_descriptor, a_span = _operand(rng, m // ctas, size, a_mn_major)
    b_descriptor, b_span = _operand(rng, n // ctas, size, b_mn_major)
    flags = rng.integer(0, 2) << 3 if form.kind == "i8" else rng.integer(0, 4) << 13  # saturate, or negate
    descriptor = _D_CODES[d_type] << 4 | _OPERAND_CODES[a_type] << 7 | _OPERAND_CODES[b_type] << 10 | flags
    descriptor |= a_mn_major << 15 | b_mn_major << 16 | n >> 3 << 17 | m >> 4 << 24

    lane = rng.choice((0, 16)) if m == 64 else 0
    d_column = _A_COLUMNS * rng.integer(1, 4)
    shape = (ctas, kernel.THREADS, kernel.round_up(d_column + n, kernel.COLUMN_STEP))
    cells = values.accumulators(d_type, 4 * int(np.prod(shape))).view(np.uint32).reshape(shape)
    a_words = values.factors(a_type, 4 * ctas * kernel.THREADS * _A_COLUMNS).view(np.uint32)
    cells[:, :, :_A_COLUMNS] = a_words.reshape(ctas, kernel.THREADS, _A_COLUMNS)
    if (m, ctas) == (128, 2):  # this layout wants A twice
        cells[:, 64:, :_A_COLUMNS] = cells[:, :64, :_A_COLUMNS]
    return kernel.Inputs(
        cells=cells,
        image=values.factors(b_type, ctas * max(a_span, b_span)).reshape(ctas, -1),
        registers=rng.bits(8, np.uint32) if rng.chance(0.2) else np.zeros(8, np.uint32),  # disabled lanes
        d_address=lane << 16 | d_column,
        a_address=lane << 16,
        descriptor=descriptor,
        accumulate=rng.chance(0.8),
        a_descriptor=a_descriptor,
        b_descriptor=b_descriptor,
    )


def _operand(rng: Rng, rows: int, size: int, mn_major: bool) -> tuple[int, int]:
    swizzle = 1 if mn_major and size == 4 else rng.choice((0, 2, 4, 6))
    return kernel.random_descriptor(rng, swizzle, rows, size, mn_major)
