"""`wmma`: load, multiply, store. The fragments are outputs too, since programs index them."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from shmoo.conformance.case import Case, Pointer
from shmoo.conformance.families.mma import kernel
from shmoo.conformance.families.mma.values import STYLES, Values, element_bytes
from shmoo.conformance.rng import Rng

_THREADS = 32
_LINES = 32  # the most rows or columns that a matrix has
_MATRICES = ("a", "b", "c", "d")


@dataclass(frozen=True)
class Form:
    m: int
    n: int
    k: int
    element: str
    d_type: str
    c_type: str
    layouts: tuple[str, str]  # of A and C, and of B and D
    option: str = ""

    @property
    def shape(self) -> str:
        return f"m{self.m}n{self.n}k{self.k}"

    @property
    def opcode(self) -> str:
        factors = "" if self.element == "f16" else f".{self.element}.{self.element}"
        return f"{'.'.join(self.layouts)}.{self.shape}{self.option}.{self.d_type}{factors}.{self.c_type}"

    @property
    def register_bytes(self) -> int:
        return 8 if self.element == "f64" else 4

    def type_of(self, matrix: str) -> str:
        return {"c": self.c_type, "d": self.d_type}.get(matrix, self.element)

    def registers(self, matrix: str) -> int:
        if self.element == "f16" and matrix in "ab":
            return 8  # whatever the shape
        elements = {"a": self.m * self.k, "b": self.n * self.k}.get(matrix, self.m * self.n)
        return elements * element_bytes(self.type_of(matrix)) // (_THREADS * self.register_bytes)


def forms() -> Iterator[Form]:
    for layouts in product(("row", "col"), ("row", "col")):
        for m, n in ((16, 16), (8, 32), (32, 8)):
            for d, c in product(("f16", "f32"), ("f16", "f32")):
                yield Form(m, n, 16, "f16", d, c, layouts)
            yield Form(m, n, 16, "bf16", "f32", "f32", layouts)
            yield Form(m, n, 16, "s8", "s32", "s32", layouts)
            yield Form(m, n, 16, "u8", "s32", "s32", layouts, ".satfinite")
        yield Form(16, 16, 8, "tf32", "f32", "f32", layouts)
        yield Form(8, 8, 4, "f64", "f64", "f64", layouts, ".rz" if layouts[0] == "col" else "")


def _program(form: Form) -> tuple[str, int]:
    fragments, count = {}, 0
    for matrix in _MATRICES:
        fragments[matrix] = kernel.vector(count, form.registers(matrix))
        count += form.registers(matrix)
    lines = ["ld.param.u32 %step, [stride];"]
    for matrix, layout in zip(_MATRICES, form.layouts * 2, strict=True):
        suffix = f"{matrix}.sync.aligned.{layout}.{form.shape}.global.{form.type_of(matrix)}"
        lines.append(f"ld.param.u64 %pointer, [{matrix}_matrix];")
        if matrix != "d":
            lines.append(f"wmma.load.{suffix} {fragments[matrix]}, [%pointer], %step;")
        else:
            lines.append(
                f"wmma.mma.sync.aligned.{form.opcode} {', '.join(fragments[name] for name in 'dabc')};"
            )
            lines.append(f"wmma.store.{suffix} [%pointer], {fragments['d']}, %step;")
    parameters = (*(f".u64 {matrix}_matrix" for matrix in _MATRICES), ".u32 stride")
    return kernel.kernel(
        "\n".join(lines), count, count, parameters=parameters, width=form.register_bytes
    ), count


def generate(seed: int) -> Iterator[Case]:
    for index, form in enumerate(forms()):
        ptx, registers = _program(form)
        for style in (STYLES[index // 23 * 2], STYLES[index // 23 * 2 + 1]):
            name = f"{form.opcode}/{style}"
            values = Values.of(Rng(seed, name), style, form.element, form.d_type)
            stride = values.rng.choice((32, 48, 64))
            size = {matrix: _LINES * stride * element_bytes(form.type_of(matrix)) for matrix in _MATRICES}
            dump = kernel.register_outputs(_THREADS, registers, form.register_bytes)
            buffers = {
                "inputs": np.zeros_like(dump),
                "out": dump,
                "a": values.factors(form.element, size["a"]),
                "b": values.factors(form.element, size["b"]),
                "c": values.accumulators(form.c_type, size["c"]),
                "d": np.full(size["d"], kernel.POISON, np.uint8),
            }
            yield Case(name, ptx, buffers, (*map(Pointer, buffers), struct.pack("<I", stride)), ("out", "d"))
