"""Binds operands to closures that read or write all 32 lanes at once.

A register holds an immutable array in whichever dtype last wrote it, so a copy is a reference, and a
reader makes a view only when the type changes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from shmoo.emulator.lanes import FULL, WARP_SIZE, Array, frozen, lanes_of
from shmoo.emulator.ptx_types import TYPES, PtxType, raw_dtype
from shmoo.emulator.special_registers import special_register
from shmoo.emulator.syntax import Address, Immediate, Name, Operand, Register, Variable

if TYPE_CHECKING:
    from shmoo.emulator.instruction import Instruction
    from shmoo.emulator.warp import Warp

Reader: TypeAlias = Callable[["Warp"], Array]
Writer: TypeAlias = Callable[["Warp", int, Array], None]

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)
_SINK = Name("_")


def broadcast(value: int, kind: PtxType) -> Array:
    """The low bits of an integer, in every lane."""
    if kind.kind == "pred":
        return frozen(np.full(WARP_SIZE, bool(value)))
    bits = (value & (1 << 8 * kind.size) - 1).to_bytes(kind.size, "little")
    return np.frombuffer(bits * WARP_SIZE, kind.dtype)


def _immediate(ins: Instruction, operand: Immediate, kind: PtxType) -> Array:
    numeric = kind.dtype.kind == "f"
    if numeric and not operand.float_size:
        return frozen(np.full(WARP_SIZE, operand.value, kind.dtype))
    if operand.float_size in (0, kind.size):
        return broadcast(operand.value, kind)
    if kind.size < 4 and not numeric:
        raise ins.unsupported(f"a float literal is used as .{kind.name}")
    literal = broadcast(operand.value, TYPES[f"f{8 * operand.float_size}"])
    return frozen(literal.astype(f"f{kind.size}").view(kind.dtype))


def reader(ins: Instruction, operand: Operand, kind: PtxType) -> Reader:
    if isinstance(operand, Immediate):
        values = _immediate(ins, operand, kind)
        return lambda warp: values
    if not isinstance(operand, Name):
        raise ins.unsupported("expected a register or a constant")
    found = ins.statement.scope.find(operand.text)
    if isinstance(found, Register):
        read = _register_reader(ins, found, kind)
    elif isinstance(found, Variable):
        return _variable_reader(ins, found, operand.offset, kind)
    elif special := special_register(ins, operand.text):
        read = _converted(special, kind)
    elif (function := ins.function.module.function_address(operand.text)) is not None:
        return reader(ins, Immediate(function), kind)
    else:
        raise ins.unsupported(f"the name {operand.text} is not known")
    if operand.offset:
        offset = broadcast(operand.offset, kind)
        return lambda warp: read(warp) + offset
    return (lambda warp: ~read(warp)) if operand.negated else read


def bits_reader(ins: Instruction, operand: Operand, kind: PtxType) -> Reader:
    """For code that only looks at bytes: the array has the type's size, but may have any dtype."""
    read, register = reader(ins, operand, kind), ins.register(operand)
    is_plain = isinstance(operand, Name) and not operand.offset and not operand.negated
    if not is_plain or register is None or register.type.size != kind.size:
        return read
    slot = register.slot
    return lambda warp: warp.registers[slot]


def _converted(read: Reader, kind: PtxType) -> Reader:
    dtype = kind.dtype

    def convert(warp: Warp) -> Array:
        values = read(warp)
        return values if values.dtype is dtype else values.astype(dtype)

    return convert


def _register_reader(ins: Instruction, register: Register, kind: PtxType) -> Reader:
    slot, dtype = register.slot, kind.dtype
    ins.reads.add(slot)
    if register.type.size < kind.size or (register.type.kind == "pred") != (kind.kind == "pred"):
        raise ins.unsupported(f"a .{register.type.name} register is read as .{kind.name}")
    if register.type.size > kind.size:
        wide, narrow = raw_dtype(register.type.size), raw_dtype(kind.size)
        return lambda warp: warp.registers[slot].view(wide).astype(narrow).view(dtype)

    def read(warp: Warp) -> Array:
        values = warp.registers[slot]
        return values if values.dtype is dtype else values.view(dtype)

    return read


