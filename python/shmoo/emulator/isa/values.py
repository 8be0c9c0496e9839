"""How an instruction that runs in Python reads and writes its operands."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from shmoo.chips import WARP_SIZE
from shmoo.emulator._core import ROW
from shmoo.emulator.machine.code import rows_of
from shmoo.emulator.machine.lanes import Array, lane_list
from shmoo.emulator.machine.warp import Warp
from shmoo.ptx.types import PtxType


def _rows(operands: Sequence[int], kind: PtxType) -> Array:
    return np.array([operand + row * ROW for operand in operands for row in range(rows_of(kind))], np.uint32)


class BlockReader:
    def __init__(self, operands: Sequence[int], kind: PtxType) -> None:
        self.operands = operands
        self._kind = kind
        self._rows = _rows(operands, kind)

    def __call__(self, warp: Warp) -> Array:
        """By operand and lane."""
        words, kind = warp.core.read_rows(self._rows), self._kind
        if kind.size > 4:
            by_lane = words.reshape(len(self.operands), -1, WARP_SIZE).transpose(0, 2, 1)
            return np.ascontiguousarray(by_lane).view(kind.dtype).reshape(-1, WARP_SIZE)
        if kind.size < 4:
            return words != 0 if kind.kind == "pred" else words.astype(f"u{kind.size}").view(kind.dtype)
        return words.view(kind.dtype)


class Reader:
    def __init__(self, operand: int, kind: PtxType) -> None:
        self.operand = operand
        self.size = kind.size
        self.is_signed = kind.kind == "s"
        self._sign = 1 << kind.bits - 1 if self.is_signed else 0
        self._block = BlockReader([operand], kind)

    def __call__(self, warp: Warp) -> Array:
        values: Array = self._block(warp)[0]
        return values

    def at(self, warp: Warp, lane: int) -> int:
        """One lane's value, as an integer of up to 64 bits."""
        return (warp.core.value(self.operand, self.size, lane) ^ self._sign) - self._sign

    def groups(self, warp: Warp, mask: int) -> list[tuple[int, int]]:
        """The lanes by their unsigned value, as (value, lanes) in order of first lane."""
        return warp.core.groups(self.operand, self.size, mask)

    def total(self, warp: Warp, mask: int) -> int:
        return sum(value * lanes.bit_count() for value, lanes in self.groups(warp, mask))


class LaneReader:
    """Reads several operands of one lane at once."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._operands = b"".join(
            struct.pack("3I", each.operand, each.size, each.is_signed) for each in readers
        )

    def __call__(self, warp: Warp, lane: int) -> list[int]:
        return warp.core.values(self._operands, lane)


class BlockWriter:
    def __init__(self, operands: Sequence[int], kind: PtxType) -> None:
        self.operands = operands
        self._size = kind.size
        self._rows = _rows(operands, kind)

    def __call__(self, warp: Warp, mask: int, values: Array) -> None:
        """`values` is by operand and lane, in any dtype of the right size."""
        words = np.ascontiguousarray(values).view(np.uint32)
        if self._size > 4:
            words = words.reshape(len(self.operands), WARP_SIZE, -1).transpose(0, 2, 1)
        warp.core.write_rows(self._rows, mask, words)


class Writer:
    def __init__(self, operand: int, kind: PtxType, register: PtxType | None) -> None:
        self.operand = operand
        self._is_predicate = kind.kind == "pred"
        self._rows = rows_of(register or kind)

    def fill(self, warp: Warp, mask: int, value: int) -> None:
        """Give the lanes one value."""
        bits = -bool(value) if self._is_predicate else value
        for row in range(self._rows):
            warp.core.fill_row(self.operand + row * ROW, mask, bits >> 32 * row & 0xFFFFFFFF)

    def __call__(self, warp: Warp, mask: int, values: Array) -> None:
        """Give each lane its own integer."""
        for lane in lane_list(mask):
            self.fill(warp, 1 << lane, int(values[lane]))
