"""A form is one spelling of an instruction; this wraps it in a kernel that runs it once in each thread."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.conformance.case import Case, Comparison, Pointer
from shmoo.conformance.families.scalar import values
from shmoo.conformance.rng import Rng

BLOCK = 128
_POISON = 0xCD


@dataclass(frozen=True)
class Form:
    """`body` reads the registers named in `sources` and writes those in `results`; both give value kinds."""

    body: str
    results: Mapping[str, str]
    sources: Mapping[str, str]
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or self.body.replace("%", "")


def spellings(pattern: str) -> Iterator[str]:
    """Expands `add{|.sat}.{s|u}32`. Only braces that hold a `|` are choices."""
    parts = re.split(r"\{([^{}]*\|[^{}]*)\}", pattern)
    options = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    return ("".join(choice) for choice in itertools.product(*options))


def forms(pattern: str, result: str, *sources: str, operands: str = "") -> Iterator[Form]:
    """Each spelling of `pattern`, writing %d from %a, %b, %c and %e. The kind `T` is the opcode's type."""
    registers = "abce"[: len(sources)]
    operands = operands or ", ".join(f"%{register}" for register in "d" + registers)
    for opcode, operand_text in itertools.product(spellings(pattern), spellings(operands)):
        kinds = [opcode.rsplit(".", 1)[-1] if kind == "T" else kind for kind in (result, *sources)]
        results = {"d": kinds[0], **({"p": "pred"} if "%p" in operand_text else {})}
        yield Form(f"{opcode} {operand_text};", results, dict(zip(registers, kinds[1:], strict=True)))


def draw_sources(form: Form, rng: Rng, threads: int) -> dict[str, values.Bits]:
    drawn = {register: values.draw(rng, kind, threads) for register, kind in form.sources.items()}
    kind = form.sources.get("a")
    if kind == form.sources.get("b") and kind not in (None, "pred", "count", "byte", "lane"):
        drawn["b"] = values.related(rng, form.sources["b"], drawn["b"], drawn["a"])
    return drawn


def build_case(
    form: Form, sources: Mapping[str, values.Bits], target: str, compare: Comparison | None = None
) -> Case:
    threads = len(next(iter(sources.values())))
    buffers: dict[str, NDArray[Any]] = {
        register: sources[register].astype(f"u{values.width(kind) // 8}")
        for register, kind in form.sources.items()
    }
    for register, kind in form.results.items():
        buffers[register] = np.full(threads * values.width(kind) // 8, _POISON, np.uint8)
    return Case(
        name=form.name,
        ptx=_kernel(form, target),
        buffers=buffers,
        arguments=tuple(Pointer(register) for register in buffers),
        outputs=tuple(form.results),
        grid=(threads // BLOCK, 1, 1),
        block=(BLOCK, 1, 1),
        compare=compare,
    )


def _kernel(form: Form, target: str) -> str:
    registers = {**form.sources, **form.results}
    lines = [
        ".reg .b32 %thread, %block, %flag;",
        ".reg .b64 %address;",
        *(f".reg .{_register_type(kind)} %{register};" for register, kind in registers.items()),
        "mov.u32 %thread, %tid.x;",
        "mov.u32 %block, %ctaid.x;",
        f"mad.lo.u32 %thread, %block, {BLOCK}, %thread;",
        *(line for register, kind in form.sources.items() for line in _load(register, kind)),
        form.body,
        *(line for register, kind in form.results.items() for line in _store(register, kind)),
        "ret;",
    ]
    parameters = ", ".join(f".param .u64 {register}_buffer" for register in registers)
    header = f".version 8.8\n.target {target}\n.address_size 64\n.visible .entry kernel({parameters})\n"
    return header + "{\n" + "\n".join(lines) + "\n}\n"


def _register_type(kind: str) -> str:
    return "pred" if kind == "pred" else f"b{max(16, values.width(kind))}"


def _locate(register: str, kind: str) -> Iterator[str]:
    yield f"ld.param.u64 %address, [{register}_buffer];"
    yield f"mad.wide.u32 %address, %thread, {values.width(kind) // 8}, %address;"


def _load(register: str, kind: str) -> Iterator[str]:
    yield from _locate(register, kind)
    if kind == "pred":
        yield "ld.global.u8 %flag, [%address];"
        yield f"setp.ne.u32 %{register}, %flag, 0;"
    else:
        yield f"ld.global.b{values.width(kind)} %{register}, [%address];"


def _store(register: str, kind: str) -> Iterator[str]:
    yield from _locate(register, kind)
    if kind == "pred":
        yield f"selp.u32 %flag, 1, 0, %{register};"
        yield "st.global.u8 [%address], %flag;"
    else:
        yield f"st.global.b{values.width(kind)} [%address], %{register};"
