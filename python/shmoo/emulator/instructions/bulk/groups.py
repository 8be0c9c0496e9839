"""Bulk async-groups: how a thread waits for its own copies to global memory."""

from __future__ import annotations

from collections import defaultdict

from shmoo.emulator.async_ops import AsyncOp, CommitGroups
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.warp import Warp


class BulkGroups:
    """The groups of each lane of a warp that has ever issued a copy. The others have nothing to wait for."""

    def __init__(self, warp: Warp) -> None:
        self._by_lane: dict[int, CommitGroups] = defaultdict(CommitGroups)

    def add(self, lane: int, op: AsyncOp) -> None:
        self._by_lane[lane].add(op)

    def of(self, mask: int) -> list[tuple[int, CommitGroups]]:
        return [(lane, groups) for lane, groups in self._by_lane.items() if mask >> lane & 1]


@instruction("cp.async.bulk.commit_group")
def decode_commit_group(ins: Instruction) -> Run:
    def run(warp: Warp, mask: int) -> None:
        for _, groups in warp.state(BulkGroups).of(mask):
            groups.commit()

    return run


@instruction("cp.async.bulk.wait_group")
def decode_wait_group(ins: Instruction) -> Run:
    pending, reads_only = ins.constant(0), ins.flag("read")

    def run(warp: Warp, mask: int) -> None:
        for lane, groups in warp.state(BulkGroups).of(mask):
            groups.wait(warp, 1 << lane, pending, reads_only)

    return run
