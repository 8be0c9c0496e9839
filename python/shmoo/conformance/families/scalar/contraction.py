"""Multiplications and additions that name no rounding mode, which the assembler may fuse."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from shmoo.conformance.case import Case
from shmoo.conformance.families.scalar import values
from shmoo.conformance.families.scalar.form import Form, build_case, spellings
from shmoo.conformance.rng import Rng

EXPRESSIONS = 90
_KINDS = ("f32", "f64", "f16", "f16x2", "bf16", "bf16x2")
# %d and %f are stored; T is the float type and B the bit type of its size.
_PATTERNS = (
    "mul.T %f, %a, %b; {add|sub}.T %d, {%f, %c|%c, %f}; mov.B %f, %e;",
    "mul.T %f, %a, %b; add.T %d, %f, %c;",
    "mul.T %f, %a, %b; add.T %d, %f, %c; {sub|mul}.T %f, %e, %f;",
    "mul.T %f, %a, %b; mul.T %d, %c, %e; {add|sub}.T %d, {%f, %d|%d, %f};{| mov.B %f, %e;}",
    "mul.T %f, %a, %b; {neg.T|abs.T|mov.B} %f, %f; add.T %d, %f, %c; mov.B %f, %e;",
    "{mul.rn.T %f, %a, %b; add|mul.T %f, %a, %b; add.rn}.T %d, %f, %c; mov.B %f, %e;",
    "mul.T %f, %a, %b; mov.B %d, %e; @%g add.T %d, %f, %c; mov.B %f, %e;",
    "mul.T %f, %a, %b; {@%g ret|bar.sync 0}; add.T %d, %f, %c; mov.B %f, %e;",
    "mov.B %f, %e; @%g mul.T %f, %a, %b; add.T %d, %f, %c; mov.B %f, %e;",
)


def _form(body: str, kind: str, label: str = "") -> Form:
    body = body.replace(".T", f".{kind}").replace(".B", f".b{values.width(kind)}")
    return Form(body, dict.fromkeys("df", kind), {**dict.fromkeys("abce", kind), "g": "pred"}, label)


def _patterns() -> Iterator[Form]:
    for kind in _KINDS:
        for pattern in _PATTERNS if kind in _KINDS[:3] else _PATTERNS[:1]:
            yield from (_form(body, kind) for body in spellings(pattern))
    for body in spellings("mul{|.ftz|.sat}.f32 %d, %a, %b; add{|.ftz|.sat}.f32 %d, %d, %c; mov.B %f, %e;"):
        yield _form(body, "f32")


def _tree(rng: Rng, depth: int, operations: dict[frozenset[str], str]) -> str:
    """Adds a random expression, and gives its register. No pair of operands recurs: ptxas would merge it."""
    if not depth or rng.chance(0.15):
        return f"%{rng.choice('abce')}"
    left, right = _tree(rng, depth - 1, operations), _tree(rng, depth - 1, operations)
    pair, result = frozenset((left, right)), f"%t{len(operations)}"
    if len(pair) == 1 or pair in operations:
        return left
    operations[pair] = f"{rng.choice(('mul', 'mul', 'add', 'sub'))}.T {result}, {left}, {right};"
    return result


def _expressions(seed: int) -> Iterator[Form]:
    for index in range(EXPRESSIONS):
        rng = Rng(seed, "expression", index)
        operations: dict[frozenset[str], str] = {}
        results = [f"mov.B %{register}, {_tree(rng, 3, operations)};" for register in "df"]
        body = "\n".join([".reg .B %t<16>;", *operations.values(), *results])
        yield _form(body, _KINDS[index % len(_KINDS)], f"expression {index}")


def _shared_products(seed: int) -> Iterator[Form]:
    """Several sums that draw on the same few products, and so compete for them."""
    factors = ("%a, %b", "%c, %e", "%a, %c", "%b, %e")
    for index in range(EXPRESSIONS):
        rng, kind = Rng(seed, "shared", index), _KINDS[index % 3]
        products = [f"%t{number}" for number in range(rng.integer(1, 5))]
        lines = [f"mul.{kind} {product}, {pair};" for product, pair in zip(products, factors, strict=False)]
        pairs = {
            tuple(sorted((rng.choice(products), rng.choice((*products, "%a", "%b", "%c", "%e")))))
            for _ in range(rng.integer(2, 9))
        }
        results: dict[str, str] = {}
        for pair in sorted(
            (pair for pair in pairs if pair[0] != pair[1]), key=lambda pair: Rng(index, *pair).raw(4)
        ):
            left, right = pair if rng.chance(0.5) else pair[::-1]
            lines.append(f"{rng.choice(('add', 'sub'))}.{kind} %s{len(results)}, {left}, {right};")
            results[f"s{len(results)}"] = kind
        body = "\n".join([f".reg .b{values.width(kind)} %t<4>;", *lines])
        yield Form(body, results, dict.fromkeys("abce", kind), f"shared products {index}")


def _moderate(rng: Rng, kind: str, threads: int) -> values.Bits:
    """Full fractions and like exponents, where fusing shows most. No NaNs: operands may be commuted."""
    if kind == "pred":
        return values.draw(rng, kind, threads)
    exponent_bits, fraction_bits = values.FLOATS[kind.removesuffix("x2")]
    copies = 1 + (1 << 16) * kind.endswith("x2")
    one = ((1 << exponent_bits - 1) - 1) << fraction_bits
    free = 1 << exponent_bits + fraction_bits | (2 << fraction_bits) - 1  # the sign, and 0.5 to 2
    bits: values.Bits = rng.bits(threads, np.uint64) & np.uint64(free * copies) ^ np.uint64(one * copies)
    return bits


def cases(seed: int, threads: int, target: str) -> Iterator[Case]:
    for form in chain(_patterns(), _expressions(seed), _shared_products(seed)):
        rng = Rng(seed, form.name)
        yield build_case(
            form, {name: _moderate(rng, kind, threads) for name, kind in form.sources.items()}, target
        )
