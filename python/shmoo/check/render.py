"""A check's report, as text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shmoo.check.result import CheckResult
from shmoo.check.selection import STOPPING_KINDS
from shmoo.findings.explanations import entries
from shmoo.findings.finding import CALLED_FROM, LAUNCHED_FROM
from shmoo.findings.kinds import Kind
from shmoo.findings.text import first_few, printable, render_finding
from shmoo.results.model import Evidence, Finding, Outcome, Severity

_ERRORS_IN_FULL = 5
_ERRORS_IN_BRIEF = 10
_LINES_FOR_WARNINGS = 60  # warnings are shown in full while the report stays within this
_BRIEF_MESSAGE = 70

_Group = list[Finding]  # the first is shown, and stands for the others


def render_result(
    result: CheckResult, *, color: bool = False, finished: bool = True, verbose: bool = False
) -> str:
    """The errors, what is unsupported, the warnings and the verdict. `verbose` shows each in full."""
    errors = [finding for finding in result.findings if finding.severity == Severity.ERROR]
    errors.sort(key=lambda finding: finding.kind == Kind.TRAP.slug)  # A watchdog's trap follows its cause.
    others = [finding for finding in result.findings if finding.severity != Severity.ERROR]
    findings = [*errors, *sorted(others, key=lambda finding: finding.kind != Kind.UNSUPPORTED.slug)]
    blocks, shortened = render_findings(findings, color=color, verbose=verbose)
    verdict = verdict_lines(result, finished)
    if shortened:
        verdict.append(f"--verbose shows {_counted(shortened, 'more finding')} in full")
    if findings:
        verdict.append(f"`shmoo explain {findings[0].kind}` gives the rule, with examples")
    return "\n\n".join([*blocks, "\n".join(f"shmoo: {printable(line)}" for line in verdict)])


def verdict_lines(result: CheckResult, finished: bool = True) -> list[str]:
    verdict = [
        f"{result.outcome if finished else 'unfinished'} ({Evidence.EMULATED}, {result.arch}): "
        + ", ".join(_tally(result)),
        *result.notes,
    ]
    if result.reason and result.reason not in (finding.message for finding in result.findings):
        verdict.append(result.reason)
    if result.outcome is Outcome.UNSUPPORTED:
        verdict.append("that is a gap in the emulator, and not a fault in the program")
    return verdict


def _tally(result: CheckResult) -> Iterator[str]:
    errors = sum(finding.severity == Severity.ERROR for finding in result.findings)
    yield _counted(result.launches, "launch", "es")
    yield _counted(errors, "error")
    yield _counted(len(result.findings) - errors, "warning")
    if result.accepted:
        ways = Counter(finding.accepted_by for finding in result.accepted)
        yield f"{len(result.accepted)} accepted ({', '.join(f'{n} by {way}' for way, n in ways.items())})"
    if result.in_other_kernels:
        yield f"{result.in_other_kernels} in other kernels"


def render_findings(
    findings: Sequence[Finding], *, color: bool = False, verbose: bool = False
) -> tuple[list[str], int]:
    """The report's blocks, and how many findings are not shown in full. Errors must come first."""
    if verbose:
        return [render_finding(finding, color=color) for finding in findings], 0
    groups = _grouped(findings)
    errors = [group for group in groups if group[0].severity == Severity.ERROR]
    # A deadlock comes last in its launch, and must not fall past the cap.
    stops = [group for group in errors[_ERRORS_IN_FULL:] if group[0].kind in STOPPING_KINDS]
    rest = [group for group in errors[_ERRORS_IN_FULL:] if group not in stops]
    blocks = [_in_full(group, color) for group in [*errors[:_ERRORS_IN_FULL], *stops]]
    shown = len(blocks)
    if rest:
        briefs = list(map(_in_brief, rest[:_ERRORS_IN_BRIEF]))
        if left_out := sum(map(len, rest[_ERRORS_IN_BRIEF:])):
            briefs.append(f"... and {_counted(left_out, 'more error')}")
        blocks.append("\n".join(briefs))
    briefs = []
    for group in groups[len(errors) :]:
        block = _in_full(group, color)
        fits = sum(each.count("\n") + 2 for each in [*blocks, block]) <= _LINES_FOR_WARNINGS
        if fits or not blocks or group[0].kind in STOPPING_KINDS:
            blocks.append(block)
            shown += 1
        else:
            briefs.append(_in_brief(group))
    return [*blocks, *filter(None, ["\n".join(briefs)])], len(findings) - shown


def _grouped(findings: Iterable[Finding]) -> list[_Group]:
    groups: list[_Group] = []
    for finding in findings:
        if group := next((each for each in groups if any(_go_together(one, finding) for one in each)), None):
            group.append(finding)
        else:
            groups.append([finding])
    return groups


def _go_together(first: Finding, second: Finding) -> bool:
    """Warnings of one kind do. Errors do if they have one cause, as when a write races with several reads."""
    if (first.kind, first.severity) != (second.kind, second.severity) or first.kind in STOPPING_KINDS:
        return False
    if first.severity == Severity.WARNING:
        return True
    return first.kernel == second.kernel and bool(_culprits(first) & _culprits(second))


def _culprits(finding: Finding) -> set[tuple[str, int]]:
    """Two bad accesses to one allocation are two mistakes, so there only the access counts."""
    places = [place for place in finding.locations if place.label not in (CALLED_FROM, LAUNCHED_FROM)]
    is_about_two_accesses = entries()[finding.kind].topic in ("ordering", "tensor_memory")
    return {(place.file, place.line) for place in places[: 2 if is_about_two_accesses else 1]}


def _in_full(group: _Group, color: bool) -> str:
    first, *others = group
    if not others:
        return render_finding(first, color=color)
    # Each is named by a line that sets it apart from the one shown.
    shown = _places(first)
    apart = (next((at for at in _places(other) if at not in shown), "") for other in others)
    places = list(dict.fromkeys(filter(None, apart)))
    what = "of this kind" if first.severity == Severity.WARNING else "of this kind, with a line in common"
    note = f"{len(others)} more {what}" + (f": {first_few(places)}" if places else "")
    return render_finding(replace(first, notes=[*first.notes, note]), color=color)


def _in_brief(group: _Group) -> str:
    first, *others = group
    where = "".join(f" {place}" for place in _places(first)[:1])
    more = f" and {len(others)} more" if others else ""
    message = textwrap.shorten(first.message, _BRIEF_MESSAGE, placeholder="...")
    return printable(f"{first.severity}[{first.kind}]{where}{more}: {message}")


def _places(finding: Finding) -> list[str]:
    return [f"{Path(place.file).name}:{place.line}" for place in finding.locations]


def _counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count} {noun}{'' if count == 1 else plural}"
