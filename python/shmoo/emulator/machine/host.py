"""Answers the core's questions, and turns what it has seen into events. See native/core/host.hpp."""

from __future__ import annotations

from collections.abc import Callable

from shmoo.emulator import _core
from shmoo.emulator._core import NONE, AddressFault, BarrierFault, Epoch, Trouble
from shmoo.emulator.machine import accesses, events
from shmoo.emulator.machine.addresses import OFFSET_MASK, Place, Space
from shmoo.emulator.machine.errors import ErrorCode, Fault
from shmoo.emulator.machine.events import Completion, Party, Use, Work
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.launch import Launch
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.strands import act_at
from shmoo.emulator.machine.warp import Cluster, Warp


class Host:
    def __init__(self, launch: Launch, on_stall_end: Callable[[Warp, bool], None]) -> None:
        self._launch = launch
        self._library = launch.machine.library
        self._sites = self._library.sites
        self._emit = launch.emit
        self.stall_ended = on_stall_end
        self.decode = self._library.decode

    def has_skipped(self, code: int, position: int, index: int) -> bool:
        return self._library.codes[code].function.flow.has_skipped(position, index)

    # The life of a cluster

    def adopt(self, cluster: _core.Cluster) -> Cluster:
        return Cluster(self._launch, cluster)

    def is_ready(self, warp: Warp, wait: int) -> bool:
        return warp.waits[wait].is_over()

    def resume(self, warp: Warp, wait: int) -> None:
        warp.waits.pop(wait).resume()

    def lanes_exited(self, warp: Warp) -> None:
        cta = warp.cta
        if not warp.live:
            warp.run_exit_hooks()
        for hook in cta.cluster.lane_exit_hooks:
            hook()
        if not cta.core.live_warps:
            cta.run_exit_hooks()

    def cluster_idles(self, cluster: Cluster) -> bool:
        return cluster.complete_some()

    def cluster_ends(self, cluster: Cluster) -> None:
        cluster.run_exit_hooks()
        cluster.dispose()

    # Memory

    def _act_of(self, epoch: Epoch, site: int, calls: list[int]) -> tuple[Act, bool]:
        """The first lane of a warp's epoch, and whether the epoch is its cp.async queue's."""
        first_agent, warps, cta = self._launch.machine.detector.team_of(epoch.agent)
        is_queue, warp = divmod(epoch.agent - first_agent, warps)
        callers = tuple(self._sites[each] for each in calls)
        return Act(self._sites[site], callers, cta, warp, 1 << first_lane(epoch.lanes)), bool(is_queue)

    def _party(self, access: _core.AccessRecord, calls: list[int]) -> Party:
        epoch, site, write, _, scope = access
        if works := self._launch.machine.works.get(epoch.agent):
            work = works[first_lane(epoch.lanes)]
            return Party(work.act, work, write, scope, site, epoch)
        act, is_queue = self._act_of(epoch, site, calls)
        copy = Work("cp.async", act, 1, Completion.COPY_GROUP) if is_queue else None
        return Party(act, copy, write, scope, site, epoch)

    def conflict(
        self,
        calls: list[int],
        trouble: Trouble,
        place: _core.PlaceRecord,
        earlier: _core.AccessRecord,
        later: _core.AccessRecord,
    ) -> None:
        parties = _as_two_threads(self._party(earlier, []), self._party(later, calls))
        self._emit(events.Conflict(trouble, Place(*place), *parties))

    def unfinished(self, place: _core.PlaceRecord, access: _core.AccessRecord) -> None:
        self._emit(events.OutlivedAccess(Place(*place), self._party(access, [])))

    def bad_address(
        self,
        warp: Warp,
        site: int,
        lanes: int,
        fault: AddressFault,
        space: Space,
        address: int,
        size: int,
        write: bool,
        low: int,
        high: int,
    ) -> None:
        act, use = warp.act(self._sites[site], lanes), Use.WRITE if write else Use.READ
        if fault == AddressFault.MISALIGNED:
            raise accesses.misaligned(warp, act, space, address, size)
        if fault == AddressFault.OVERRUN:
            self._emit(events.Overrun(act, use, address & OFFSET_MASK, size, range(low, high)))
        elif accesses.stray(warp, act, use, space, address, size):
            raise Fault(ErrorCode.ILLEGAL_ADDRESS)

    # Registers

    def garbage_used(
        self, warp: Warp, site: int, lanes: int, origin: _core.OriginRecord, is_padding: bool
    ) -> None:
        load, calls, reader, place, number = origin
        if number < 0:
            garbage: events.Garbage = events.UnwrittenMemory(
                self._act_of(reader, load, calls)[0], Place(*place)
            )
        else:
            garbage = self._launch.machine.garbage[number]
        self._emit(events.GarbageUsed(warp.act(self._sites[site], lanes), garbage, is_padding))

    def settle(self, warp: Warp, hold: int) -> None:
        warp.holders[hold].settle()

    def columns_loaded(self, warp: Warp, columns: str, loads: int) -> None:
        """`columns` has a digit for each, the last first."""
        assert warp.end_load_run
        warp.end_load_run(columns, loads)

    def held_register_used(self, warp: Warp, site: int, lanes: int, hold: int, writes: bool) -> None:
        warp.holders[hold].used(warp.act(self._sites[site], lanes), writes)

    # Control

    def outside_mask(self, warp: Warp, site: int, lanes: int, members: int) -> None:
        self._emit(events.OutsideMask(warp.act(self._sites[site], lanes), members))

    def diverged(self, warp: Warp, waiting: _core.PathPlace, others: list[_core.PathPlace]) -> None:
        act, *elsewhere = (
            act_at(self._library, warp.cta.number, warp.index, at) for at in (waiting, *others)
        )
        self._emit(events.Diverged(act, elsewhere))

    def lanes_missing(self, warp: Warp, site: int, lanes: int) -> None:
        self._emit(events.LanesMissing(warp.act(self._sites[site], lanes)))

    def bad_barrier(
        self, warp: Warp, site: int, lanes: int, fault: BarrierFault, number: int, threads: int
    ) -> None:
        act = warp.act(self._sites[site], lanes)
        if fault in (BarrierFault.NO_SUCH_BARRIER, BarrierFault.PART_OF_A_WARP):
            raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, events.InvalidBarrier(act, number, threads))
        opened_at, opened_for, *_ = warp.cta.core.barrier_round(number)
        if fault == BarrierFault.OTHER_FORM:
            self._emit(events.BarrierFormsDiffer(act, number, self._sites[opened_at]))
        else:
            self._emit(events.BarrierCountsDiffer(act, number, threads, self._sites[opened_at], opened_for))

    def barrier_overtaken(
        self, warp: Warp, site: int, lanes: int, number: int, own_site: int, other: int, other_site: int
    ) -> None:
        def arrival(index: int, at: int) -> Act | None:
            if at == NONE:
                return None
            return Act(self._sites[at], (), warp.cta.number, index, self._launch.lanes_of_warp(index))

        act = warp.act(self._sites[site], lanes)
        self._emit(
            events.BarrierOvertaken(act, number, arrival(warp.index, own_site), arrival(other, other_site))
        )

    def barrier_bypassed(self, absent: Warp, number: int, store: int) -> None:
        opened_at, *_, warps = absent.cta.core.barrier_round(number)
        waiter = absent.cta.warps[first_lane(warps)]
        barrier = waiter.act(self._sites[opened_at], waiter.live)
        bypass = Act(self._sites[store], (), barrier.cta, absent.index, absent.core.started_lanes)
        self._emit(events.BarrierBypassed(barrier, warps, bypass))

    def bad_jump(self, warp: Warp, site: int, lanes: int, entry: int, entries: int) -> None:
        raise warp.fault(
            ErrorCode.INVALID_PC, events.BadJump(warp.act(self._sites[site], lanes), entry, entries)
        )

    def stack_overflow(self, warp: Warp, site: int, lanes: int, depth: int, size: int) -> None:
        event = events.StackOverflowed(warp.act(self._sites[site], lanes), depth, size)
        raise warp.fault(ErrorCode.ILLEGAL_ADDRESS, event)


def _as_two_threads(earlier: Party, later: Party) -> tuple[Party, Party]:
    """A party acts as its first lane. Both may have that one, which cannot race with itself."""
    lane = earlier.act.lanes
    if earlier.work or later.work or earlier.epoch.agent != later.epoch.agent or later.act.lanes != lane:
        return earlier, later
    if others := earlier.epoch.lanes & ~lane:
        return earlier._replace(act=earlier.act.by(others & -others)), later
    others = later.epoch.lanes & ~lane or lane
    return earlier, later._replace(act=later.act.by(others & -others))
