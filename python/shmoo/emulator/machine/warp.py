"""Warps, CTAs and clusters, as the instructions that run in Python see them.

The core runs most clusters alone. These objects are made for a cluster when Python first needs it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

from shmoo.chips import WARP_SIZE
from shmoo.emulator import _core
from shmoo.emulator.machine.addresses import OFFSET_MASK, RANK_SHIFT, Space, window_of
from shmoo.emulator.machine.errors import ErrorCode, Fault
from shmoo.emulator.machine.events import Event, Garbage
from shmoo.emulator.machine.launch import Launch
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.machine.owner import Owner
from shmoo.emulator.machine.shapes import WARPS_PER_GROUP
from shmoo.emulator.machine.sites import Act, Site
from shmoo.emulator.machine.waits import Wait


class InFlight(Protocol):
    done: bool

    @property
    def may_overtake(self) -> bool:
        """Whether it may complete before older work of its warp."""

    def complete(self) -> None: ...


class Holder(Protocol):
    """An asynchronous operation that has some of a warp's registers."""

    def settle(self) -> None:
        """Put its results in the registers now, since they are about to be copied."""

    def used(self, act: Act, writes: bool) -> None:
        """Another instruction is about to use one of them."""


class Warp(Owner):
    def __init__(self, cta: Cta, index: int) -> None:
        super().__init__()
        self.cta = cta
        self.launch = cta.launch
        self.emit = cta.launch.emit
        self.index = index
        self.core = cta.core.warp(index)
        self.threads = self.core.threads
        # The core names these by number.
        self.waits: dict[int, Wait] = {}
        self.polled: dict[int, Callable[[], Wait]] = {}
        self.holders: dict[int, Holder] = {}
        self.end_load_run: Callable[[str, int], None] | None = None

    @property
    def live(self) -> int:
        return self.core.live

    @property
    def group(self) -> list[Warp]:
        """Its warpgroup."""
        first = self.index - self.index % WARPS_PER_GROUP
        return self.cta.warps[first : first + WARPS_PER_GROUP]

    def act(self, site: Site, lanes: int) -> Act:
        """Of lanes at the instruction that is running."""
        if site.function is self.launch.kernel:
            return Act(site, (), self.cta.number, self.index, lanes)
        sites = self.launch.machine.library.sites
        return Act(
            site, tuple([sites[each] for each in self.core.calls()]), self.cta.number, self.index, lanes
        )

    def fault(self, code: ErrorCode, event: Event) -> Fault:
        """Emit what traps on the GPU, and return the exception that stops the launch."""
        self.emit(event)
        return Fault(code)

    def block(self, mask: int, wait: Wait) -> None:
        """Hold lanes at the instruction that is running until the wait is over."""
        self.waits[mask] = wait
        self.core.block(mask, mask)

    def poll(self, mask: int, subject: int, seen: int, wait: Callable[[], Wait]) -> None:
        """The lanes have looked at something in vain. A loop that keeps seeing the same is waiting for it."""
        self.polled[subject] = wait
        self.core.poll(mask, subject, hash((subject, seen)) & (1 << 64) - 1)

    def taint(self, operands: Iterable[int], lanes: int, garbage: Garbage) -> None:
        """Just these lanes of some registers hold garbage."""
        known = self.launch.machine.garbage
        known.append(garbage)
        origin = _core.Origin(len(known) - 1)
        for operand in operands:
            self.core.set_garbage(operand, lanes, origin)

    def find(self, space: Space, address: int, lane: int = 0) -> tuple[Region, int] | None:
        """The region and offset of an address, if it is valid."""
        space, address = window_of(space, address)
        if space == Space.SHARED:
            ctas, rank = self.cta.cluster.ctas, (address & 0xFFFFFFFF) >> RANK_SHIFT
            region, offset = ctas[rank].shared if rank < len(ctas) else None, address & OFFSET_MASK
        elif space == Space.LOCAL:
            region = Region(stack, Space.LOCAL) if (stack := self.core.stack) else None
            length = region.size // WARP_SIZE if region else 0
            region, offset = region if address < length else None, lane * length + address
        else:
            region = self.launch.memory.find(address)
            offset = address - region.base if region else 0
        return (region, offset) if region and region.first_valid <= offset < region.size else None


class Cta(Owner):
    def __init__(self, cluster: Cluster, rank: int) -> None:
        super().__init__()
        self.cluster = cluster
        self.launch = cluster.launch
        self.rank = rank
        self.core = cluster.core.cta(rank)
        self.number = self.core.number  # in order of launch
        self.shared = Region(self.core.shared(), Space.SHARED, rank << RANK_SHIFT, cta=self.number)
        self.warps: list[Warp] = [Warp(self, index) for index in range(-(-self.launch.threads // WARP_SIZE))]


class Cluster(Owner):
    """CTAs that run together. A launch without clusters has clusters of one."""

    def __init__(self, launch: Launch, core: _core.Cluster) -> None:
        super().__init__()
        self.launch = launch
        self.core = core
        self.in_flight: deque[InFlight] = deque()  # in order of issue
        self.lane_exit_hooks: list[Callable[[], None]] = []
        self.ctas: list[Cta] = [Cta(self, rank) for rank in range(launch.cluster_size)]
        self.warps = [warp for cta in self.ctas for warp in cta.warps]

    def complete_some(self) -> bool:
        """Complete operations, oldest first, until one changes something that a thread could notice."""
        if not self.in_flight:
            return False
        grid = self.launch.grid
        changes = grid.changes
        if random := self.launch.random:
            chosen = random.choice(self.in_flight)
            if chosen.may_overtake:
                chosen.complete()
        while self.in_flight and grid.changes == changes:
            self.in_flight.popleft().complete()
        grid.notice_change()
        return True

    def dispose(self) -> None:
        """Break the reference cycles, so that the memory is returned at once."""
        for warp in self.warps:
            for table in (warp.waits, warp.polled, warp.holders):
                table.clear()
            warp.end_load_run = None
        for owner in (*self.warps, *self.ctas, self):
            owner.drop_state()
        for cta in self.ctas:
            cta.warps = []
        self.ctas, self.warps, self.lane_exit_hooks = [], [], []
        self.in_flight.clear()
