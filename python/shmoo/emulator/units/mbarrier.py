"""mbarrier objects: phases, arrivals and transaction bytes."""

from __future__ import annotations

from functools import partial

import numpy as np

from shmoo.chips import WARP_SIZE
from shmoo.emulator import _core
from shmoo.emulator._core import Clock, Epoch
from shmoo.emulator.machine.accesses import LaneAccess, resolve
from shmoo.emulator.machine.addresses import RANK_SHIFT, Scope, Space
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.events import Event, Work
from shmoo.emulator.machine.owner import Owner
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.waits import Wait
from shmoo.emulator.machine.warp import Cluster, Cta, Warp

MAX_COUNT = (1 << 20) - 1
_SIZE = 8
# The state lives outside the emulated memory. These bytes stand there for it, to show an overwrite.
_CANARY = int.from_bytes(b"mbarrier", "little")
_CANARIES = np.full(WARP_SIZE, _CANARY, np.uint64)


class MBarrier(Owner):
    def __init__(self, cta: Cta, offset: int) -> None:
        super().__init__()
        self._emit = cta.launch.emit
        self._notice_change = cta.launch.grid.notice_change
        self.cta = cta.number
        self.cluster = cta.cluster
        self.shared = cta.shared
        self.offset = offset
        self._word = cta.shared.data[offset : offset + _SIZE].data.cast("Q")
        self.is_live = False
        self.in_flight: dict[AsyncOp, int] = {}  # the bytes that copies will count here
        self._reset(0)

    def _reset(self, count: int) -> None:
        self.count = self.pending = count
        self.phase = 0
        self.expected_bytes = self.delivered_bytes = 0
        self.completed = self._gathering = Clock()  # what a successful wait acquires, now and next
        self._landed: list[_core.AsyncOp] = []  # not yet joined to the next, which is cheaper all at once
        # What a wait of cluster scope acquires too.
        self._completed_by_peers: Clock | None = None
        self._gathering_from_peers: Clock | None = None

    @property
    def is_overwritten(self) -> bool:
        return self._word[0] != _CANARY

    @property
    def gathering(self) -> Clock:
        if self._landed:
            self._gathering, self._landed = _core.after_all(self._gathering, self._landed), []
        return self._gathering

    def _tell(self, event: Event) -> None:
        self._emit(event)
        self._notice_change()

    def initialise(self, warp: Warp, act: Act, count: int) -> None:
        addresses = np.full(WARP_SIZE, self.shared.base + self.offset, np.uint64)
        LaneAccess(Space.SHARED, _SIZE).store(warp, addresses, act.lanes, _CANARIES)
        self._reset(count)
        self.is_live = True
        self._tell(Initialised(self, warp, act))

    def invalidate(self, warp: Warp, act: Act) -> None:
        if self.is_live:
            self.is_live = False
            self._emit(Invalidated(self, warp, act))

    def expect(self, act: Act, size: int) -> None:
        self.expected_bytes += size
        self._tell(BytesExpected(self, act, size))

    def deliver(self, act: Act, size: int, clock: Clock) -> None:
        self._gathering = self._gathering.join(clock)
        self._count_bytes(act, size)

    def _land(self, op: AsyncOp) -> None:
        self._landed.append(op.core)
        self._count_bytes(op.work, self.in_flight.pop(op))

    def _count_bytes(self, by: Act | Work, size: int) -> None:
        self.delivered_bytes += size
        self._emit(BytesDelivered(self, by, size))  # no thread can notice bytes, only the end of a phase
        self.advance()

    def arrive(self, by: Act | Work, count: int, clock: Clock, issue: Epoch | None = None) -> None:
        self._gathering = self._gathering.join(clock)
        self._tell(Arriving(self, by, count, clock, issue))
        self.pending = max(0, self.pending - count)
        self.advance()

    def hear_from_peer(self, clock: Clock) -> None:
        """What another CTA's next arrival releases at the scope of the cluster."""
        self._gathering_from_peers = clock.join(self._gathering_from_peers or clock)

    def count_on(self, op: AsyncOp, size: int) -> None:
        """When the operation completes, it delivers `size` bytes."""
        self.in_flight[op] = size
        op.on_complete(partial(self._land, op))

    def arrive_after(self, op: AsyncOp, count: int = 1) -> None:
        op.on_complete(lambda: self.arrive(op.work, count, op.clock))

    def advance(self) -> None:
        """Complete the phase if all its arrivals and bytes are in."""
        if self.pending or self.expected_bytes != self.delivered_bytes or not self.is_live:
            return
        self._tell(PhaseCompleting(self))
        self.phase += 1
        self.pending, self.expected_bytes, self.delivered_bytes = self.count, 0, 0
        self.completed, self._completed_by_peers = self.gathering, self._gathering_from_peers

    def observe(self, warp: Warp, act: Act, phase: int, scope: Scope) -> None:
        """The lanes have seen `phase` complete. A weak scope stands for a relaxed wait."""
        clock = self.completed
        if self._completed_by_peers is not None and scope > Scope.CTA:
            clock = clock.join(self._completed_by_peers)
        (warp.threads.acquire if scope else warp.threads.observe)(act.lanes, clock)
        self._emit(PhaseObserved(self, warp, act, phase))


