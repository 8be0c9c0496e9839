"""Asynchronous operations: copies and MMAs that run beside the thread that issued them.

An operation declares its accesses when it is issued, which is when they are checked. Its bytes move when
it completes, which is as late as possible. It has two epochs in the clocks, so that a wait can cover its
reads without its writes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache

from shmoo.emulator import _core
from shmoo.emulator._core import Clock, Epoch, Spread
from shmoo.emulator.machine.events import Completion, UnwrittenSource, Work
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.machine.warp import Warp


class Proxy(Enum):
    GENERIC = auto()
    ASYNC = auto()


_ASYNC = Proxy.ASYNC  # looking up a member takes as long as a call


@lru_cache(maxsize=256)
def one_run(size: int) -> Spread:
    return Spread([0], size)


class AsyncOp:
    __slots__ = ("_after", "_callbacks", "_clock", "_warp", "core", "done", "on_complete", "work")

    def __init__(
        self, work: Work, warp: Warp, proxy: Proxy = Proxy.ASYNC, after: Sequence[AsyncOp] = ()
    ) -> None:
        """Issue the running instruction from the work's lanes, to start once those in `after` are done."""
        self._warp = warp  # the first, if several issue it
        self.work = work
        self.done = False
        self._after = after
        self._callbacks: list[Callable[[], None]] = []
        self.on_complete = self._callbacks.append
        self._clock: Clock | None = None
        agent, lane = warp.launch.enrol(work)
        self.core = _core.issue(warp.core, work.warps, work.act.lanes, agent, lane, proxy is _ASYNC)
        for earlier in after:
            self.core.follow(earlier.core)
        in_flight = warp.cta.cluster.in_flight
        while in_flight and in_flight[0].done:
            in_flight.popleft()
        in_flight.append(self)

    @property
    def may_overtake(self) -> bool:
        return self.work.completion is Completion.MBARRIER

    @property
    def epoch(self) -> Epoch:
        return self.core.epoch()

    @property
    def clock(self) -> Clock:
        """What its completion makes known."""
        if self._clock is None:
            self._clock = self.core.clock(False)
        return self._clock

    def covers(self, epoch: Epoch) -> None:
        """Its completion makes this known too."""
        self._clock = self.clock.including(epoch)

    def reads(self, region: Region, start: int, spread: Spread) -> None:
        unwritten = self.core.read(region.storage, start, spread)
        if unwritten >= 0:
            self._warp.emit(UnwrittenSource(self.work, region.place(unwritten)))

    def writes(self, region: Region, start: int, spread: Spread, atomic: bool = False) -> None:
        self.core.write(region.storage, start, spread, atomic)

    def complete(self) -> None:
        """Complete now, after everything that it is pipelined behind."""
        stack = [self]
        while stack:
            op = stack.pop()
            if op._after:
                stack += [op, *reversed(op._after)]
                op._after = ()
            elif not op.done:
                op.done = True
                for callback in op._callbacks:
                    callback()
                op._callbacks.clear()

    def wait(self, warp: Warp, mask: int, reads_only: bool = False) -> None:
        """Complete, and order the lanes after this operation, or after its reads alone."""
        self.complete()
        warp.threads.acquire(mask, self.core.clock(True) if reads_only else self.clock)


class CommitGroups:
    """Operations batched by commit_group and retired, oldest first, by wait_group."""

    def __init__(self) -> None:
        self.uncommitted: list[AsyncOp] = []
        self._groups: deque[list[AsyncOp]] = deque()
        self._read_groups: deque[list[AsyncOp]] = deque()  # waited for with .read: still writing

    def add(self, op: AsyncOp) -> None:
        self.uncommitted.append(op)

    def commit(self) -> None:
        self._groups.append(self.uncommitted)
        self.uncommitted = []

    def wait(self, warp: Warp, mask: int, pending: int = 0, reads_only: bool = False) -> None:
        """Wait until at most `pending` groups are left."""
        retired: list[AsyncOp] = []
        while not reads_only and self._read_groups and len(self._read_groups) + len(self._groups) > pending:
            retired += self._read_groups.popleft()
        while len(self._groups) > pending:
            retired += self._groups[0]
            if reads_only:
                self._read_groups.append(self._groups[0])
            self._groups.popleft()
        for op in retired:
            op.wait(warp, mask, reads_only)
