"""tcgen05.wait, fence and commit."""

from __future__ import annotations

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import take_space
from shmoo.emulator.instructions.tcgen05.common import by_each_thread, enqueue, take_cta_group
from shmoo.emulator.lanes import lane_list
from shmoo.emulator.mbarrier import mbarrier_at
from shmoo.emulator.memory import RANK_SHIFT, Scope
from shmoo.emulator.tcgen05.ordering import Action, Progress
from shmoo.emulator.warp import Warp


@instruction("tcgen05.wait::ld", "tcgen05.wait::st")
def decode_wait(ins: Instruction) -> Run:
    action = Action.LOAD if ins.name.endswith("ld") else Action.STORE
    return ins.aligned(lambda warp, mask: warp.state(Progress).wait(action, ins))


@instruction("tcgen05.fence::before_thread_sync")
def decode_fence_before(ins: Instruction) -> Run:
    def run(warp: Warp, mask: int) -> None:
        warp.state(Progress).fence_before(ins)
        # A relaxed arrival or store after it hands tensor memory on. It is taken to release all else too.
        warp.threads.fence(mask, Scope.GPU, False, True)

    return run


@instruction("tcgen05.fence::after_thread_sync")
def decode_fence_after(ins: Instruction) -> Run:
    return lambda warp, mask: warp.state(Progress).fence_after(mask)


@instruction("tcgen05.commit")
def decode_commit(ins: Instruction) -> Run:
    take_cta_group(ins)
    ins.require("mbarrier::arrive::one")
    ins.take_type("b64")
    space, read_address = take_space(ins, 0), ins.address(0)
    read_ranks = ins.reader(1, "u16") if ins.flag("multicast::cluster") else None

    def issue(warp: Warp, lane: int) -> None:
        region, offset = warp.resolve(ins, space, int(read_address(warp)[lane]), 8, 8)
        ranks = lane_list(int(read_ranks(warp)[lane])) if read_ranks else (region.base >> RANK_SHIFT,)
        barriers = [mbarrier_at(ins, warp, 1 << lane, rank << RANK_SHIFT | offset) for rank in ranks]
        warp.state(Progress).commit(1 << lane, ins)
        work = enqueue(ins, warp, 1 << lane)
        for barrier in barriers:
            work.arrive(barrier)

    return by_each_thread(issue)