class PhaseWait(Wait):
    """For the phase that is current when it is made."""

    def __init__(self, barrier: MBarrier) -> None:
        self.barrier = barrier
        self.phase = barrier.phase
        self.is_untouched = (
            barrier.pending == barrier.count and barrier.expected_bytes == barrier.delivered_bytes
        )

    def is_over(self) -> bool:
        return self.barrier.phase != self.phase


class Named(Event):
    """An instruction other than init is about to use the barrier."""

    barrier: MBarrier
    warp: Warp
    act: Act


class Initialised(Event):
    barrier: MBarrier
    warp: Warp
    act: Act


class Invalidated(Event):
    barrier: MBarrier
    warp: Warp
    act: Act


class BytesExpected(Event):
    barrier: MBarrier
    act: Act
    size: int


class BytesDelivered(Event):
    barrier: MBarrier
    by: Act | Work
    size: int


class Arriving(Event):
    """It has not been counted yet."""

    barrier: MBarrier
    by: Act | Work
    count: int
    clock: Clock
    # For a thread's arrival: all the lanes of the instruction, which may each name another CTA.
    issue: Epoch | None


class CompletionRuledOut(Event):
    """The arrival that comes next has .noComplete."""

    barrier: MBarrier
    act: Act
    issue: Epoch


class OutOfReach(Event):
    """An instruction that is only for the CTA's own barriers names a peer's."""

    barrier: MBarrier
    act: Act


class StaleToken(Event):
    """A wait names a phase that is neither the current one nor the one before."""

    barrier: MBarrier
    act: Act
    phase: int


class CopiesTracked(Event):
    """A barrier gets an arrival once these cp.async copies are done."""

    copies: Epoch


class PhaseCompleting(Event):
    barrier: MBarrier


class PhaseObserved(Event):
    barrier: MBarrier
    warp: Warp
    act: Act
    phase: int


class _Barriers(dict[int, MBarrier]):
    """A cluster's mbarriers, by address."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()


def live_mbarriers(cta: Cta) -> list[MBarrier]:
    barriers = cta.cluster.state(_Barriers)
    return [each for _, each in sorted(barriers.items()) if each.is_live and each.cta == cta.number]


def find_mbarrier(warp: Warp, act: Act, shared_address: int) -> MBarrier:
    """The mbarrier at an address in the cluster, initialised or not."""
    cluster, address = warp.cta.cluster, shared_address & 0xFFFFFFFF
    barriers = cluster.state(_Barriers)
    barrier = barriers.get(address)
    if barrier is None:
        region, offset = resolve(warp, act, Space.SHARED, shared_address, _SIZE, _SIZE)
        barrier = barriers[address] = MBarrier(cluster.ctas[region.base >> RANK_SHIFT], offset)
    return barrier


def mbarrier_at(warp: Warp, act: Act, shared_address: int) -> MBarrier:
    """The mbarrier at an address, which the lanes are about to use."""
    barrier = find_mbarrier(warp, act, shared_address)
    warp.emit(Named(barrier, warp, act))
    return barrier
