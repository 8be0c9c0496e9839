"""A `wgmma.fence` must stand between a write to a register and a wgmma that uses it."""

from __future__ import annotations

from shmoo.emulator.checks import exemptions
from shmoo.emulator.checks.advice import add_or_move
from shmoo.emulator.checks.report import Report, listens, locate
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.units.wgmma import LateWrite, NeverFenced, WrittenSinceFence
from shmoo.findings.kinds import Kind

_WHERE = "after the last write to these registers and before the wgmma"
_PIN = 'name each register before the fence, with asm volatile("" : "+f"(x) :: "memory"), or "+r" for A'


def _fix(act: Act) -> str:
    return add_or_move(act, "wgmma.fence.sync.aligned", _WHERE)


@listens(NeverFenced)
def report_no_fence(event: NeverFenced, report: Report) -> None:
    message = f"{report.warp(event.act)} issues a wgmma before it has run any `wgmma.fence`"
    report.add(Kind.MISSING_WGMMA_FENCE, message, locate(event.act, "issued here"), fix=_fix(event.act))


@listens(WrittenSinceFence)
def report_late_writes(event: WrittenSinceFence, report: Report) -> None:
    """The first write that is an error, or else the first that is a warning."""
    writes = [write for write in event.writes if not exemptions.wgmma_operand_in_memory(write)]
    moved = exemptions.zeroed_after_fence, exemptions.converted_after_fence, exemptions.packed_after_fence
    errors = [write for write in writes if not any(was_moved(event, write) for was_moved in moved)]
    if errors and errors[0].by_wgmma:
        _report_unlike_use(event, errors[0], report)
    elif errors:
        _report_write(Kind.MISSING_WGMMA_FENCE, event, errors[0], report)
    elif writes:
        _report_write(Kind.EARLY_WGMMA_FENCE, event, writes[0], report)


def _report_write(kind: Kind, event: WrittenSinceFence, write: LateWrite, report: Report) -> None:
    act = event.act
    key = kind, act.site, event.is_accumulator
    if report.is_repeat(key):
        return
    operand = "accumulator" if event.is_accumulator else "A operand"
    if kind == Kind.EARLY_WGMMA_FENCE:
        how = "zeroed" if exemptions.zeroed_after_fence(event, write) else "computed"
        message = f"the {operand} of a wgmma is {how} after its fence"
        fix, notes = _PIN, ["nvcc may move a write past a fence that does not name the register; ptxas copes"]
    else:
        message = f"{report.warp(act)} writes the {operand} of a wgmma, with no `wgmma.fence` between the two"
        fix, notes = f"{_fix(act)}; if the source has it there, nvcc has moved the write, so {_PIN}", []
    finding = report.add(
        kind,
        message,
        locate(act, "used here"),
        locate(act.at(write.site), "written here"),
        locate(act.at(event.fence), "the last fence is here, before the write"),
        notes=notes,
        fix=fix,
    )
    report.remember(key, finding)


def _report_unlike_use(event: WrittenSinceFence, write: LateWrite, report: Report) -> None:
    act = event.act
    report.add(
        Kind.MISSING_WGMMA_FENCE,
        f"{report.warp(act)} gives one wgmma's accumulator to another, "
        "as A or in another shape, with no fence",
        locate(act, "used here"),
        locate(act.at(write.site), "the accumulator of this one"),
        fix=_fix(act),
    )
