"""Fuses a multiplication into the additions that use it, as the assembler does when neither names a rounding.

The rule comes from recordings of Hopper. A product is fused if every use of it, through any `mov` and `neg`,
is such an addition or subtraction in the same basic block. Sums that are a product's only use are decided
first, then the rest in program order. Where two products meet in one sum, the one with fewer uses wins, else
the first; the loser is not fused into any sum that is decided later.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from shmoo.emulator import floats
from shmoo.emulator.instruction import Instruction, Run
from shmoo.emulator.instructions.scalar.elementwise import Function
from shmoo.emulator.lanes import Array, lanes_of
from shmoo.emulator.syntax import Register, Statement

if TYPE_CHECKING:
    from shmoo.emulator import module
    from shmoo.emulator.warp import Warp

_FORMAT = r"(?P<ftz>\.ftz)?(?P<sat>\.sat)?\.(?P<type>b?f16|b?f16x2|f32|f64)"
_PRODUCT = re.compile(f"mul{_FORMAT}")
_SUM = re.compile(f"(add|sub){_FORMAT}")
_COPY = re.compile(r"mov\.\w+|neg(\.ftz)?\.b?f\w+")
_NAME = re.compile(r"[%A-Za-z_$][\w$]*")


@dataclass
class _Product:
    index: int
    format: tuple[str | None, str]
    fusable: bool = True
    sums: int = 0


class _Term(NamedTuple):
    product: _Product
    negated: bool


class _Plan(NamedTuple):
    """For each sum, by its index: which operand (1 or 2) is which product."""

    sums: dict[int, tuple[int, _Term]]
    products: set[int]


class _Factors(dict[object, tuple[Array, Array]]):
    """What each fused multiplication last multiplied in a warp."""

    def __init__(self, warp: Warp) -> None:
        super().__init__()


def _slots(statement: Statement, text: str) -> Iterator[int]:
    found = map(statement.scope.find, _NAME.findall(text))
    return (register.slot for register in found if isinstance(register, Register))


class _Scan:
    """One pass over a function, which follows products from register to register within each block."""

    def __init__(self, function: module.Function) -> None:
        self.candidates: dict[int, list[tuple[int, _Term]]] = {}
        self._terms: dict[int, _Term] = {}
        self._written: set[int] = set()
        self._read_from_elsewhere: set[int] = set()
        left_behind: list[tuple[int, _Term]] = []
        for index, statement in enumerate(function.body.statements):
            if index in function.flow.leaders or statement.opcode.startswith("call"):
                left_behind += self._terms.items()
                self._terms, self._written = {}, set()
            self._visit(index, statement)
        for slot, term in (*left_behind, *self._terms.items()):
            term.product.fusable &= slot not in self._read_from_elsewhere

    def _visit(self, index: int, statement: Statement) -> None:
        first, _, rest = statement.operand_text.partition(",")
        is_plain = "{" not in statement.operand_text and "[" not in first
        sources = list(_slots(statement, rest if is_plain else statement.operand_text))
        self._read_from_elsewhere.update(slot for slot in sources if slot not in self._written)
        result = self._follow(index, statement, sources, is_plain)
        for slot in _slots(statement, first) if "[" not in first else ():
            replaced = self._terms.pop(slot, None)
            if statement.guard is None:
                self._written.add(slot)
                self._terms.update({slot: result} if result else {})
            elif replaced:
                replaced.product.fusable = False

    def _follow(self, index: int, statement: Statement, sources: list[int], is_plain: bool) -> _Term | None:
        """Notes how the statement uses products, and gives the product that it writes, if it writes one."""
        used = [self._terms[slot] for slot in sources if slot in self._terms]
        if used and is_plain and statement.guard is None and _COPY.fullmatch(statement.opcode):
            return _Term(used[0].product, used[0].negated ^ statement.opcode.startswith("neg"))
        addition = _SUM.fullmatch(statement.opcode) if used else None
        for term in used:
            is_doubled = sum(other.product is term.product for other in used) > 1
            fits = addition is not None and addition.group("ftz", "type") == term.product.format
            term.product.fusable &= fits and not is_doubled
            term.product.sums += 1
        if addition:
            operands = enumerate(statement.operand_text.split(",")[1:], start=1)
            slots = [(position, slot) for position, text in operands for slot in _slots(statement, text)]
            self.candidates[index] = [
                (place, self._terms[slot]) for place, slot in slots if slot in self._terms
            ]
        product = _PRODUCT.fullmatch(statement.opcode)
        if product and not product["sat"]:
            return _Term(_Product(index, (product["ftz"], product["type"])), negated=False)
        return None


def _fusable(operands: list[tuple[int, _Term]]) -> list[tuple[int, _Term]]:
    """A sum's operands that can still be fused, best first."""
    usable = (operand for operand in operands if operand[1].product.fusable)
    return sorted(usable, key=lambda operand: operand[1].product.sums)


def _has_sole_use(operands: list[tuple[int, _Term]]) -> bool:
    """Whether a sum is the only use of a product that it can fuse."""
    return any(term.product.sums == 1 for _, term in _fusable(operands))


def _make_plan(function: module.Function) -> _Plan:
    candidates = _Scan(function).candidates if _PRODUCT.search(function.syntax.body_text or "") else {}
    sums: dict[int, tuple[int, _Term]] = {}
    for index in sorted(candidates, key=lambda index: not _has_sole_use(candidates[index])):
        if ranked := _fusable(candidates[index]):
            sums[index] = ranked[0]
        for _, loser in ranked[1:]:
            loser.product.fusable = False
    return _Plan(sums, {term.product.index for _, term in sums.values()})


# A cache with weak keys, so that it does not keep a device and its memory alive.
_PLANS: WeakKeyDictionary[module.Function, _Plan] = WeakKeyDictionary()


def _plan(function: module.Function) -> _Plan:
    if function not in _PLANS:
        _PLANS[function] = _make_plan(function)
    return _PLANS[function]


def keeping_factors(ins: Instruction, multiply: Run, kind: str) -> Run:
    """Makes a multiplication remember its operands, if a sum is fused with it."""
    if ins.index not in _plan(ins.function).products:
        return multiply
    read_a, read_b, key = ins.reader(1, kind), ins.reader(2, kind), (ins.function, ins.index)

    def run(warp: Warp, mask: int) -> None:
        a, b, factors = read_a(warp), read_b(warp), warp.state(_Factors)
        if mask != warp.live and key in factors:  # other lanes may not have used theirs yet
            a, b = np.where(lanes_of(mask), (a, b), factors[key])
        factors[key] = a, b
        multiply(warp, mask)

    return run


def is_fused(ins: Instruction) -> bool:
    return ins.index in _plan(ins.function).sums


def fused_sum(ins: Instruction, fma: Function, kind: str) -> Run:
    """An addition or subtraction, as the fused multiply-add that the assembler makes of it."""
    position, term = _plan(ins.function).sums[ins.index]
    negate = floats.operation("neg", kind, [kind], keep_payload=kind == "f64")
    negates_product = term.negated ^ (ins.name == "sub" and position == 2)
    negates_addend = ins.name == "sub" and position == 1
    read, write, key = ins.reader(3 - position, kind), ins.writer(0, kind), (ins.function, term.product.index)

    def run(warp: Warp, mask: int) -> None:
        (a, b), c = warp.state(_Factors)[key], read(warp)
        write(warp, mask, fma(negate(a) if negates_product else a, b, negate(c) if negates_addend else c))

    return run
