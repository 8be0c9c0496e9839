"""Comparison and selection."""

from __future__ import annotations

from typing import NamedTuple

from shmoo.emulator.isa.instruction import ROW, Decoded, Instruction, Op, Taint, instruction
from shmoo.emulator.isa.scalar.float_form import element, is_packed
from shmoo.emulator.isa.scalar.operands import (
    BITS,
    FLOATS,
    INTEGERS,
    WORDS,
    as_integer,
    compute,
    result_pair,
    rows,
    sources,
    write,
)
from shmoo.ptx.types import PtxType

# A relation is the set of outcomes for which it holds.
_LESS, _EQUAL, _GREATER, _UNORDERED = 1, 2, 4, 8
_ORDERED = _LESS | _EQUAL | _GREATER
_FLUSHES, _HIGH_HALVES = 1 << 8, 1 << 9  # further options, for the 16-bit floats

RELATIONS = {
    "eq": _EQUAL,
    "ne": _LESS | _GREATER,
    "lt": _LESS,
    "le": _LESS | _EQUAL,
    "gt": _GREATER,
    "ge": _GREATER | _EQUAL,
}
_RELATION_NAMES = {outcomes: name for name, outcomes in RELATIONS.items()}
_MIRRORED = {"gt": "lt", "le": "ge"}
_UNSIGNED_RELATIONS = RELATIONS | {"lo": _LESS, "ls": _LESS | _EQUAL, "hi": _GREATER, "hs": _GREATER | _EQUAL}
_FLOAT_RELATIONS = {
    **RELATIONS,
    **{f"{name}u": outcomes | _UNORDERED for name, outcomes in RELATIONS.items()},
    "num": _ORDERED,
    "nan": _UNORDERED,
}

# And a test is a set of classes. Zero counts as normal.
_NORMAL, _SUBNORMAL, _INFINITE, _NAN = 1, 2, 4, 8
_TESTS = {
    "finite": _NORMAL | _SUBNORMAL,
    "infinite": _INFINITE,
    "number": _NORMAL | _SUBNORMAL | _INFINITE,
    "notanumber": _NAN,
    "normal": _NORMAL,
    "subnormal": _SUBNORMAL,
}
_TYPES = (*BITS, *INTEGERS, *FLOATS)
_FLOAT_ONES = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _compare(suffix: str, options: int, result: int, a: int, b: int) -> Op:
    if suffix not in WORDS:
        return Op(f"setp.{suffix}", [result], [a, b], options)
    relation = _RELATION_NAMES[options & _ORDERED]
    if relation in _MIRRORED:
        relation, a, b = _MIRRORED[relation], b, a
    return Op(f"setp.{relation}.{'b32' if relation in ('eq', 'ne') else suffix}", [result], [a, b])


class _Comparison(NamedTuple):
    suffix: str
    options: int
    kind: PtxType
    a: int
    b: int
    combiner: str | None
    other: int  # the predicate that it is combined with

    def first(self, result: int) -> list[Op]:
        return self._op(result, self.a, self.b, self.options)

    def second(self, result: int) -> list[Op]:
        """That of the high elements if there are two, and else the opposite of the first."""
        if self.kind.name == "f32x2":
            return self._op(result, self.a + ROW, self.b + ROW, self.options)
        change = _HIGH_HALVES if is_packed(self.kind) else _ORDERED | _UNORDERED
        return self._op(result, self.a, self.b, self.options ^ change)

    def _op(self, result: int, a: int, b: int, options: int) -> list[Op]:
        compare = _compare(self.suffix, options, result, a, b)
        return (
            [compare, Op(f"{self.combiner}.b32", [result], [result, self.other])]
            if self.combiner
            else [compare]
        )


def _comparison(ins: Instruction, kind: PtxType) -> _Comparison:
    relations = {"f": _FLOAT_RELATIONS, "s": RELATIONS}.get(kind.kind, _UNSIGNED_RELATIONS)
    options, combiner = relations[ins.require(*relations)], ins.take("and", "or", "xor")
    suffix = element(kind) if kind.kind == "f" else as_integer(kind)
    if kind.kind == "f" and ins.flag("ftz"):
        options |= _FLUSHES
        suffix = "ftz.f32" if suffix == "f32" else suffix
    a, b, other = sources(ins, kind, kind, "pred") if combiner else (*sources(ins, kind, kind), 0)
    return _Comparison(suffix, options, kind, a, b, combiner, other)


@instruction("setp")
def decode_set_predicate(ins: Instruction) -> Decoded:
    comparison, (p, q) = _comparison(ins, ins.take_type(*_TYPES)), result_pair(ins, "pred")
    has_second = ins.pair(0)[1] is not None
    if not has_second and not comparison.combiner:
        return comparison.first(p)
    # Either result may be the predicate that both are combined with.
    first, second = ins.scratch("pred"), ins.scratch("pred")
    if not has_second:
        return [*comparison.first(first), Op("mov.b32", [p], [first])]
    copies = [Op("mov.b32", [p], [first]), Op("mov.b32", [q], [second])]
    return comparison.first(first) + comparison.second(second) + copies


@instruction("set")
def decode_set(ins: Instruction) -> Decoded:
    result, kind = ins.take_type(*_TYPES), ins.take_type(*_TYPES)
    comparison, truth = _comparison(ins, kind), ins.scratch("pred")
    bits = result.bits // 2 if is_packed(kind) else result.bits
    true = _FLOAT_ONES.get(element(result), (1 << bits) - 1)
    if true >> bits:
        raise ins.unsupported(f"two results do not fit in a .{result.name}")
    select, raw = f"selp.{rows(result)}", rows(result)
    low_choice = [ins.literal(true, raw), ins.literal(0, raw), truth]
    if not is_packed(kind):
        return comparison.first(truth) + write(ins, select, result, low_choice)
    low, high = ins.scratch(raw), ins.scratch(raw)
    return [
        *comparison.first(truth),
        Op(select, [low], low_choice),
        *comparison.second(truth),
        Op(select, [high], [ins.literal(true << bits, raw), ins.literal(0, raw), truth]),
        *write(ins, f"or.{raw}", result, [low, high]),
    ]


@instruction("testp")
def decode_test(ins: Instruction) -> Decoded:
    kind = ins.take_type("f32", "f64")
    return compute(ins, f"testp.{kind.name}", "pred", kind, options=_TESTS[ins.require(*_TESTS)])


@instruction("selp")
def decode_select(ins: Instruction) -> Decoded:
    kind = ins.take_type(*BITS, *INTEGERS, "f32", "f64")
    ins.taint = Taint.SELECT
    return compute(ins, f"selp.{rows(kind)}", kind, kind, kind, "pred")


@instruction("slct")
def decode_select_by_sign(ins: Instruction) -> Decoded:
    kind, tested = ins.take_type(*BITS, *INTEGERS, "f32", "f64"), ins.take_type("s32", "f32")
    suffix = "ftz.f32" if tested.kind == "f" and ins.flag("ftz") else tested.name
    (a, b, c), takes_a = sources(ins, kind, kind, tested), ins.scratch("pred")
    test = _compare(suffix, RELATIONS["ge"], takes_a, c, ins.literal(0, "b32"))
    return [test, *write(ins, f"selp.{rows(kind)}", kind, [a, b, takes_a])]
