"""How a rule is defined: a function that listens to one kind of event, and may add findings to a report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from shmoo.chips import WARP_SIZE
from shmoo.emulator.checks.wording import format_index, lanes
from shmoo.emulator.machine.addresses import Place, Space
from shmoo.emulator.machine.events import Event, Work
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.launch import Launch
from shmoo.emulator.machine.memory import Extent
from shmoo.emulator.machine.owner import Owner
from shmoo.emulator.machine.shapes import unflatten
from shmoo.emulator.machine.sites import Act, Site
from shmoo.findings.demangle import variable_names
from shmoo.findings.finding import Finding, FindingLog, Location, SourceLine
from shmoo.findings.kinds import Kind, Severity

SomeEvent = TypeVar("SomeEvent", bound=Event)

# Filled while the modules of this package are imported, and constant afterwards.
_LISTENERS: defaultdict[type[Event], list[Callable[[Any, Report], None]]] = defaultdict(list)


def listens(
    kind: type[SomeEvent],
) -> Callable[[Callable[[SomeEvent, Report], None]], Callable[[SomeEvent, Report], None]]:
    def register(rule: Callable[[SomeEvent, Report], None]) -> Callable[[SomeEvent, Report], None]:
        _LISTENERS[kind].append(rule)
        return rule

    return register


def locate(where: Act | Site, label: str = "") -> Location:
    """An act is placed with the calls that led to it."""
    sites = (where,) if isinstance(where, Site) else (where.site, *where.calls)
    frames = (line for site in sites for line in site.function.source_lines(site.statement))
    possible = [SourceLine(*at) for site in sites for at in site.function.possible_callers(site.statement)]
    return replace(Location.from_frames(frames, label), possible_callers=possible)


def label_variables(names: list[str]) -> list[str]:
    return [f"the variable `{name}`" for name in variable_names(*names)]


class Report(Owner):
    """The findings of one launch. A rule keeps what it must remember in `state`."""

    launch: Launch
    job: object = None  # what the driver calls the launch

    def __init__(self) -> None:
        super().__init__()
        self.findings = FindingLog()
        self.last_message = ""
        self._first_reports: dict[Hashable, Finding] = {}

    def handle(self, event: Event) -> None:
        for rule in _LISTENERS[type(event)]:
            rule(event, self)

    def add(
        self,
        kind: Kind,
        message: str,
        *locations: Location,
        notes: Sequence[str] = (),
        fix: str = "",
        severity: Severity | None = None,
        timeline: Sequence[dict[str, Any]] = (),
    ) -> Finding:
        """Returns the finding that stands for this one, which is an earlier one if it is a repeat."""
        severity = severity or kind.severity
        return self.record(Finding(kind.slug, severity, message, [*locations], [*notes], fix, 1, [*timeline]))

    def record(self, finding: Finding) -> Finding:
        finding.kernel = self.launch.kernel.name
        self.last_message = finding.message
        return self.findings.add(finding)

    def is_repeat(self, key: Hashable, times: int = 1) -> bool:
        """Count another occurrence of a remembered finding, which spares writing its text again."""
        finding = self._first_reports.get(key)
        if finding:
            finding.count += times
        return finding is not None

    def remember(self, key: Hashable, finding: Finding) -> None:
        self._first_reports[key] = finding

    # Names

    def cta(self, number: int) -> str:
        return f"CTA {format_index(self.launch.cta_index(number), self.launch.config.grid)}"

    def warp(self, act: Act) -> str:
        return f"warp {act.warp} of {self.cta(act.cta)}"

    def thread(self, act: Act) -> str:
        """The first of its lanes."""
        block = self.launch.config.block
        index = unflatten(act.warp * WARP_SIZE + first_lane(act.lanes), block)
        return f"thread {format_index(index, block)} of {self.cta(act.cta)}"

    def who(self, act: Act) -> str:
        if act.lanes.bit_count() == 1:
            return self.thread(act)
        is_whole = not self.launch.lanes_of_warp(act.warp) & ~act.lanes
        return self.warp(act) if is_whole else f"{self.warp(act)} ({lanes(act.lanes)})"

    def issuer(self, work: Work) -> str:
        act = work.act
        if work.warps == 1:
            return self.who(act)
        return f"warps {act.warp}-{act.warp + work.warps - 1} of {self.cta(act.cta)}"

    def shared_variable(self, offset: int) -> tuple[str, int] | None:
        """The name of the variable that holds a shared address, and the offset within it."""
        found = self.launch.kernel.shared_variable_at(offset)
        return (variable_names(found[0].name)[0], found[1]) if found else None

    def memory(self, place: Place) -> str:
        if place.space == Space.SHARED:
            return f"{self.cta(place.base)}'s shared memory"
        return (
            "local memory" if place.space == Space.LOCAL else self.launch.memory.extent_at(place.base).label
        )

    def byte(self, place: Place) -> str:
        where = f"byte {place.offset}"
        if place.space == Space.SHARED:
            where = f"address {place.offset:#x}"
            if found := self.shared_variable(place.offset):
                where = f"byte {found[1]} of `{found[0]}`, {where}"
        return f"{where} of {self.memory(place)}"


def allocation_site(extent: Extent) -> list[Location]:
    """Where it was allocated, if that is known."""
    if isinstance(extent.location, Act):
        return [locate(extent.location, "allocated here")]
    return [extent.location.labelled("allocated here")] if isinstance(extent.location, Location) else []
