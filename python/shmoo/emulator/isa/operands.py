"""Binds an instruction's operands to rows of registers or constants, which is all that an op can work on.

Any other operand, such as a special register, is put in a scratch row by an op that runs first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shmoo.emulator._core import CORE_SCRATCH_ROWS, ROW, SCRATCH_ROWS, CtaValue, OpData
from shmoo.emulator.isa.special_registers import PER_LANE, SPECIAL_REGISTERS, Source, Special
from shmoo.emulator.machine.code import Code, rows_of
from shmoo.emulator.machine.errors import Unsupported
from shmoo.emulator.machine.launch import LaunchValue
from shmoo.emulator.machine.sites import Site
from shmoo.ptx.ir import (
    SINK,
    Address,
    Displaced,
    Immediate,
    Name,
    Negated,
    Operand,
    Pair,
    Register,
    Symbol,
    Variable,
    Vector,
)
from shmoo.ptx.types import TYPES, PtxType, as_type

_U32, _U64 = TYPES["u32"], TYPES["u64"]
_SINK_ROWS = 4  # the last of the scratch rows


class Op(NamedTuple):
    name: str
    results: Sequence[int] = ()
    sources: Sequence[int] = ()
    options: int | OpData = 0


def _signed(value: int) -> int:
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


class Binder:
    def __init__(self, code: Code, site: Site) -> None:
        self.code = code
        self.function = code.function
        self.site = site
        self.statement = site.statement
        self.operands = self.statement.operands
        self.before: list[Op] = []
        self.after: list[Op] = []
        # The registers that have been bound, in order.
        self.reads: dict[int, None] = {}
        self.writes: dict[int, None] = {}
        self.address_reads: dict[int, None] = {}
        self._scratch_rows = CORE_SCRATCH_ROWS

    def unsupported(self, reason: str) -> Unsupported:
        return Unsupported(reason, self.site)

    # What the operands are

    def operand(self, which: int | Operand) -> Operand:
        if not isinstance(which, int):
            return which
        if not 0 <= which < len(self.operands):
            raise self.unsupported(f"operand {which + 1} is missing")
        return self.operands[which]

    def items(self, which: int | Operand) -> tuple[Operand, ...]:
        """The elements of a vector; a lone operand is a vector of one."""
        operand = self.operand(which)
        return operand.items if isinstance(operand, Vector) else (operand,)

    def pair(self, which: int | Operand) -> tuple[Operand, Operand | None]:
        operand = self.operand(which)
        return (operand.first, operand.second) if isinstance(operand, Pair) else (operand, None)

    def register(self, which: int | Operand) -> Register | None:
        """The register that an operand names, if it names one."""
        operand = self.operand(which)
        if isinstance(operand, Negated | Displaced):
            return operand.register
        return operand if isinstance(operand, Register) else None

    def registers(self, which: int | Operand) -> list[int]:
        """The rows of the registers in a vector, which this does not count as read or written."""
        return [self.code.operands[found] for item in self.items(which) if (found := self.register(item))]

    def is_constant(self, which: int | Operand) -> bool:
        return isinstance(self.operand(which), Immediate)

    def constant(self, which: int | Operand) -> int:
        operand = self.operand(which)
        if not isinstance(operand, Immediate):
            raise self.unsupported("an operand that must be a constant is not")
        return operand.value

    def memory_operand(self, which: int | Operand) -> Address:
        operand = self.operand(which)
        if not isinstance(operand, Address):
            raise self.unsupported("expected an address in brackets")
        return operand

    # Their rows

    def literal(self, value: int, kind: PtxType | str) -> int:
        """The low bits of an integer, in every lane."""
        kind = as_type(kind)
        bits = -bool(value) if kind.kind == "pred" else value & (1 << 8 * kind.size) - 1
        return self.code.constant(bits, rows_of(kind))

    def scratch(self, kind: PtxType | str) -> int:
        first, self._scratch_rows = self._scratch_rows, self._scratch_rows + rows_of(as_type(kind))
        if self._scratch_rows > SCRATCH_ROWS - _SINK_ROWS:
            raise self.unsupported("too many of its operands are neither registers nor constants")
        return first * ROW

    def source(self, which: int | Operand, kind: PtxType | str) -> int:
        operand, kind = self.operand(which), as_type(kind)
        match operand:
            case Register():
                row = self._row(operand, kind, "read")
                self.reads[row] = None
                return row
            case Immediate():
                return self.literal(self._bits(operand, kind), kind)
            case Negated(register):
                return self._prepared("not.b32", TYPES["b32"], self.source(register, kind))
            case Displaced(register, offset):
                return self.displaced(self.source(register, kind), offset, kind)
            case Symbol(variable, offset):
                return self._address_of(variable, offset, kind)
            case Name(text, offset):
                return self.displaced(self._named(text, kind), offset, kind)
        raise self.unsupported("expected a register or a constant")

    def result(self, which: int | Operand | None, kind: PtxType | str, extends: bool = True) -> int:
        operand, kind = SINK if which is None else self.operand(which), as_type(kind)
        if not isinstance(operand, Register):
            if operand != SINK:
                raise self.unsupported("a destination is not a register")
            return (SCRATCH_ROWS - _SINK_ROWS) * ROW
        row = self._row(operand, kind, "written")
        self.writes[row] = None
        for upper in range(rows_of(kind), rows_of(operand.type)) if extends else ():
            top = row + (upper - 1) * ROW if kind.kind == "s" else self.literal(0, "b32")
            self.after.append(Op("shr.s32", [row + upper * ROW], [top, self.literal(31, "u32")]))
        return row

    def displaced(self, row: int, offset: int, kind: PtxType) -> int:
        if not offset:
            return row
        return self._prepared(f"add.b{32 * min(rows_of(kind), 2)}", kind, row, self.literal(offset, kind))

    def has_wide_address(self, which: int | Operand) -> bool:
        base = self.memory_operand(which).base
        if isinstance(base, Symbol):
            return base.variable.space != "shared"
        return not (isinstance(base, Register) and base.type.size == 4)

    def address_base(self, which: int | Operand) -> tuple[int, bool, int]:
        """The rows of an address's base, whether it has 64 bits, and its offset."""
        address = self.memory_operand(which)
        base, is_wide, offset = address.base or Immediate(0), self.has_wide_address(which), address.offset
        kind = _U64 if is_wide else _U32
        if isinstance(base, Symbol) and (source := self._source_of(base.variable)):
            # The offset goes with the access, which spares each variable a constant of its own.
            row = self._special(Source(source.special, source.entry), kind)
            return row, is_wide, _signed(offset + source.addend + base.offset)
        row = self.source(base, kind)
        if register := self.register(base):
            self.address_reads[self.code.operands[register]] = None
        return row, is_wide, _signed(offset)

    def copy_into(self, result: int, source: int) -> bool:
        """If the source has just been prepared, have that op write the result instead."""
        if not self.before or self.before[-1].results != [source]:
            return False
        name, _, sources, options = self.before[-1]
        self.before[-1] = Op(name, [result], sources, options)
        return True

    def parameter_address(self, register: Register) -> int:
        """A kernel parameter's whole address. LLVM may keep only 32 bits, which are enough on a GPU."""
        row = self._special(Source(Special.LAUNCH, LaunchValue.PARAMETERS, 0), TYPES["u64"])
        self.before.append(Op("mov.b32", [row], [self.source(register, "u32")]))
        return row

    def _row(self, register: Register, kind: PtxType, verb: str) -> int:
        if register.type.size < kind.size or (register.type.kind == "pred") != (kind.kind == "pred"):
            raise self.unsupported(f"a .{register.type.name} register is {verb} as .{kind.name}")
        return self.code.operands[register]

    def _prepared(self, name: str, kind: PtxType, *sources: int, options: int = 0) -> int:
        row = self.scratch(kind)
        self.before.append(Op(name, [row], sources, options))
        return row

    def _bits(self, operand: Immediate, kind: PtxType) -> int:
        numeric = kind.dtype.kind == "f"
        if operand.float_size == kind.size or not (numeric or operand.float_size):
            return operand.value
        if kind.size not in (4, 8) and not numeric:
            raise self.unsupported(f"a float literal is used as .{kind.name}")
        if size := operand.float_size:
            number = float(np.frombuffer(operand.value.to_bytes(size, "little"), f"f{size}")[0])
        else:
            number = float(operand.value if operand.value.bit_length() <= 64 else _signed(operand.value))
        with np.errstate(over="ignore"):
            return int.from_bytes(np.array(number, f"f{kind.size}").tobytes(), "little")

    def _special(self, source: Source, kind: PtxType) -> int:
        name = f"special.{source.special}.b{64 if kind.size >= 8 else 32}"
        return self._prepared(name, kind, self.literal(source.addend, _U64), options=source.entry)

    def _named(self, name: str, kind: PtxType) -> int:
        if name in SPECIAL_REGISTERS:
            source = SPECIAL_REGISTERS[name]
            return self.literal(source, kind) if isinstance(source, int) else self._special(source, kind)
        if name in PER_LANE:
            return self.code.native.add_constant(np.array([PER_LANE[name], 0 * PER_LANE[name]]).tobytes())
        if (address := self.function.module.function_address(name)) is not None:
            return self.literal(address, kind)
        raise self.unsupported(f"{name} is not modelled")

    def _source_of(self, variable: Variable) -> Source | None:
        """That of its address in its own state space. None in global memory, where that is a constant."""
        kernel, frame = self.code.kernel, self.function.frame.offsets
        if variable in frame:
            return Source(Special.FRAME, 0, frame[variable])
        if variable in kernel.shared.offsets:
            return Source(Special.CTA, CtaValue.SHARED_BASE, kernel.shared.offsets[variable])
        if variable in kernel.parameter_offsets:
            return Source(Special.LAUNCH, LaunchValue.PARAMETERS, kernel.parameter_offsets[variable])
        return None

    def _address_of(self, variable: Variable, offset: int, kind: PtxType) -> int:
        if source := self._source_of(variable):
            return self._special(Source(source.special, source.entry, source.addend + offset), kind)
        if variable.name not in self.function.module.symbols:
            raise self.unsupported(f"the variable {variable.name} is not defined in this module")
        return self.literal(self.function.module.symbols[variable.name].base + offset, kind)
