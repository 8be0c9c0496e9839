"""cp.async: per-thread copies from global to shared memory. The native side keeps their queues."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.async_ops import AsyncOp, Proxy
from shmoo.emulator.instruction import Instruction, Reader, Run, instruction
from shmoo.emulator.instructions.modifiers import SHARED_SPACES, Ordering, bind_site, skip_cache_hints
from shmoo.emulator.lanes import group_lanes
from shmoo.emulator.mbarrier import mbarrier_at
from shmoo.emulator.memory import Space, window_of
from shmoo.emulator.warp import Warp


def _source_lengths(ins: Instruction, size: int) -> Reader:
    """The optional fourth operand is a length, or a predicate that means "read nothing"."""
    if len(ins.operands) - ("L2::cache_hint" in ins.opcode) < 4:
        return ins.reader(2, "u32")
    register = ins.register(3)
    if register is None or register.type.kind != "pred":
        return ins.reader(3, "u32")
    ignore = ins.reader(3, "pred")
    return lambda warp: np.where(ignore(warp), np.uint32(0), np.uint32(size))


@instruction("cp.async.ca", "cp.async.cg")
def decode_copy(ins: Instruction) -> Run:
    ins.require("shared", "shared::cta")
    ins.require("global")
    skip_cache_hints(ins)
    size = ins.constant(2)
    if size not in (4, 8, 16):
        raise ins.unsupported(f"a copy of {size} bytes")
    to, targets = bind_site(ins, 0, Space.SHARED, size, 1, Ordering())
    origin, sources = bind_site(ins, 1, Space.GLOBAL, size, 1, Ordering())
    lengths = _source_lengths(ins, size)

    def run(warp: Warp, mask: int) -> None:
        warp.cta.is_watched = True
        if warp.threads.start_copy(to, targets(warp), origin, sources(warp), lengths(warp), mask):
            warp.grid.hazards.investigate(warp, ins, [to, origin])

    return run


@instruction("cp.async.commit_group")
def decode_commit(ins: Instruction) -> Run:
    return lambda warp, mask: warp.threads.commit_copies(mask)


@instruction("cp.async.wait_group")
def decode_wait_group(ins: Instruction) -> Run:
    pending = ins.constant(0)
    return lambda warp, mask: warp.threads.wait_copies(mask, pending)


@instruction("cp.async.wait_all")
def decode_wait_all(ins: Instruction) -> Run:
    def run(warp: Warp, mask: int) -> None:
        warp.threads.commit_copies(mask)
        warp.threads.wait_copies(mask, 0)

    return run


@instruction("cp.async.mbarrier.arrive")
def decode_arrive_on_completion(ins: Instruction) -> Run:
    counted_at_init = ins.flag("noinc")
    space = Space.SHARED if ins.take(*SHARED_SPACES) else Space.GENERIC
    ins.take_type("b64")
    address = ins.address(0)

    def track(warp: Warp, lanes: int, barrier_address: int) -> None:
        barrier = mbarrier_at(ins, warp, lanes, window_of(space, barrier_address)[1])
        if not counted_at_init:
            barrier.pending += lanes.bit_count()
        copies = warp.threads.copies_so_far(lanes)
        op = AsyncOp(ins, warp, lanes, "cp.async", Proxy.GENERIC)
        op.clock = op.clock.including(copies)
        op.on_complete(lambda: warp.threads.land_copies(copies))
        op.arrive(barrier, lanes.bit_count())

    def run(warp: Warp, mask: int) -> None:
        for barrier_address, lanes in group_lanes(address(warp), mask):
            track(warp, lanes, barrier_address)

    return run
