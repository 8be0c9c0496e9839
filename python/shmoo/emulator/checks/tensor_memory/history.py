"""Two operations on the same cells, of which one writes, must be ordered."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from shmoo.emulator.checks import exemptions
from shmoo.emulator.checks.report import Report, listens
from shmoo.emulator.checks.tcgen05_ordering import CellConflict, Gap, Sequel, gap_between, sequel_of
from shmoo.emulator.checks.tensor_memory.conflicts import report_conflict
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Cta
from shmoo.emulator.units.tcgen05.cells import Cells, common, either, whole_columns, without
from shmoo.emulator.units.tcgen05.memory import Allocated, CellsAccessed
from shmoo.emulator.units.tcgen05.operations import Action, Operation, heard


@dataclass(slots=True)
class _Access:
    operation: Operation
    sequel: Sequel
    cells: Cells  # those that nothing has written since
    writes: bool
    collects: bool = False  # a load that is the first to read an MMA's result
    has_landed: bool = False  # a store with no wait, which is taken to be done since another warp loaded it
    cells_a_load: int = 0  # if it stands for a run of loads

    def instructions_on(self, cells: Cells) -> int:
        return -(-cells.bit_count() // self.cells_a_load) if self.cells_a_load else 1


class _History:
    """The last writer and the later readers of each cell of one CTA."""

    def __init__(self, cta: Cta) -> None:
        self.writes: list[_Access] = []
        # A thread's repeat of an instruction stands for its earlier runs on the same cells.
        self.reads: dict[tuple[Act, Cells], _Access] = {}
        self._unread: Cells = 0  # they hold an MMA's result that no load has seen
        self._lost: Cells = 0  # an MMA started afresh on them while they were unread
        self._accumulators: Cells = 0

    def add_read(self, read: _Access) -> None:
        self.reads[read.operation.act, read.cells] = read
        if read.operation.action is Action.LOAD and (collected := read.cells & self._unread):
            read.collects = True
            self._unread ^= collected

    def add_write(self, write: _Access) -> None:
        operation, cells = write.operation, write.cells
        if operation.restarts or operation.action is Action.FREE:
            self._lost = without(self._lost, cells) | common(self._unread, cells)
        if operation.action is Action.MMA:
            self._unread, self._accumulators = either(self._unread, cells), either(self._accumulators, cells)
        else:
            self._unread = without(self._unread, cells)
        self._drop(cells)
        self.writes.append(write)

    def forget(self, cells: Cells) -> None:
        self._drop(cells)
        self._lost &= ~cells
        self._accumulators &= ~cells

    def _drop(self, cells: Cells) -> None:
        for access in (*self.writes, *self.reads.values()):
            access.cells = without(access.cells, cells)
        self.writes = [access for access in self.writes if access.cells]
        self.reads = {key: access for key, access in self.reads.items() if access.cells}

    def check(self, report: Report, accesses: Iterable[_Access], new: _Access) -> None:
        later = new.operation
        for old in accesses:
            earlier, both = old.operation, common(old.cells, new.cells)
            gap = gap_between(earlier, old.sequel, later) if both else None
            if gap is None or (gap is Gap.WAIT and old.has_landed):
                continue
            # Such a store may be row statistics, which must be marked each time.
            is_unwaited_store = gap is Gap.WAIT and old.writes
            in_accumulator = is_unwaited_store and not both & ~self._accumulators
            key = gap, earlier.act.site, later.act.site, in_accumulator
            times = max(old.instructions_on(both), new.instructions_on(both))
            if not is_unwaited_store and report.is_repeat(key, times):
                continue
            at_stake = old.collects or self._is_overtaken(earlier, later, both)
            writes, wait = (old.writes, new.writes), old.sequel.wait.act
            conflict = CellConflict(gap, earlier, later, writes, both, wait, at_stake, in_accumulator)
            old.has_landed |= exemptions.row_statistics(conflict)
            if not exemptions.free_without_a_fence(conflict) and not report.is_repeat(key, times):
                report.remember(key, finding := report_conflict(report, conflict))
                finding.count += times - 1

    def _is_overtaken(self, earlier: Operation, later: Operation, cells: Cells) -> bool:
        """Which of an early release's two sides ran first is the scheduler's choice."""
        return bool(cells & self._lost) and not heard(later.clock, earlier.issued)


@listens(CellsAccessed)
def check_access(event: CellsAccessed, report: Report) -> None:
    history, sequel = event.memory.cta.state(_History), sequel_of(event.operation)
    read = _Access(event.operation, sequel, event.reads, False) if event.reads else None
    write = _Access(event.operation, sequel, event.writes, True) if event.writes else None
    if read and event.operation.loads > 1:
        read.cells_a_load = max(1, event.reads.bit_count() // event.operation.loads)
    if read:
        history.check(report, history.writes, read)
    if write:
        history.check(report, [*history.writes, *history.reads.values()], write)
    if read:
        history.add_read(read)
    if write:
        history.add_write(write)


@listens(Allocated)
def forget_columns(event: Allocated, report: Report) -> None:
    allocation = event.allocation
    event.memory.cta.state(_History).forget(whole_columns(allocation.start, allocation.columns))
