"""Turns a statement into a native instruction, the first time that it runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from shmoo.emulator._core import NONE, has_op
from shmoo.emulator.isa.instruction import DECODERS, Instruction, Op, Run
from shmoo.emulator.machine.code import Code, Library
from shmoo.emulator.machine.errors import Unsupported
from shmoo.emulator.machine.module import Kernel

_has_op = lru_cache(maxsize=4096)(has_op)


@lru_cache(maxsize=4096)
def _decoder_name(opcode: str) -> str:
    while opcode and opcode not in DECODERS:
        opcode = opcode.rpartition(".")[0]
    return opcode


def gaps_in(library: Library, kernel: Kernel) -> Iterator[Unsupported]:
    """What is not modelled of all that the kernel could run. This defines nothing."""
    for function in kernel.reachable:
        for index in range(len(function.statements)):
            try:
                _translate(library, library.code(kernel, function), index)
            except Unsupported as gap:
                yield gap


def _translate(library: Library, code: Code, index: int) -> tuple[Instruction, Sequence[Op], Run | None]:
    statement = code.function.statements[index]
    name = _decoder_name(statement.opcode)
    if not name or statement.problem:
        raise Unsupported(statement.problem if name else "the instruction is not modelled", code.site(index))
    ins = Instruction(library, code, index, name)
    decoded = DECODERS[name](ins)
    if ins.modifiers:
        raise ins.unsupported(f"the modifier .{ins.modifiers[0]} is not modelled here")
    ops = [ins.call_out] if callable(decoded) else [decoded] if isinstance(decoded, Op) else decoded
    if not all(_has_op(op.name) for op in ops):
        raise ins.unsupported("this form of it is not modelled")
    return ins, ops, decoded if callable(decoded) else None


def decode(library: Library, code: Code, index: int) -> None:
    ins, ops, call_out = _translate(library, code, index)
    statement, number = ins.statement, library.add_site(ins.site)
    library.call_outs[number] = call_out
    code.native.define(
        index,
        number,
        [*ins.before, *ops, *ins.after],
        len(ins.before),
        code.operands[statement.guard] if statement.guard else NONE,
        statement.guard_negated,
        ins.target,
        list(ins.reads),
        list(ins.writes),
        list(ins.address_reads),
        ins.taint,
        ins.meeting,
        ins.members,
        ins.opcode,
    )
