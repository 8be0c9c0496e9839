"""A function as one kernel runs it: its native code, and the rows that its registers live in."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from shmoo.chips import WARP_SIZE, Chip
from shmoo.emulator import _core
from shmoo.emulator._core import ROW, SCRATCH_ROWS
from shmoo.emulator.machine.module import Function, Kernel
from shmoo.emulator.machine.sites import Site
from shmoo.ptx.ir import Register
from shmoo.ptx.lifetimes import Lifetime
from shmoo.ptx.types import PtxType

_ROWS_OF_FACTORS = 4  # two doubles
_HOLDERS = frozenset({"setp", "wgmma"})


def rows_of(kind: PtxType) -> int:
    return kind.size // 4 or 1


class Code:
    def __init__(self, number: int, kernel: Kernel, function: Function) -> None:
        self.number = number
        self.kernel = kernel
        self.function = function
        self._rows = SCRATCH_ROWS
        self.operands: dict[Register, int] = {}
        self._share_rows()
        self._give_rows(function.written_first)
        first_lasting_row = self._rows
        self._give_rows(function.def_use.registers)
        # What each fused multiplication last multiplied, by its index.
        products = dict.fromkeys(fused.product for fused in function.fused_sums.values())
        self.factors = {index: self._allocate(_ROWS_OF_FACTORS) for index in products}
        self.carry = self._allocate(1)
        self._constants: dict[tuple[int, int], int] = {}
        flow, has_wgmma = function.flow, any(opcode.startswith("wgmma") for opcode in function.opcodes)
        self.native = _core.Code(
            number,
            flow.rank,
            list(flow.leaders),
            self._rows,
            first_lasting_row,
            function.frame.end,
            has_wgmma,
        )

    def _allocate(self, rows: int) -> int:
        self._rows += rows
        return (self._rows - rows) * ROW

    def _give_rows(self, registers: Iterable[Register]) -> None:
        for register in registers:
            if register not in self.operands:
                self.operands[register] = self._allocate(rows_of(register.type))

    def _share_rows(self) -> None:
        """Short-lived registers take turns in a few rows, which keeps a warp's registers in the cache."""
        free: defaultdict[int, list[int]] = defaultdict(list)
        busy: list[tuple[int, int, int]] = []  # a heap of each one's last statement, operand and rows
        for register, first, last in filter(self._may_share, self.function.short_lifetimes):
            while busy and busy[0][0] < first:
                _, operand, rows = heapq.heappop(busy)
                free[rows].append(operand)
            rows = rows_of(register.type)
            operand = self.operands[register] = free[rows].pop() if free[rows] else self._allocate(rows)
            heapq.heappush(busy, (last, operand, rows))

    def _may_share(self, lifetime: Lifetime) -> bool:
        """A wgmma holds registers and their copies past their last use, and a loop is judged by its tests."""
        def_use, register = self.function.def_use, lifetime.register
        if def_use.definitions(register)[0].mnemonic == "mov":
            return False
        return _HOLDERS.isdisjoint([use.mnemonic for use in def_use.uses(register)])

    def constant(self, value: int, rows: int) -> int:
        """The operand of a value that all lanes have."""
        operand = self._constants.get((value, rows))
        if operand is None:
            words = [(value >> 32 * row & 0xFFFFFFFF).to_bytes(4, "little") for row in range(rows)]
            operand = self.native.add_constant(b"".join([word * WARP_SIZE for word in words]))
            self._constants[value, rows] = operand
        return operand

    def site(self, index: int, name: str = "") -> Site:
        return Site(self.number, index, self.function, name)


class Library:
    """All the code of one device. The core names functions and instructions by their numbers here."""

    def __init__(self, chip: Chip, decode: Callable[[Library, Code, int], None]) -> None:
        self.chip = chip
        self._decode = decode
        self._by_function: dict[tuple[Kernel, Function], Code] = {}
        self.codes: list[Code] = []
        self.sites: list[Site] = []
        self.call_outs: list[Callable[[Any, int], None] | None] = []  # by site: what runs in Python

    def code(self, kernel: Kernel, function: Function) -> Code:
        """Each kernel has its own copy of a function, since it lays out shared memory in its own way."""
        if (kernel, function) not in self._by_function:
            self.codes.append(Code(len(self.codes), kernel, function))
            self._by_function[kernel, function] = self.codes[-1]
        return self._by_function[kernel, function]

    def add_site(self, site: Site) -> int:
        self.sites.append(site)
        self.call_outs.append(None)
        return len(self.sites) - 1

    def decode(self, number: int, index: int) -> None:
        self._decode(self, self.codes[number], index)
