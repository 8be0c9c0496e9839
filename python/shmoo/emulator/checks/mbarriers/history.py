"""What has lately happened to each mbarrier, for the findings about it."""

from __future__ import annotations

from collections import deque
from typing import Any

import msgspec

from shmoo.emulator._core import Clock, Epoch
from shmoo.emulator.checks.report import Report, locate
from shmoo.emulator.checks.wording import plural
from shmoo.emulator.machine.events import Work
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.mbarrier import MBarrier
from shmoo.findings.finding import Finding, Location, timeline_event

_LENGTH = 12


class Deed(msgspec.Struct, frozen=True):
    """An act, with its place in the clocks."""

    act: Act
    epoch: Epoch

    def is_unknown_to(self, clock: Clock) -> bool:
        """Whether the clock has heard of none of its lanes, not even through a relaxed barrier."""
        return not clock.has_heard_of(self.epoch)


class Record(msgspec.Struct, frozen=True):
    phase: int
    by: Act | Work | None  # None for the barrier itself
    verb: str
    amount: int

    def who(self, report: Report) -> str:
        if isinstance(self.by, Work):
            issuer = report.issuer(self.by)
            return f"the {self.by.name} of {issuer}" if self.verb == "delivers" else issuer
        return report.who(self.by) if self.by else "the mbarrier"

    @property
    def what(self) -> str:
        return {
            "init": f"init, {plural(self.amount, 'arrival')} a phase",
            "arrives": f"arrives ({self.amount})",
            "completes": f"phase {self.phase} completes",
        }.get(self.verb, f"{self.verb} {self.amount} bytes")

    @property
    def act(self) -> Act | None:
        return self.by.act if isinstance(self.by, Work) else self.by

    def location(self, label: str = "") -> Location | None:
        return locate(self.act, label) if self.act else None


class History:
    def __init__(self, barrier: MBarrier) -> None:
        self.init: Deed | None = None  # while it is live
        self.invalidation: Act | None = None
        self.early_uses: list[Finding] = []
        self.restart()

    def restart(self) -> None:
        self.records: deque[Record] = deque(maxlen=_LENGTH)
        self.informed: dict[Warp, int] = {}  # the lanes that are known to come after the initialisation
        self.waiters: dict[int, Deed] = {}  # that saw the last phase complete, by warp
        self.latest_uses: dict[int, Deed] = {}  # arrivals and waits, by warp
        self.arrivals: dict[int, Deed] = {}  # the latest of each warp in this phase
        self.earlier_arrivals: dict[int, Deed] = {}  # and in the one before
        self.never_last: list[Deed] = []  # .noComplete arrivals that nothing has followed yet
        self.from_peers: dict[tuple[int, str], Record] = {}  # the latest of each other CTA, by verb

    def of_phase(self, phase: int, verb: str) -> list[Record]:
        return [each for each in self.records if each.phase == phase and each.verb == verb]


def name_of(report: Report, barrier: MBarrier) -> str:
    name, offset = report.shared_variable(barrier.offset) or ("shared memory", barrier.offset)
    place = f"`{name}` + {offset}" if offset else f"`{name}`"
    return f"the mbarrier at {place} ({report.cta(barrier.cta)}, address {barrier.offset:#x})"


def places(report: Report, barrier: MBarrier, verb: str) -> list[Location]:
    """Where this phase's events of one sort happened."""
    records = barrier.state(History).of_phase(barrier.phase, verb)
    latest = {location: record for record in records if (location := record.location())}
    return [location.labelled(f"{record.who(report)} {record.what}") for location, record in latest.items()]


def init_place(barrier: MBarrier) -> list[Location]:
    init = barrier.state(History).init
    return [locate(init.act, f"initialised here with a count of {barrier.count}")] if init else []


def timeline(report: Report, barrier: MBarrier) -> list[dict[str, Any]]:
    return [
        timeline_event(each.who(report), each.what, each.location())
        for each in barrier.state(History).records
    ]
