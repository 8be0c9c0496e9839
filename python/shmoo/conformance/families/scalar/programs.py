"""Random programs: chains of 32-bit instructions with guards, immediates, shared registers and branches."""

from __future__ import annotations

from collections.abc import Iterator

from shmoo.conformance.families.scalar.form import Form, spellings
from shmoo.conformance.rng import Rng

PROGRAMS = 120
_BLOCKS = 4
_STEPS = 8
_REGISTERS = ("%d", "%f", "%g", "%h")
# R is a register, X a register or a constant, N a bit position and P a predicate.
_PATTERNS = (
    "{add|sub|mul.lo|mul.hi|min|max}.{u32|s32} R, R, X;",
    "{mad.lo|mad.hi|sad}.{u32|s32} R, R, X, R;",
    "{and|or|xor}.b32 R, R, X;",
    "{not.b32|neg.s32|brev.b32|popc.b32|clz.b32|cvt.s32.s8|cvt.u32.u16} R, R;",
    "{shl.b32|shr.u32|shr.s32} R, R, N;",
    "shf.{l|r}.wrap.b32 R, R, R, X;",
    "{bfe.u32 R, R|bfe.s32 R, R|bfi.b32 R, R, R}, N, N;",
    "{prmt.b32 R, R, R, X|lop3.b32 R, R, R, R, 150|selp.b32 R, X, X, P};",
    "setp.{eq|lt|ge}.{u32|s32} P, R, X;",
    "{add.rn.f32 R, R, %a|mul.rn.f32 R, R, %b|fma.rn.f32 R, R, %a, %b|cvt.rn.f32.s32 R, R};",
)


def _operand(rng: Rng, placeholder: str) -> str:
    if placeholder == "P":
        return rng.choice(("%p", "%q"))
    if placeholder == "N":
        return str(rng.integer(1, 24))
    if placeholder == "X" and rng.chance(0.4):
        return str(rng.integer(-(1 << 31), 1 << 31) >> rng.integer(0, 28))
    return rng.choice(_REGISTERS)


def _step(rng: Rng) -> str:
    spelling = rng.choice(list(spellings(rng.choice(_PATTERNS))))
    guard = rng.choice(("", "", "", "@P ", "@!P "))
    return "".join(_operand(rng, part) if part in "RXNP" else part for part in guard + spelling)


def programs(seed: int) -> Iterator[Form]:
    for index in range(PROGRAMS):
        rng = Rng(seed, "program", index)
        lines = [
            f"mov.b32 {register}, %{source};" for register, source in zip(_REGISTERS, "abce", strict=True)
        ]
        lines += ["setp.lt.s32 %p, %a, %b;", "setp.lt.u32 %q, %c, %e;"]
        for block in range(_BLOCKS):
            if rng.chance(0.5):
                lines.append(f"@{_operand(rng, 'P')} bra AFTER_{block};")
            lines += [_step(rng) for _ in range(_STEPS)]
            lines.append(f"AFTER_{block}:")
        results = {**dict.fromkeys("dfgh", "b32"), "p": "pred", "q": "pred"}
        yield Form("\n".join(lines), results, dict.fromkeys("abce", "b32"), f"program {index}")
