"""mov, with packing and unpacking."""

from __future__ import annotations

from shmoo.emulator.isa.instruction import ROW, Decoded, Instruction, Op, Taint, instruction
from shmoo.emulator.isa.scalar.operands import extension, rows, write
from shmoo.ptx.ir import Operand, registers_in
from shmoo.ptx.types import TYPES, PtxType


def _copy(kind: PtxType, target: int, source: int) -> list[Op]:
    if kind.size == 16:
        return [Op("mov.b64", [target + ROW * row], [source + ROW * row]) for row in (0, 2)]
    return [Op(f"mov.{rows(kind)}", [target], [source])]


@instruction("mov")
def decode_mov(ins: Instruction) -> Decoded:
    kind = ins.take_type()
    ins.taint = Taint.COPY
    targets, sources = ins.items(0), ins.items(1)
    if not targets or not sources:
        raise ins.unsupported("a vector is empty")
    if ins.take("v2", "v4", "v8") or len(targets) == len(sources) == 1:
        return _copy_each(ins, kind, targets, sources)
    if len(sources) > 1:
        return _pack(ins, kind, _part(ins, kind, len(sources)))
    return _unpack(ins, kind, _part(ins, kind, len(targets)))


def _read_first(ins: Instruction, source: Operand, kind: PtxType, ops: list[Op]) -> int:
    """Binds a source, and saves it if one of several results would overwrite it."""
    bound = ins.source(source, kind)
    if len(ins.items(0)) == 1 or set(registers_in(source)).isdisjoint(registers_in(ins.operand(0))):
        return bound
    saved = ins.scratch(kind)
    ops += _copy(kind, saved, bound)
    return saved


def _copy_each(
    ins: Instruction, kind: PtxType, targets: tuple[Operand, ...], sources: tuple[Operand, ...]
) -> list[Op]:
    if len(targets) != len(sources):
        raise ins.unsupported("the vectors differ in length")
    ops: list[Op] = []
    values = [_read_first(ins, source, kind, ops) for source in sources]
    for target, value in zip(targets, values, strict=True):
        result = ins.result(target, kind)
        if len(targets) > 1 or kind.size == 16 or not ins.copy_into(result, value):
            ops += _copy(kind, result, value)
        ops += extension(ins, target, kind, result)
    return ops


def _part(ins: Instruction, kind: PtxType, count: int) -> PtxType:
    if count not in (2, 4) or kind.size < count:
        raise ins.unsupported(f"a .{kind.name} cannot have {count} parts")
    return TYPES[f"b{kind.bits // count}"]


def _pack(ins: Instruction, kind: PtxType, part: PtxType) -> list[Op]:
    parts = [ins.source(item, part) for item in ins.items(1)]
    if part.bits == 8:
        return write(ins, "pack.b8", kind, parts if len(parts) == 4 else parts + parts)
    whole = ins.result(0, kind)
    if part.bits == 64:
        return _copy(part, whole + ROW * 2, parts[1]) + _copy(part, whole, parts[0])
    # The low rows come last, since a source can only be the low part of the result's own register.
    return [
        Op(f"pack.{part.name}", [whole + ROW * (first * part.bits // 32)], parts[first : first + 2])
        for first in reversed(range(0, len(parts), 2))
    ]


def _unpack(ins: Instruction, kind: PtxType, part: PtxType) -> list[Op]:
    ops: list[Op] = []
    whole, parts = (
        _read_first(ins, ins.operand(1), kind, ops),
        [ins.result(item, part) for item in ins.items(0)],
    )
    if part.bits == 64:
        return ops + _copy(part, parts[0], whole) + _copy(part, parts[1], whole + ROW * 2)
    for first in range(0, len(parts), 2):
        row, start = divmod(first * part.bits, 32)
        ops.append(Op(f"unpack.{part.name}", parts[first : first + 2], [whole + ROW * row], start))
    return ops
