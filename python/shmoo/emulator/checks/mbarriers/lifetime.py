"""An mbarrier is used only between its initialisation and its invalidation, and nothing overwrites it."""

from __future__ import annotations

from shmoo.emulator.checks import exemptions
from shmoo.emulator.checks.advice import cluster_barrier
from shmoo.emulator.checks.mbarriers.history import Deed, History, Record, name_of, timeline
from shmoo.emulator.checks.report import Report, listens, locate
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.units.mbarrier import MAX_COUNT, Initialised, Invalidated, MBarrier, Named
from shmoo.findings.kinds import Kind

_INIT_FIX = "initialise it in one thread, then pass __syncthreads(), or a cluster barrier if peers use it"
_INVALIDATION_FIX = "invalidate it in one thread, after a barrier that follows every thread's last use"


@listens(Initialised)
def check_initialisation(event: Initialised, report: Report) -> None:
    barrier, history = event.barrier, event.barrier.state(History)
    act = event.act.by(1 << first_lane(event.act.lanes))
    history.restart()
    history.init = Deed(act, event.warp.threads.now(act.lanes))
    history.records.append(Record(0, act, "init", barrier.count))
    for finding in history.early_uses:
        finding.locations.append(locate(act, f"{report.who(act)} initialises it here, too late"))
        finding.fix = (
            "a barrier, of the cluster if peers use it, has to come between the initialisation and any use"
        )
    history.early_uses.clear()
    if not 1 <= barrier.count <= MAX_COUNT:
        message = (
            f"{name_of(report, barrier)} is initialised with a count of {barrier.count}; "
            f"it must be from 1 to {MAX_COUNT}"
        )
        report.add(Kind.MBARRIER_ARRIVAL_COUNT, message, locate(act))


@listens(Invalidated)
def check_invalidation(event: Invalidated, report: Report) -> None:
    barrier, history, threads = event.barrier, event.barrier.state(History), event.warp.threads
    act = event.act.by(1 << first_lane(event.act.lanes))
    own, known = threads.now(act.lanes).agent, threads.release(event.act.lanes)
    for agent, use in history.latest_uses.items():
        if agent != own and use.is_unknown_to(known):
            report.add(
                Kind.MBARRIER_UNINITIALISED,
                f"{report.who(act)} invalidates {name_of(report, barrier)}, "
                f"and nothing orders that after its use by {report.who(use.act)}",
                locate(act, "invalidated here"),
                locate(use.act, "used here"),
                fix=_INVALIDATION_FIX,
                timeline=timeline(report, barrier),
            )
    history.init, history.invalidation = None, act


@listens(Named)
def check_use(event: Named, report: Report) -> None:
    barrier, act, history = event.barrier, event.act, event.barrier.state(History)
    init, informed = history.init, history.informed.get(event.warp, 0)
    unaware = event.warp.threads.unaware(act.lanes, init.epoch) if init and act.lanes & ~informed else 0
    if init and not unaware and not barrier.is_overwritten:
        history.informed[event.warp] = informed | act.lanes
        return
    kind, fix = Kind.MBARRIER_UNINITIALISED, _INIT_FIX
    if init is None and (end := history.invalidation):
        problem, fix = ", which has been invalidated", _INVALIDATION_FIX
        others = [locate(end, f"{report.who(end)} invalidates it here")]
    elif init is None:
        problem, others = ", which is not initialised", []
    elif barrier.is_overwritten:
        kind, fix = Kind.MBARRIER_OVERWRITTEN, "check that no buffer overlaps the barrier"
        problem, others = (
            ", which was overwritten after its initialisation",
            [locate(init.act, "initialised here")],
        )
    else:
        act, problem = act.by(unaware), ", and nothing orders that after its initialisation"
        if exemptions.initialisation_behind_a_relaxed_barrier(event.warp.threads, unaware, init.epoch):
            _warn_of_relaxed_barrier(report, barrier, act, init.act)
            return
        others = [locate(init.act, f"{report.who(init.act)} initialises it here")]
        fix = _barrier_after(init.act, act)
    message = f"{report.who(act)} uses {name_of(report, barrier)}{problem}"
    finding = report.add(kind, message, locate(act, "used here"), *others, fix=fix)
    if not others and finding.count == 1:
        history.early_uses.append(finding)


def _barrier_after(init: Act, use: Act) -> str:
    where = "after the initialisation, before any other thread uses it"
    if init.cta != use.cta:
        return cluster_barrier(init, where)
    return f"__syncthreads() or another barrier has to come {where}"


def _warn_of_relaxed_barrier(report: Report, barrier: MBarrier, use: Act, init: Act) -> None:
    if report.is_repeat(key := (Kind.RELAXED_BARRIER, init.site)):  # one fence mends all its uses
        return
    finding = report.add(
        Kind.RELAXED_BARRIER,
        f"{report.who(use)} uses {name_of(report, barrier)}, "
        "with only a relaxed barrier since its initialisation",
        locate(use, "used here"),
        locate(init, f"{report.who(init)} initialises it here"),
        fix="put `fence.mbarrier_init.release.cluster` between this initialisation and the barrier",
    )
    report.remember(key, finding)