def _variable_reader(ins: Instruction, variable: Variable, offset: int, kind: PtxType) -> Reader:
    locate = ins.function.address_of(ins, variable)
    known: dict[int, Array] = {}

    def read(warp: Warp) -> Array:
        base = locate(warp)
        if base not in known:
            known[base] = broadcast(base + offset, kind)
        return known[base]

    return read


def _coerce(values: Array, dtype: np.dtype[Any]) -> Array:
    return values.view(dtype) if values.itemsize == dtype.itemsize else values.astype(dtype)


def _discard(warp: Warp, mask: int, values: Array) -> None:
    """The sink, `_`."""


def writer(ins: Instruction, operand: Operand, kind: PtxType) -> Writer:
    if operand == _SINK:
        return _discard
    register = ins.register(operand)
    if register is None:
        raise ins.unsupported("a destination is not a register")
    if register.type.size < kind.size or (register.type.kind == "pred") != (kind.kind == "pred"):
        raise ins.unsupported(f"a .{register.type.name} register is written as .{kind.name}")
    ins.writes.add(register.slot)
    if register.type.size == kind.size:
        return _register_writer(register.slot, kind.dtype)
    code = "i" if kind.kind == "s" else "u"
    narrow, wide = np.dtype(f"{code}{kind.size}"), np.dtype(f"{code}{register.type.size}")
    write = _register_writer(register.slot, wide)
    return lambda warp, mask, values: write(warp, mask, _coerce(values, kind.dtype).view(narrow).astype(wide))


def _register_writer(slot: int, dtype: np.dtype[Any]) -> Writer:
    size = dtype.itemsize

    def write(warp: Warp, mask: int, values: Array) -> None:
        if values.itemsize != size or (size == 1 and values.dtype is not dtype):
            values = _coerce(values, dtype)
        if mask == warp.live:  # what exited lanes hold no longer matters
            warp.registers[slot] = values
        else:
            old = warp.registers[slot]
            old = old if old.dtype is values.dtype else old.view(values.dtype)
            warp.registers[slot] = np.where(lanes_of(mask), values, old)

    return write


def _exact_slots(ins: Instruction, items: Sequence[Operand], kind: PtxType) -> list[int] | None:
    """The slots of a vector that holds nothing but registers of the type's own size."""
    registers = [ins.register(item) for item in items]
    slots = [register.slot for register in registers if register and register.type.size == kind.size]
    return slots if len(slots) == len(items) else None


def block_reader(ins: Instruction, items: Sequence[Operand], kind: PtxType) -> Reader:
    readers = [reader(ins, item, kind) for item in items]
    shape = len(items), WARP_SIZE
    return lambda warp: np.concatenate([read(warp) for read in readers]).reshape(shape)


def block_writer(ins: Instruction, items: Sequence[Operand], kind: PtxType) -> Writer:
    writers = [writer(ins, item, kind) for item in items]
    slots = _exact_slots(ins, items, kind)

    def write(warp: Warp, mask: int, block: Array) -> None:
        rows = np.ascontiguousarray(_coerce(block, kind.dtype))
        if slots is not None and mask == FULL:
            registers = warp.registers
            for slot, row in zip(slots, rows, strict=True):
                registers[slot] = row
        else:
            for write_row, row in zip(writers, rows, strict=True):
                write_row(warp, mask, row)

    return write


def address_base(ins: Instruction, operand: Address) -> Reader:
    """An address without its offset, in the width of its register: 32-bit addresses wrap."""
    if operand.base is None:
        return reader(ins, Immediate(0), TYPES["u64"])
    register = ins.register(operand.base)
    if register:
        ins.address_reads.add(register.slot)
    return reader(ins, operand.base, TYPES["u32" if register and register.type.size == 4 else "u64"])


def address(ins: Instruction, operand: Address) -> Reader:
    read = address_base(ins, operand)
    if not operand.offset:
        return lambda warp: read(warp).astype(_U64, copy=False)
    offsets = {_U32: broadcast(operand.offset, TYPES["u32"]), _U64: broadcast(operand.offset, TYPES["u64"])}

    def with_offset(warp: Warp) -> Array:
        base = read(warp)
        total: Array = base + offsets[base.dtype]
        return total.astype(_U64, copy=False)

    return with_offset
