"""`mma.sync` on registers full of values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from shmoo.conformance.case import Case, Pointer
from shmoo.conformance.families.mma import kernel
from shmoo.conformance.families.mma.values import STYLES, Values, element_bytes
from shmoo.conformance.rng import Rng

_THREADS = 128


@dataclass(frozen=True)
class Form:
    m: int
    k: int
    d_type: str
    a_type: str
    b_type: str
    c_type: str
    option: str = ""
    layouts: str = "row.col"

    @property
    def opcode(self) -> str:
        types = f"{self.d_type}.{self.a_type}.{self.b_type}.{self.c_type}"
        return f"m{self.m}n8k{self.k}.{self.layouts}{self.option}.{types}"

    @property
    def register_bytes(self) -> int:
        return 8 if self.a_type == "f64" else 4

    def registers(self, elements: int, element: str) -> int:
        lanes = 8 if (self.k, self.a_type) == (4, "f16") else 32  # four small products share the warp
        return elements * element_bytes(element) // (lanes * self.register_bytes)


def forms() -> Iterator[Form]:
    for k, d in product((8, 16), ("f16", "f32")):
        yield Form(16, k, d, "f16", "f16", d)
    for k, element in ((8, "bf16"), (16, "bf16"), (4, "tf32"), (8, "tf32")):
        yield Form(16, k, "f32", element, element, "f32")
    for k, d, a, b in product((16, 32), ("f16", "f32"), ("e4m3", "e5m2"), ("e4m3", "e5m2")):
        yield Form(16, k, d, a, b, d)
    for (m, k), a, b, option in product(
        ((8, 16), (16, 16), (16, 32)), ("s8", "u8"), ("s8", "u8"), ("", ".satfinite")
    ):
        yield Form(m, k, "s32", a, b, "s32", option)
    for (m, k), rounding in product(((8, 4), (16, 4), (16, 8), (16, 16)), ("", ".rz", ".rm", ".rp")):
        yield Form(m, k, "f64", "f64", "f64", "f64", rounding)
    for layouts in ("row.col", "row.row", "col.col", "col.row"):
        for d, c in (("f16", "f16"), ("f32", "f16"), ("f32", "f32")):
            yield Form(8, 4, d, "f16", "f16", c, layouts=layouts)


def generate(seed: int) -> Iterator[Case]:
    for form in forms():
        width = form.register_bytes
        d, c = (form.registers(form.m * 8, element) for element in (form.d_type, form.c_type))
        a, b = form.registers(form.m * form.k, form.a_type), form.registers(8 * form.k, form.b_type)
        # D overwrites the first registers, so it always aliases C.
        operands = (kernel.vector(0, d), kernel.vector(c, a), kernel.vector(c + a, b), kernel.vector(0, c))
        ptx = kernel.kernel(
            f"mma.sync.aligned.{form.opcode} {', '.join(operands)};", c + a + b, d, width=width
        )
        for style in STYLES[:2] if form.d_type == "s32" else STYLES:
            name = f"{form.opcode}/{style}"
            values = Values.of(Rng(seed, name), style, form.a_type, form.d_type)
            inputs = kernel.register_inputs(
                _THREADS,
                values.accumulators(form.c_type, _THREADS * width * c),
                values.factors(form.a_type, _THREADS * width * a),
                values.factors(form.b_type, _THREADS * width * b),
            )
            buffers = {"inputs": inputs, "out": kernel.register_outputs(_THREADS, d, width)}
            yield Case(name, ptx, buffers, tuple(map(Pointer, buffers)), ("out",), block=(_THREADS, 1, 1))
