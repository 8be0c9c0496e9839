"""Turns a function of arrays into an instruction that applies it to its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from shmoo.emulator._float_ops import Operation
from shmoo.emulator.instruction import Instruction, Reader, Run, Writer
from shmoo.emulator.lanes import Array
from shmoo.emulator.operands import broadcast
from shmoo.emulator.ptx_types import TYPES, PtxType

if TYPE_CHECKING:
    from shmoo.emulator.warp import Warp

Function: TypeAlias = Callable[..., Array]

WORDS = ("u32", "s32")
INTEGERS = ("u16", "u32", "u64", "s16", "s32", "s64")
BITS = ("b16", "b32", "b64")


def elementwise(ins: Instruction, function: Function, result: PtxType | str, *sources: PtxType | str) -> Run:
    """`d = function(a, b, ...)`. An integer result that is too wide is cut to the destination's type."""
    readers = source_readers(ins, *sources, as_bits=isinstance(function, Operation))
    return bind(function, ins.writer(0, result), readers)


def source_readers(ins: Instruction, *sources: PtxType | str, as_bits: bool = False) -> list[Reader]:
    if len(ins.operands) != 1 + len(sources):
        raise ins.unsupported(f"expected {1 + len(sources)} operands, found {len(ins.operands)}")
    reader = ins.bits_reader if as_bits else ins.reader
    return [reader(index, kind) for index, kind in enumerate(sources, start=1)]


def bind(function: Function, write: Writer, readers: Sequence[Reader]) -> Run:
    """The common operand counts are spelled out, because this is the emulator's innermost loop."""
    match readers:
        case [a]:
            return lambda warp, mask: write(warp, mask, function(a(warp)))
        case [a, b]:
            return lambda warp, mask: write(warp, mask, function(a(warp), b(warp)))
        case [a, b, c]:
            return lambda warp, mask: write(warp, mask, function(a(warp), b(warp), c(warp)))
    return lambda warp, mask: write(warp, mask, function(*(read(warp) for read in readers)))


def derived(
    ins: Instruction, function: Callable[..., Any], *indices: int, kind: PtxType = TYPES["u32"]
) -> Reader:
    """Reads a function of some integer operands, computed only once if they are constant."""
    if all(ins.is_constant(index) for index in indices):
        value = function(*(broadcast(ins.constant(index), kind) for index in indices))
        return lambda warp: value
    readers = [ins.reader(index, kind) for index in indices]
    if len(readers) == 1:
        only = readers[0]
        return lambda warp: function(only(warp))
    return lambda warp: function(*[read(warp) for read in readers])


def pair_writer(ins: Instruction, first_kind: PtxType | str) -> Callable[[Warp, int, Array, Array], None]:
    """Writes `d|p`, where the predicate is optional."""
    first, second = ins.pair(0)
    write_first = ins.writer(first, first_kind)
    write_second = None if second is None else ins.writer(second, "pred")

    def write(warp: Warp, mask: int, values: Array, flags: Array) -> None:
        write_first(warp, mask, values)
        if write_second:
            write_second(warp, mask, flags)

    return write


def bind_pair(
    ins: Instruction,
    function: Callable[..., tuple[Array, Array]],
    first_kind: PtxType | str,
    readers: Sequence[Reader],
) -> Run:
    """`d|p = function(a, b, ...)`."""
    write = pair_writer(ins, first_kind)
    return lambda warp, mask: write(warp, mask, *function(*[read(warp) for read in readers]))
