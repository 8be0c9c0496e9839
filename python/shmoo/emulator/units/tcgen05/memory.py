"""One CTA's tensor memory: its cells, which columns are allocated, and what has yet to happen to them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import msgspec
import numpy as np

from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.events import Event
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Cta
from shmoo.emulator.units.tcgen05.cells import Cells, as_flags, common, whole_columns
from shmoo.emulator.units.tcgen05.layouts import COLUMNS, LANES, WARP_LANES
from shmoo.emulator.units.tcgen05.operations import Action, Operation, Queues, heard

UNIT = 32  # columns are allocated in these
POISON = 0xFFFFFFFF


class Role(Enum):
    """What an operand is to its operation."""

    DATA = auto()  # of a load or a store
    ACCUMULATOR = auto()
    A = auto()
    B = auto()
    METADATA = auto()  # of a sparse A
    A_SCALES = auto()
    B_SCALES = auto()
    SOURCE = auto()  # of a copy
    DESTINATION = auto()


class Allocation(NamedTuple):
    number: int  # in its CTA
    start: int
    columns: int
    act: Act


class _Unfinished(msgspec.Struct):
    operation: Operation
    reads: Cells
    writes: Cells


def split_address(address: int) -> tuple[int, int]:
    """The lane and the column."""
    return address >> 16 & 0xFFFF, address & 0xFFFF


def units_of(start: int, columns: int) -> slice:
    return slice(start // UNIT, (start + columns) // UNIT)


class TensorMemory:
    def __init__(self, cta: Cta) -> None:
        self.cta = cta
        self.data = np.full((LANES, COLUMNS), POISON, np.uint32)
        self.written = np.zeros((LANES, COLUMNS), np.bool_)  # as of issue, which is when reads are checked
        self.just_filled: Cells = 0  # by an MMA, if nothing has changed `written` since
        self.spoiled = False  # an instruction could not be carried out, so unwritten cells prove nothing
        self.owners: list[Allocation | None] = [None] * (COLUMNS // UNIT)
        self._allocations_made = 0
        self._unfinished: list[_Unfinished] = []
        self._emit = cta.launch.emit
        cta.exit_hooks.append(lambda: self._emit(OwnerExited(self)))

    # Columns

    @property
    def allocations(self) -> list[Allocation]:
        return [owner for owner in dict.fromkeys(self.owners) if owner]

    def room_for(self, columns: int) -> int | None:
        """The first column of the first gap that is wide enough."""
        starts = range(0, COLUMNS - columns + 1, UNIT)
        return next((start for start in starts if not any(self.owners[units_of(start, columns)])), None)

    def allocate(self, act: Act, start: int, columns: int) -> None:
        allocation = Allocation(self._allocations_made, start, columns, act)
        self._allocations_made += 1
        self.owners[units_of(start, columns)] = [allocation] * (columns // UNIT)
        self.data[:, start : start + columns] = POISON
        self.written[:, start : start + columns] = False
        self.just_filled = 0
        self._emit(Allocated(self, allocation))

    def free(self, operation: Operation, address: int, columns: int) -> None:
        """Free what is allocated of these columns."""
        lane, start = split_address(address)
        held = self.allocations
        units = [unit for unit in range(len(self.owners))[units_of(start, columns)] if self.owners[unit]]
        for unit in units:
            self.owners[unit] = None
        self.access(operation, writes=sum(whole_columns(unit * UNIT, UNIT) for unit in units))
        self._emit(Freed(self, operation, lane, start, columns, units, held))
        self.cta.launch.notice_change()

    def reach(self, operation: Operation, role: Role, start: int, count: int) -> bool:
        """An operand names these columns. Whether they lie in one allocation."""
        owner = self.owners[start // UNIT] if start + count <= COLUMNS else None
        if owner and owner is self.owners[(start + count - 1) // UNIT]:
            return True
        self._emit(OutsideAllocation(self, operation, role, start, count))
        return False

    # Cells

    def ready_columns(self, lane: int, column: int) -> range:
        """The columns around one that a warp's lanes can load with no more ado than to declare it."""
        lanes, owner = slice(lane, lane + WARP_LANES), self.owners[column // UNIT]
        ready = self.written[lanes].all(axis=0) & np.repeat([each is owner for each in self.owners], UNIT)
        for each in self._unfinished:
            if not each.operation.is_done:
                ready &= ~as_flags(each.writes)[lanes].any(axis=0)
        flags = ready.tobytes() + b"\0"
        return range(flags.rfind(0, 0, column + 1) + 1, flags.find(0, column)) if owner else range(0)

    def access(self, operation: Operation, reads: Cells = 0, writes: Cells = 0) -> list[Operation]:
        """Declare what an operation touches. Returns the MMAs and copies in flight on those cells."""
        self._emit(CellsAccessed(self, operation, reads, writes))
        if not self._unfinished and not writes:
            return []
        if writes:
            self.just_filled = 0
        in_flight, kept = [], []
        for each in self._unfinished:
            earlier = each.operation
            if earlier.is_done:
                continue
            if common(each.writes, writes) or each.writes & reads or each.reads & writes:
                if earlier.queued:
                    in_flight.append(earlier)
                elif heard(operation.clock, earlier.issued):
                    # Only its wait is missing. A kernel that is allowed that gets the values it means.
                    earlier.warp.state(Queues).land_stores()
            # It stands for an earlier operation whose cells it takes over.
            if each.writes != writes or each.reads not in (0, reads):
                kept.append(each)
        if writes and operation.action is not Action.FREE:
            kept.append(_Unfinished(operation, reads, writes))
        self._unfinished = kept
        return in_flight


def enqueue(operation: Operation, in_flight: Iterable[Operation] = ()) -> AsyncOp:
    """Queue an MMA or a copy, behind those of the operations in flight that it is pipelined with."""
    ahead = [
        earlier.queued
        for earlier in in_flight
        if earlier.queued
        and operation.is_pipelined_behind(earlier)
        and heard(operation.clock, earlier.issued)
    ]
    operation.queued = operation.warp.state(Queues).enqueue(operation.act, ahead)
    return operation.queued


class Allocated(Event):
    memory: TensorMemory
    allocation: Allocation


class Freed(Event):
    memory: TensorMemory
    operation: Operation
    lane: int
    start: int
    columns: int
    units: list[int]  # those of the columns that were allocated
    held: list[Allocation]  # before


class OutsideAllocation(Event):
    memory: TensorMemory
    operation: Operation
    role: Role
    start: int
    count: int


class CellsAccessed(Event):
    memory: TensorMemory
    operation: Operation
    reads: Cells
    writes: Cells


class OwnerExited(Event):
    memory: TensorMemory
