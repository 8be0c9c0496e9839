"""The mbarrier instructions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from shmoo.emulator.isa.instruction import Decoded, Instruction, Op, instruction
from shmoo.emulator.isa.modifiers import SHARED_SPACES, take_scope
from shmoo.emulator.isa.values import Writer
from shmoo.emulator.machine.accesses import touch
from shmoo.emulator.machine.addresses import Scope, Space, window_of
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.mbarrier import (
    MAX_COUNT,
    CompletionRuledOut,
    MBarrier,
    OutOfReach,
    PhaseWait,
    StaleToken,
    find_mbarrier,
    mbarrier_at,
)
from shmoo.ptx.ir import Address

# An arrival's state token: the phase, and below it the pending count.
_PHASE_SHIFT = 32

Barriers: TypeAlias = Callable[[Warp, int], Iterator[tuple[MBarrier, Act]]]


def _bind_barriers(
    ins: Instruction,
    operand: int,
    find: Callable[[Warp, Act, int], MBarrier] = mbarrier_at,
    reaches_peers: bool = False,
) -> Barriers:
    """A reader of the barriers that the lanes name, each with its lanes."""
    window = ins.take(*SHARED_SPACES)
    reaches_peers &= window in (None, "shared::cluster")
    ins.take_type("b64")
    addresses = ins.address(operand)

    def barriers(warp: Warp, mask: int) -> Iterator[tuple[MBarrier, Act]]:
        for address, lanes in addresses.groups(warp, mask):
            if not window:
                space, address = window_of(Space.GENERIC, address)
                if space is not Space.SHARED:
                    raise ins.unsupported("the mbarrier is not in shared memory")
            act = warp.act(ins.site, lanes)
            barrier = find(warp, act, address)
            if barrier.cta != act.cta and not reaches_peers:
                warp.emit(OutOfReach(barrier, act))
            yield barrier, act

    return barriers


@instruction("mbarrier.init")
def decode_init(ins: Instruction) -> Decoded:
    barriers, count = _bind_barriers(ins, 0, find_mbarrier), ins.reader(1, "u32")

    def run(warp: Warp, mask: int) -> None:
        for barrier, act in barriers(warp, mask):
            barrier.initialise(warp, act, count.at(warp, first_lane(act.lanes)))

    return run


@instruction("mbarrier.inval")
def decode_invalidate(ins: Instruction) -> Decoded:
    barriers = _bind_barriers(ins, 0)

    def run(warp: Warp, mask: int) -> None:
        for barrier, act in barriers(warp, mask):
            barrier.invalidate(warp, act)

    return run


@instruction("mbarrier.expect_tx", "mbarrier.complete_tx")
def decode_transaction(ins: Instruction) -> Decoded:
    ins.flag("relaxed")
    scope = take_scope(ins, Scope.CTA)
    barriers, sizes = _bind_barriers(ins, 0, reaches_peers=True), ins.reader(1, "u32")

    def run(warp: Warp, mask: int) -> None:
        for barrier, act in barriers(warp, mask):
            size = sizes.total(warp, act.lanes)
            if ins.name == "mbarrier.expect_tx":
                barrier.expect(act, size)
                barrier.advance()
            else:
                barrier.deliver(act, size, warp.threads.release_fenced(act.lanes, scope))

    return run


@instruction("mbarrier.arrive", "mbarrier.arrive_drop")
def decode_arrive(ins: Instruction) -> Decoded:
    expects, drops = ins.flag("expect_tx"), ins.name.endswith("drop")
    never_completes = ins.flag("noComplete")
    relaxed = ins.take("release", "relaxed") == "relaxed"
    scope = take_scope(ins, Scope.CTA)
    at = int(not isinstance(ins.operand(0), Address))
    amount = ins.reader(at + 1, "u32") if len(ins.operands) > at + 1 else None
    state = ins.writer(0, "b64") if at and ins.register(0) else None
    barriers = _bind_barriers(ins, at, reaches_peers=not state and not never_completes)

    def run(warp: Warp, mask: int) -> None:
        threads = warp.threads
        issue = threads.now(mask)
        for barrier, act in barriers(warp, mask):
            lanes = act.lanes
            count = amount.total(warp, lanes) if amount and not expects else lanes.bit_count()
            if amount and expects:
                barrier.expect(act, amount.total(warp, lanes))
            if state:
                state.fill(warp, lanes, barrier.phase << _PHASE_SHIFT | barrier.pending)
            if drops:
                barrier.count -= count
            if never_completes:
                warp.emit(CompletionRuledOut(barrier, act, issue))
            is_remote = barrier.cta != act.cta
            if is_remote:  # the peer must be alive
                touch(warp, lanes, barrier.shared, barrier.offset, 1, strong=True)
            clock = threads.release(lanes)
            if relaxed:  # it releases only what a fence of its scope has covered
                clock = clock.relaxed().join(threads.release_fenced(lanes, scope))
            if is_remote:
                barrier.hear_from_peer(
                    clock if scope > Scope.CTA else threads.release_fenced(lanes, Scope.CLUSTER)
                )
                clock = clock.loosened()
            barrier.arrive(act, count, clock, issue)

    return run


class _Test(PhaseWait):
    """One test of a phase. A try_wait may be suspended until the phase completes."""

    may_expire = True

    def __init__(self, barrier: MBarrier, warp: Warp, act: Act, scope: Scope, result: Writer) -> None:
        super().__init__(barrier)
        self._warp, self._act, self._scope, self._result = warp, act, scope, result

    def resume(self) -> None:
        self.barrier.observe(self._warp, self._act, self.phase, self._scope)
        self._result.fill(self._warp, self._act.lanes, True)

    def expire(self) -> None:
        barrier, lanes = self.barrier, self._act.lanes
        self._warp.poll(
            lanes, barrier.shared.base + barrier.offset, barrier.phase, lambda: PhaseWait(barrier)
        )
        self._result.fill(self._warp, lanes, False)


def _by_phase(by_token: Iterable[tuple[int, int]]) -> Iterable[tuple[int, int]]:
    lanes_of_phase: defaultdict[int, int] = defaultdict(int)
    for token, lanes in by_token:
        lanes_of_phase[token >> _PHASE_SHIFT] |= lanes
    return lanes_of_phase.items()


@instruction("mbarrier.test_wait", "mbarrier.try_wait")
def decode_wait(ins: Instruction) -> Decoded:
    by_parity, may_suspend = ins.flag("parity"), ins.name.endswith("try_wait")
    acquires = ins.take("acquire", "relaxed") != "relaxed"
    scope = take_scope(ins, Scope.CTA)
    scope = scope if acquires else Scope.WEAK
    barriers, result = _bind_barriers(ins, 1), ins.writer(0, "pred")
    tokens = ins.reader(2, "u32" if by_parity else "b64")

    def run(warp: Warp, mask: int) -> None:
        for barrier, act in barriers(warp, mask):
            by_token = tokens.groups(warp, act.lanes)
            for phase, lanes in by_token if by_parity else _by_phase(by_token):
                if not by_parity and barrier.phase - phase > 1:
                    warp.emit(StaleToken(barrier, act.by(lanes), phase))
                test = _Test(barrier, warp, act.by(lanes), scope, result)
                if (barrier.phase - phase) % 2:
                    test.phase -= 1
                    test.resume()
                elif may_suspend:
                    warp.block(lanes, test)
                else:
                    test.expire()

    return run


@instruction("mbarrier.pending_count")
def decode_pending_count(ins: Instruction) -> Decoded:
    state = ins.source(1, ins.take_type("b64"))
    return Op("and.b32", [ins.result(0, "u32")], [state, ins.literal(MAX_COUNT, "u32")])
