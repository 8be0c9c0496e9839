"""Where the lanes of a warp are, and what they wait for."""

from __future__ import annotations

from shmoo.emulator import _core
from shmoo.emulator._core import ROW, PollSubject, WaitKind
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.code import Code, Library, rows_of
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.waits import (
    BarrierWait,
    ClockWait,
    LanesWait,
    MemoryWait,
    Spin,
    Strand,
    Wait,
    WarpgroupWait,
)
from shmoo.emulator.machine.warp import Warp


def act_at(library: Library, cta: int, warp: int, place: _core.PathPlace) -> Act:
    code, index, calls, lanes = place
    return Act(
        library.codes[code].site(index), tuple(library.sites[each] for each in calls), cta, warp, lanes
    )


def strands_of(warp: Warp) -> list[Strand]:
    library, strands = warp.launch.machine.library, []
    for place, kind, site, subject, record in warp.core.paths():
        act = act_at(library, warp.cta.number, warp.index, place)
        if kind != WaitKind.NONE:
            act = act.at(library.sites[site])
        if record:
            strands.append(_spinning(warp, act, library.codes[place[0]], record))
        else:
            strands.append(Strand(act, _wait(warp, act, kind, subject)))
    return strands


def _wait(warp: Warp, act: Act, kind: WaitKind, subject: int) -> Wait | None:
    if kind == WaitKind.MEETING and (missing := subject & warp.live & ~act.lanes):
        return LanesWait(act.site, missing)
    if kind == WaitKind.BARRIER:
        return BarrierWait(act.cta, subject, *warp.cta.core.barrier_round(subject)[1:])
    if kind == WaitKind.WARPGROUP:
        group = warp.group
        exited = [each.index for each in group if not each.live]
        return WarpgroupWait(act.site, act.cta, range(group[0].index, group[-1].index + 1), exited)
    if kind == WaitKind.HOST and not warp.waits[subject].is_over():
        return warp.waits[subject]
    return None


def _spinning(warp: Warp, act: Act, code: Code, record: _core.SpinRecord) -> Strand:
    polls, rows, repeats, stuck, is_over = record
    watching = [poll for poll in polls if poll[0] != PollSubject.CLOCK]
    changed = {row * ROW for row in rows}
    spin = Spin(
        sites=[warp.launch.machine.library.sites[poll[1]] for poll in watching],
        timed=len(watching) < len(polls),
        in_global_memory=any(poll[3] == Space.GLOBAL for poll in polls),
        counters={
            register
            for register, first in (code.operands.items() if changed else ())
            if not changed.isdisjoint(range(first, first + rows_of(register.type) * ROW, ROW))
        },
        repeats=repeats,
        stuck=stuck,
    )
    if watching:
        return Strand(act, _watched(warp, watching[0]), spin)
    return Strand(act, None if is_over else ClockWait(), spin)


def _watched(warp: Warp, poll: _core.PollRecord) -> Wait:
    subject, _, lanes, space, address, value = poll
    if subject == PollSubject.HOST:
        return warp.polled[address]()
    # A generic address in a window has the same offset as that window's own.
    found = warp.find(space, address if space == Space.GLOBAL else address & 0xFFFFFFFF, first_lane(lanes))
    return MemoryWait(address, found[0].place(found[1]) if found else None, int.from_bytes(value, "little"))
