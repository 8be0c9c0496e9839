"""cp.async: per-thread copies from global to shared memory. The core keeps their queues."""

from __future__ import annotations

from shmoo.emulator._core import Epoch
from shmoo.emulator.isa.instruction import Decoded, Instruction, Op, instruction
from shmoo.emulator.isa.modifiers import SHARED_SPACES, Ordering, bind_site, skip_cache_hints
from shmoo.emulator.machine.addresses import Space, window_of
from shmoo.emulator.machine.async_ops import AsyncOp, Proxy
from shmoo.emulator.machine.events import Work
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.mbarrier import CopiesTracked, OutOfReach, mbarrier_at


def _source_lengths(ins: Instruction, size: int, has_policy: bool) -> tuple[list[Op], int]:
    """The optional fourth operand is a length, or a predicate that means "read nothing"."""
    if len(ins.operands) - has_policy < 4:
        return [], ins.literal(size, "u32")
    register = ins.register(3)
    if register is None or register.type.kind != "pred":
        return [], ins.source(3, "u32")
    lengths = ins.scratch("u32")
    return [Op("not.b32", [lengths], [ins.source(3, "pred")])], lengths


@instruction("cp.async.ca", "cp.async.cg")
def decode_copy(ins: Instruction) -> Decoded:
    ins.require("shared", "shared::cta")
    ins.require("global")
    has_policy = ins.flag("L2::cache_hint")
    skip_cache_hints(ins)
    size = ins.constant(2)
    if size not in (4, 8, 16):
        raise ins.unsupported(f"a copy of {size} bytes")
    site = bind_site(ins, 0, Space.SHARED, size, 1, Ordering())
    site.source = bind_site(ins, 1, Space.GLOBAL, size, 1, Ordering())
    ops, lengths = _source_lengths(ins, size, has_policy)
    return [*ops, Op("async_copy", [], [lengths], site)]


@instruction("cp.async.commit_group")
def decode_commit(ins: Instruction) -> Decoded:
    return Op("commit_copies")


@instruction("cp.async.wait_group")
def decode_wait_group(ins: Instruction) -> Decoded:
    return Op("wait_for_copies", options=ins.constant(0) & 0xFFFFFFFF)


@instruction("cp.async.wait_all")
def decode_wait_all(ins: Instruction) -> Decoded:
    return [Op("commit_copies"), Op("wait_for_copies")]


@instruction("cp.async.mbarrier.arrive")
def decode_arrive_on_completion(ins: Instruction) -> Decoded:
    counted_at_init = ins.flag("noinc")
    space = Space.SHARED if ins.take(*SHARED_SPACES) else Space.GENERIC
    ins.take_type("b64")
    address = ins.address(0)

    def track(warp: Warp, lanes: int, barrier_address: int) -> None:
        act, issued = warp.act(ins.site, lanes), warp.core.copies_issued()
        barrier = mbarrier_at(warp, act, window_of(space, barrier_address)[1])
        if barrier.cta != act.cta:
            warp.emit(OutOfReach(barrier, act))
        if not counted_at_init:
            barrier.pending += lanes.bit_count()
        op = AsyncOp(Work("cp.async", act), warp, Proxy.GENERIC)
        op.covers(copies := Epoch(warp.threads.copy_agent, lanes, issued))
        warp.emit(CopiesTracked(copies))
        op.on_complete(lambda: warp.core.land_copies(lanes, issued))
        barrier.arrive_after(op, lanes.bit_count())

    def run(warp: Warp, mask: int) -> None:
        for barrier_address, lanes in address.groups(warp, mask):
            track(warp, lanes, barrier_address)

    return run
