"""The last writer and the later readers of each cell of one CTA's tensor memory."""

from __future__ import annotations

from dataclasses import dataclass

from shmoo.emulator._shadow import Clock
from shmoo.emulator.async_ops import AsyncOp
from shmoo.emulator.tcgen05.cells import Cells
from shmoo.emulator.tcgen05.conflicts import Conflict, report
from shmoo.emulator.tcgen05.ordering import Action, Gap, Operation, Progress, gap_between, heard


@dataclass
class _Access:
    operation: Operation
    cells: Cells  # those that nothing has written since
    collects: bool = False  # a load that is the first to read an MMA's result


class History:
    def __init__(self) -> None:
        self._writes: list[_Access] = []
        # A thread's repeat of an instruction stands for its earlier runs on the same cells.
        self._reads: dict[tuple[object, ...], _Access] = {}
        self._unread: Cells = 0  # they hold an MMA's result that no load has seen
        self._lost: Cells = 0  # an MMA started afresh on them while they were unread

    def read(self, operation: Operation, cells: Cells, clock: Clock) -> list[AsyncOp]:
        """Check and record a read. Returns the queued work that it is pipelined behind."""
        loads = operation.action is Action.LOAD
        ahead = self._check(self._writes, operation, cells, clock, (True, False))
        access = _Access(operation, cells, collects=loads and bool(cells & self._unread))
        self._reads[operation.ins, operation.warp, operation.mask, cells] = access
        if access.collects:
            self._unread &= ~cells
        return ahead

    def write(self, operation: Operation, cells: Cells, clock: Clock) -> list[AsyncOp]:
        """Check and record a write. Returns the queued work that it is pipelined behind."""
        ahead = self._check(self._writes, operation, cells, clock, (True, True))
        ahead += self._check(list(self._reads.values()), operation, cells, clock, (False, True))
        if operation.restarts or operation.action is Action.FREE:
            self._lost = self._lost & ~cells | self._unread & cells
        self._unread = self._unread | cells if operation.action is Action.MMA else self._unread & ~cells
        self._drop(cells)
        self._writes.append(_Access(operation, cells))
        return ahead

    def forget(self, cells: Cells) -> None:
        self._drop(cells)
        self._lost &= ~cells

    def _drop(self, cells: Cells) -> None:
        for access in (*self._writes, *self._reads.values()):
            if common := access.cells & cells:
                access.cells ^= common
        self._writes = [access for access in self._writes if access.cells]
        self._reads = {key: access for key, access in self._reads.items() if access.cells}

    def _check(
        self, accesses: list[_Access], later: Operation, cells: Cells, clock: Clock, writes: tuple[bool, bool]
    ) -> list[AsyncOp]:
        ahead = []
        for access in accesses:
            earlier, common = access.operation, access.cells & cells
            if not common or earlier is later:
                continue
            gap = gap_between(earlier, later, clock)
            if gap:
                # Which of an early release's two sides ran first is the scheduler's choice.
                overtaken = bool(common & self._lost) and not heard(clock, earlier.issued)
                report(Conflict(gap, earlier, later, writes, common, access.collects or overtaken))
            if gap is Gap.WAIT and earlier.action is Action.STORE:
                earlier.warp.state(Progress).land_stores()  # so that --allow still gets the intended values
            if earlier.work and not earlier.work.done:
                if gap is Gap.ORDER:
                    later.too_early = True
                else:
                    ahead.append(earlier.work)
        return ahead
