"""clusterlaunchcontrol: a running cluster takes over the work of one that has not started."""

from __future__ import annotations

from functools import partial

import numpy as np

from shmoo.chips import WARP_SIZE
from shmoo.emulator.isa.instruction import Instruction, Run, by_each_thread, instruction
from shmoo.emulator.isa.modifiers import take_space
from shmoo.emulator.machine.accesses import resolve
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.async_ops import AsyncOp, one_run
from shmoo.emulator.machine.events import Completion, Work
from shmoo.emulator.machine.lanes import Array
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.mbarrier import mbarrier_at

# The response is opaque to kernels. Ours is four words: the first CTA's x, y and z, and whether there is one.
_RESPONSE_BYTES = 16
_CANCELLED = 3
_NO_CLUSTER = (0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0)


@instruction("clusterlaunchcontrol.try_cancel")
def decode_try_cancel(ins: Instruction) -> Run:
    ins.require("async")
    ins.require("mbarrier::complete_tx::bytes")
    ins.take_type("b128")
    space, to_all = take_space(ins, 0), ins.flag("multicast::cluster::all")
    read_response, read_barrier = ins.address(0), ins.address(1)

    def issue(warp: Warp, lane: int) -> None:
        act = warp.act(ins.site, 1 << lane)
        region, offset = resolve(
            warp, act, space, read_response.at(warp, lane), _RESPONSE_BYTES, _RESPONSE_BYTES
        )
        barrier_region, barrier = resolve(warp, act, space, read_barrier.at(warp, lane), 8, 8)
        if {region.space, barrier_region.space} != {Space.SHARED}:
            raise ins.unsupported("the response or its mbarrier is not in shared memory")
        first_cta = warp.launch.cancel_next_cluster()
        response = np.array((*first_cta, 1) if first_cta else _NO_CLUSTER, np.uint32).view(np.uint8)
        for cta in warp.cta.cluster.ctas if to_all else [warp.cta]:
            op = AsyncOp(Work("cluster launch response", act, completion=Completion.MBARRIER), warp)
            op.writes(cta.shared, offset, one_run(_RESPONSE_BYTES))
            op.on_complete(partial(np.copyto, cta.shared.data[offset : offset + _RESPONSE_BYTES], response))
            mbarrier_at(warp, act, cta.shared.base + barrier).count_on(op, _RESPONSE_BYTES)

    return by_each_thread(issue)


@instruction("clusterlaunchcontrol.query_cancel")
def decode_query_cancel(ins: Instruction) -> Run:
    query = ins.require("is_canceled", "get_first_ctaid", *(f"get_first_ctaid::{axis}" for axis in "xyz"))
    ins.flag("v4")
    writers = ins.writers(0, ins.take_type("pred", "b32"))
    read = ins.reader(1, ins.take_type("b128"))

    def run(warp: Warp, mask: int) -> None:
        words: Array = np.ascontiguousarray(read(warp)).view(np.uint32).reshape(WARP_SIZE, -1).T.copy()
        if query == "is_canceled":
            words = words[_CANCELLED:] == 1
        elif "::" in query:
            words = words["xyz".index(query[-1]) :]
        for write, values in zip(writers, words, strict=False):
            write(warp, mask, values)

    return run
