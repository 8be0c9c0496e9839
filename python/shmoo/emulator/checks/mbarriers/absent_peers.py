"""Finds the other CTA whose bytes or arrivals a stuck phase lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from shmoo.emulator.checks.mbarriers.history import History
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.strands import strands_of
from shmoo.emulator.units.mbarrier import MBarrier, PhaseWait


class Absentee(NamedTuple):
    act: Act  # with which it would do its part
    has_left: bool  # it can no longer get there


def find_absentee(barrier: MBarrier, verb: str) -> Absentee | None:
    """One that did its part in the last phase and not in this, or else one that shares a multicast."""
    for (_, done), record in barrier.state(History).from_peers.items():
        if done == verb and record.phase == barrier.phase - 1 and record.act:
            return Absentee(record.act, _has_left(barrier, record.act))
    shares = _missing_shares(barrier) if verb == "delivers" else ()
    return next((Absentee(act, True) for act in shares if _has_left(barrier, act)), None)


def _missing_shares(barrier: MBarrier) -> Iterator[Act]:
    """In a first phase: the CTA's own multicast, as each silent peer would run it, if the sizes fit."""
    records = barrier.state(History).of_phase(barrier.phase, "delivers")
    acts = [(each.act, each.amount) for each in records if each.act]
    own = [(act, size) for act, size in acts if act.cta == barrier.cta and "multicast" in act.site.opcode]
    if own and (barrier.expected_bytes - barrier.delivered_bytes) % sum(size for _, size in own) == 0:
        senders = {act.cta for act, _ in acts}
        yield from (
            replace(own[0][0], cta=cta.number) for cta in barrier.cluster.ctas if cta.number not in senders
        )


def _has_left(barrier: MBarrier, act: Act) -> bool:
    cta = next(cta for cta in barrier.cluster.ctas if cta.number == act.cta)
    waits = (strand.wait for warp in cta.warps for strand in strands_of(warp))
    if any(isinstance(wait, PhaseWait) and wait.barrier.offset == barrier.offset for wait in waits):
        return False
    # In the kernel itself, where an unrolled loop has many copies of the instruction.
    site = (act.site, *act.calls)[-1]
    copies = [each.index for each in site.function.statements if each.opcode == site.opcode]
    places = [(each.act.site, *each.act.calls)[-1].index for each in strands_of(cta.warps[act.warp])]
    return not any(site.function.flow.leads_to(place, copy) for place in places for copy in copies)
