"""The modifiers and operands that bulk and tensor copies share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shmoo.emulator.isa.instruction import Instruction, Run, by_each_thread
from shmoo.emulator.isa.modifiers import SHARED_SPACES
from shmoo.emulator.isa.values import Reader
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.tma.transfer import Delivery


def take_direction(ins: Instruction) -> tuple[str, str]:
    """The spaces of the destination and the source."""
    target, source = ins.require("global", *SHARED_SPACES), ins.require("global", *SHARED_SPACES)
    if target == source == "global":
        raise ins.unsupported("there is no copy within global memory")
    if target == "global":
        ins.require("bulk_group")
    ins.flag("L2::cache_hint")
    return target, source


class DeliveryOperands:
    def __init__(self, ins: Instruction, barrier_operand: int, space: str, mask_operand: int) -> None:
        ins.require("mbarrier::complete_tx::bytes")
        self._is_local = space != "shared::cluster"
        self._pair_bit = int(ins.take("cta_group::1", "cta_group::2") == "cta_group::2")
        barrier, self._is_multicast = ins.address(barrier_operand), ins.flag("multicast::cluster")
        # Always two, so that they can be read along with the others.
        self.readers = [barrier, ins.reader(mask_operand, "u16") if self._is_multicast else barrier]

    def delivery(self, barrier: int, cta_mask: int) -> Delivery:
        return Delivery(barrier, cta_mask if self._is_multicast else None, self._is_local, self._pair_bit)


def by_distinct_store(
    issue: Callable[[Warp, int, int], None], operands: Sequence[Reader], reduces: bool
) -> Run:
    """`issue(warp, lane, repeaters)` once for lanes with equal operands. Every reduction counts."""
    if reduces:
        return by_each_thread(lambda warp, lane: issue(warp, lane, 0))

    def run(warp: Warp, mask: int) -> None:
        alike = [mask]
        for operand in operands:
            alike = [part for lanes in alike for _, part in operand.groups(warp, lanes)]
        for lanes in sorted(alike, key=first_lane):
            issue(warp, first_lane(lanes), lanes & lanes - 1)

    return run
