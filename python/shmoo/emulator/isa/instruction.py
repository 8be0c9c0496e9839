"""How an instruction is defined: a decode function, registered by mnemonic.

It returns native ops, or a Python function that is called with the warp and its active lanes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias, overload

from shmoo.emulator._core import NONE, ROW, Meeting, Taint
from shmoo.emulator.isa.operands import Binder, Op
from shmoo.emulator.isa.values import BlockReader, BlockWriter, Reader, Writer
from shmoo.emulator.machine.code import Code, Library
from shmoo.emulator.machine.lanes import lane_list
from shmoo.emulator.machine.shapes import WARPS_PER_GROUP
from shmoo.emulator.machine.warp import Warp
from shmoo.ptx.ir import Operand
from shmoo.ptx.types import TYPES, PtxType, as_type

__all__ = ["ROW", "Decoded", "Instruction", "Op", "Run", "Taint", "by_each_thread", "instruction"]

Run: TypeAlias = Callable[[Warp, int], None]
Decoded: TypeAlias = Op | Sequence[Op] | Run
Decoder: TypeAlias = Callable[["Instruction"], Decoded]

_CALL_OUT = Op("call_out")
# Filled while the modules of this package are imported, and constant afterwards.
DECODERS: dict[str, Decoder] = {}


def instruction(*mnemonics: str) -> Callable[[Decoder], Decoder]:
    """Register a decode function. A mnemonic may be dotted; the longest one that fits an opcode wins."""

    def register(decoder: Decoder) -> Decoder:
        for mnemonic in mnemonics:
            if DECODERS.setdefault(mnemonic, decoder) is not decoder:
                raise ValueError(f"the instruction {mnemonic} is defined twice")
        return decoder

    return register


def by_each_thread(issue: Callable[[Warp, int], None]) -> Run:
    """Each active thread issues the instruction for itself: `issue(warp, lane)`."""

    def run(warp: Warp, mask: int) -> None:
        for lane in lane_list(mask):
            issue(warp, lane)

    return run


class Instruction(Binder):
    """One instruction of a function. Decoding consumes its modifiers and binds its operands."""

    def __init__(self, library: Library, code: Code, index: int, name: str) -> None:
        super().__init__(code, code.site(index, name))
        self.library = library
        self.index = index
        self.name = name
        self.opcode = self.statement.opcode
        self.modifiers = list(self.statement.modifiers[name.count(".") :])
        self.taint = Taint.ANY
        self.meeting = Meeting.NOBODY
        self.members = 0
        self.target = NONE  # of a plain branch
        self.call_out = _CALL_OUT  # the op that runs a Python function

    # Modifiers

    def flag(self, modifier: str) -> bool:
        return self.take(modifier) is not None

    @overload
    def take(self, *choices: str, default: str) -> str: ...
    @overload
    def take(self, *choices: str, default: None = None) -> str | None: ...
    def take(self, *choices: str, default: str | None = None) -> str | None:
        """Consume the first modifier that is one of the choices."""
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return default

    def require(self, *choices: str) -> str:
        found = self.take(*choices)
        if found is None:
            raise self.unsupported(f"it is modelled only with .{' or .'.join(choices)}")
        return found

    def take_matching(self, pattern: str) -> re.Match[str] | None:
        for modifier in self.modifiers:
            if match := re.fullmatch(pattern, modifier):
                self.modifiers.remove(modifier)
                return match
        return None

    def take_type(self, *allowed: str) -> PtxType:
        """Consume the first type that is left."""
        name = next((modifier for modifier in self.modifiers if modifier in TYPES), None)
        if name is None:
            raise self.unsupported("it names no type that is modelled")
        if allowed and name not in allowed:
            raise self.unsupported(f"the type .{name} is not modelled here")
        self.modifiers.remove(name)
        return TYPES[name]

    # Operands of native ops. Binder has the rest.

    def lanewise(self, name: str, result: PtxType | str, *kinds: PtxType | str, options: int = 0) -> Op:
        """`d = name(a, b, ...)`."""
        if len(self.operands) != 1 + len(kinds):
            raise self.unsupported(f"expected {1 + len(kinds)} operands, found {len(self.operands)}")
        sources = [self.source(place, kind) for place, kind in enumerate(kinds, start=1)]
        return Op(name, [self.result(0, result)], sources, options)

    @property
    def carry(self) -> int:
        return self.code.carry

    def factors(self, product: int, kind: PtxType | str) -> tuple[int, int] | None:
        """Two hidden registers for the operands of a multiplication, if a sum is fused with it."""
        first = self.code.factors.get(product)
        return None if first is None else (first, first + 2 * ROW)

    # Operands of Python functions

    def reader(self, which: int | Operand, kind: PtxType | str) -> Reader:
        return Reader(self.source(which, kind), as_type(kind))

    def readers(self, which: int | Operand, kind: PtxType | str) -> list[Reader]:
        return [self.reader(item, kind) for item in self.items(which)]

    def writer(self, which: int | Operand, kind: PtxType | str) -> Writer:
        register = self.register(which)
        return Writer(
            self.result(which, kind, extends=False), as_type(kind), register.type if register else None
        )

    def writers(self, which: int | Operand, kind: PtxType | str) -> list[Writer]:
        return [self.writer(item, kind) for item in self.items(which)]

    def block_reader(self, which: int | Operand, kind: PtxType | str) -> BlockReader:
        """Reads a vector of n values of 32 or 64 bits as one array of shape (n, 32)."""
        return BlockReader([self.source(item, kind) for item in self.items(which)], as_type(kind))

    def block_writer(self, which: int | Operand, kind: PtxType | str) -> BlockWriter:
        return BlockWriter(
            [self.result(item, kind, extends=False) for item in self.items(which)], as_type(kind)
        )

    def address(self, which: int | Operand) -> Reader:
        """Reads an address with its offset. One in a 32-bit register wraps."""
        base, is_wide, offset = self.address_base(which)
        kind = TYPES["u64" if is_wide else "u32"]
        return Reader(self.displaced(base, offset, kind), kind)

    # Meetings

    def aligned(self, decoded: Decoded, orders_memory: bool = True) -> Decoded:
        """Wait until the whole warp is here."""
        self.flag("sync")
        self.flag("aligned")
        self.meeting = Meeting.WARP if orders_memory else Meeting.WARP_UNORDERED
        return decoded

    def with_members(self, which: int | Operand, decoded: Decoded) -> Decoded:
        """Wait for the lanes of a member mask, and run once for each distinct mask."""
        self.flag("sync")
        prepared = len(self.before)
        self.meeting, self.members = Meeting.MEMBERS, self.source(which, "u32")
        if len(self.before) > prepared:
            raise self.unsupported("its member mask is neither a register nor a constant")
        return decoded

    def per_warpgroup(self, run: Callable[[Warp], None]) -> Decoded:
        """Make the four warps of a warpgroup meet here, and run once for them all, given the first."""
        self.call_out = Op("call_out_for_warpgroup")
        return self.aligned(lambda warp, mask: run(warp.cta.warps[warp.index & -WARPS_PER_GROUP]))
