"""The mbarrier instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import SHARED_SPACES, take_scope
from shmoo.emulator.lanes import FULL, WARP_SIZE, first_lane, group_lanes, lane_list, lanes_of
from shmoo.emulator.mbarrier import MAX_COUNT, MBarrier, find_mbarrier, mbarrier_at
from shmoo.emulator.memory import Scope, Space, window_of
from shmoo.emulator.polling import Poll
from shmoo.emulator.syntax import Address
from shmoo.emulator.warp import Warp

# An arrival's state token: the phase, and below it the pending count.
_PHASE_SHIFT = 32

Barriers: TypeAlias = Callable[[Warp, int], Iterator[tuple[MBarrier, int]]]


def _bind_barriers(ins: Instruction, operand: int, checked: bool = True) -> Barriers:
    """A reader of the barriers that the lanes name, each with its lanes."""
    space = Space.SHARED if ins.take(*SHARED_SPACES) else Space.GENERIC
    ins.take_type("b64")
    read = ins.address(operand)

    def barriers(warp: Warp, mask: int) -> Iterator[tuple[MBarrier, int]]:
        for value, lanes in group_lanes(read(warp), mask):
            found, address = window_of(space, value)
            if found != Space.SHARED:
                raise ins.unsupported("the mbarrier is not in shared memory")
            yield (
                mbarrier_at(ins, warp, lanes, address) if checked else find_mbarrier(ins, warp, address),
                lanes,
            )

    return barriers


def _bind_total(ins: Instruction, operand: int) -> Callable[[Warp, int], int]:
    """A reader of an operand's sum over some lanes."""
    read = ins.reader(operand, "u32")
    return lambda warp, lanes: sum(map(read(warp).item, lane_list(lanes)))


@instruction("mbarrier.init")
def decode_init(ins: Instruction) -> Run:
    barriers, count = _bind_barriers(ins, 0, checked=False), ins.reader(1, "u32")

    def run(warp: Warp, mask: int) -> None:
        for barrier, lanes in barriers(warp, mask):
            barrier.initialise(ins, warp, lanes, int(count(warp)[first_lane(lanes)]))

    return run


@instruction("mbarrier.inval")
def decode_invalidate(ins: Instruction) -> Run:
    barriers = _bind_barriers(ins, 0)

    def run(warp: Warp, mask: int) -> None:
        for barrier, lanes in barriers(warp, mask):
            barrier.invalidate(ins, warp, lanes)

    return run


@instruction("mbarrier.expect_tx", "mbarrier.complete_tx")
def decode_transaction(ins: Instruction) -> Run:
    ins.flag("relaxed")
    scope = take_scope(ins, Scope.CTA)
    barriers, size = _bind_barriers(ins, 0), _bind_total(ins, 1)

    def run(warp: Warp, mask: int) -> None:
        for barrier, lanes in barriers(warp, mask):
            who, location = warp.describe(lanes), warp.locate(ins)
            if ins.name == "mbarrier.expect_tx":
                barrier.expect(who, location, size(warp, lanes))
                barrier.advance()
            else:
                barrier.count_bytes(
                    who, location, size(warp, lanes), warp.threads.release_fenced(lanes, scope)
                )

    return run


@instruction("mbarrier.arrive", "mbarrier.arrive_drop")
def decode_arrive(ins: Instruction) -> Run:
    expects, drops = ins.flag("expect_tx"), ins.name.endswith("drop")
    ins.flag("noComplete")
    relaxed = ins.take("release", "relaxed") == "relaxed"
    scope = take_scope(ins, Scope.CTA)
    at = int(not isinstance(ins.operand(0), Address))
    barriers = _bind_barriers(ins, at)
    amount = _bind_total(ins, at + 1) if len(ins.operands) > at + 1 else None
    write_state = ins.writer(0, "b64") if at and ins.registers(0) else None

    def run(warp: Warp, mask: int) -> None:
        issue = warp.threads.now(mask)
        for barrier, lanes in barriers(warp, mask):
            count = amount(warp, lanes) if amount and not expects else lanes.bit_count()
            if amount and expects:
                barrier.expect(warp.describe(lanes), warp.locate(ins), amount(warp, lanes))
            if write_state:
                state = barrier.phase << _PHASE_SHIFT | barrier.pending
                write_state(warp, lanes, np.full(WARP_SIZE, state, np.uint64))
            if drops:
                barrier.count -= count
            if barrier.shared is not warp.cta.shared and not relaxed:
                # The peer must be alive.
                warp.touch(ins, lanes, barrier.shared, barrier.offset, 1, strong=True)
            barrier.thread_arrives(ins, warp, lanes, count, scope if relaxed else None, issue)

    return run


@instruction("mbarrier.test_wait", "mbarrier.try_wait")
def decode_wait(ins: Instruction) -> Run:
    by_parity, may_suspend = ins.flag("parity"), ins.name.endswith("try_wait")
    acquires = ins.take("acquire", "relaxed") != "relaxed"
    take_scope(ins, Scope.CTA)
    barriers, write = _bind_barriers(ins, 1), ins.writer(0, "pred")
    read = ins.reader(2, "u32" if by_parity else "b64")

    def test(warp: Warp, lanes: int, barrier: MBarrier, parity: int) -> None:
        def succeed(phase: int) -> None:
            barrier.observe(ins, warp, lanes, phase, acquires)
            write(warp, lanes, lanes_of(FULL))

        def fail() -> None:
            warp.polls.append(Poll(ins, lanes, (barrier, barrier.phase), barrier.wait))
            write(warp, lanes, lanes_of(0))

        current = barrier.phase
        if current % 2 != parity:
            succeed(current - 1)
        elif may_suspend:
            wait = barrier.wait()
            wait.then, wait.expire = lambda: succeed(current), fail
            warp.block(ins, lanes, wait)
        else:
            fail()

    def run(warp: Warp, mask: int) -> None:
        phases = read(warp) if by_parity else read(warp) >> np.uint64(_PHASE_SHIFT)
        for barrier, users in barriers(warp, mask):
            for phase, lanes in group_lanes(phases, users):
                test(warp, lanes, barrier, phase % 2)

    return run


@instruction("mbarrier.pending_count")
def decode_pending_count(ins: Instruction) -> Run:
    state, write = ins.reader(1, ins.take_type("b64")), ins.writer(0, "u32")
    return lambda warp, mask: write(warp, mask, state(warp) & np.uint64(MAX_COUNT))
