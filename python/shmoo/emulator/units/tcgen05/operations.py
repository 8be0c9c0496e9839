"""The operations that touch tensor memory, and the queues in which a warp's wait to take effect."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from shmoo.emulator._core import Clock, Epoch
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.events import Completion, Work
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp


class Action(StrEnum):
    LOAD = "tcgen05.ld"
    STORE = "tcgen05.st"
    MMA = "tcgen05.mma"
    COPY = "tcgen05.cp"
    SHIFT = "tcgen05.shift"
    FREE = "tcgen05.dealloc"

    @property
    def needs_commit(self) -> bool:
        return self in (Action.MMA, Action.COPY, Action.SHIFT)


class Accumulator(NamedTuple):
    address: int
    m: int
    n: int
    fills_half_of_lanes: bool


@dataclass(eq=False, slots=True)
class Operation:
    """One executed instruction that touches tensor memory."""

    action: Action
    warp: Warp
    act: Act
    issued: Epoch
    clock: Clock  # what its issuer knows
    queued: AsyncOp | None = None  # of an MMA, a copy or a shift
    accumulator: Accumulator | None = None  # of an MMA
    restarts: bool = False  # an MMA that does not accumulate
    refills_last_rows: bool = False  # a copy of shape 4x256b, which is made to follow a shift
    has_landed: bool = False  # of a store
    loads: int = 1  # that it stands for: see native/core/load_run.hpp

    @classmethod
    def issue(cls, action: Action, warp: Warp, act: Act) -> Operation:
        threads = warp.threads
        return cls(action, warp, act, threads.now(act.lanes), threads.release(act.lanes))

    @property
    def is_done(self) -> bool:
        return self.queued.done if self.queued else self.has_landed

    def is_pipelined_behind(self, earlier: Operation) -> bool:
        """Whether the two run in the order of their issue, where the earlier needs a commit."""
        if self.action is Action.MMA:
            return earlier.accumulator in (None, self.accumulator)
        if self.action is Action.SHIFT:
            return earlier.action is Action.MMA
        return self.refills_last_rows and earlier.action is Action.SHIFT


def heard(clock: Clock, epoch: Epoch | None) -> bool:
    """The lanes of a warp run these instructions together, so hearing from one of them is enough."""
    return epoch is not None and clock.unknown(epoch) != epoch.lanes


class Queues:
    """One warp's. Its stores land at tcgen05.wait::st, and each thread's other work completes in order."""

    def __init__(self, warp: Warp) -> None:
        self._warp = warp
        self._latest: dict[int, AsyncOp] = {}  # by issuing thread
        self._stores: list[tuple[Operation, Callable[[], None]]] = []
        warp.exit_hooks.append(self.land_stores)

    def enqueue(self, act: Act, ahead: Iterable[AsyncOp] = ()) -> AsyncOp:
        """Put work at the end of a thread's queue, so that the thread's next commit covers it."""
        latest = self._latest.get(act.lanes)
        work = Work(act.site.name, act, completion=Completion.TCGEN05_COMMIT)
        after = [*dict.fromkeys([latest, *ahead] if latest else ahead)]
        op = self._latest[act.lanes] = AsyncOp(work, self._warp, after=after)
        return op

    def add_store(self, store: Operation, land: Callable[[], None]) -> None:
        self._stores.append((store, land))

    def land_stores(self) -> None:
        for store, land in self._stores:
            land()
            store.has_landed = True
        self._stores.clear()
