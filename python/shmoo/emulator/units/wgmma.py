"""The wgmmas of a warpgroup, which run in order. native/matrix/warpgroup.hpp has the rest of them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import msgspec
import numpy as np

from shmoo.emulator import _core
from shmoo.emulator.machine.addresses import Space, window_of
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.events import Completion, Event, UnwrittenSource, Work
from shmoo.emulator.machine.lanes import FULL, first_lane
from shmoo.emulator.machine.shapes import WARPS_PER_GROUP
from shmoo.emulator.machine.sites import Act, Site
from shmoo.emulator.machine.warp import Holder, Warp
from shmoo.emulator.units.sparsity import Sparsity
from shmoo.emulator.units.tensor_core import Bits, Product
from shmoo.emulator.units.wgmma_operand import DescribedOperand
from shmoo.ptx.ir import Register

_BY_GROUP = Completion.WGMMA_GROUP  # looking up a member takes as long as a call


class HeldRegisterUsed(Event):
    """An instruction uses a register of a wgmma that has not been waited for."""

    act: Act
    wgmma: Work
    writes: bool
    is_spill: bool
    follows_injected_wait: bool


class NeverFenced(Event):
    act: Act


class LateWrite(NamedTuple):
    """A one-to-one copy is none: it leaves the site that computed the value."""

    site: Site
    by_wgmma: bool
    is_zero: bool
    is_spill: bool


class WrittenSinceFence(Event):
    """One warp's registers of one operand of a wgmma."""

    act: Act
    is_accumulator: bool
    fence: Site
    fence_opens_batch: bool  # no wait has come after it
    writes: list[LateWrite]


class UnwrittenAccumulator(Event):
    """A wgmma adds to registers that nothing has written."""

    act: Act


class SparseProduct(NamedTuple):
    product: Product
    sparsity: Sparsity
    read_metadata: Callable[[Warp], Bits]

    def issued_by(self, warps: Sequence[Warp], act: Act) -> Callable[[Bits, Bits, Bits], Bits]:
        """D from A, B and C, with the metadata as it is now."""
        metadata = np.concatenate([self.read_metadata(warp) for warp in warps])
        return lambda a, b, c: self.product.sparse(a, self.sparsity.places(warps[0], act, metadata, a), b, c)


class Wgmma(NamedTuple):
    """What is fixed about an instruction."""

    site: Site
    native: _core.Wgmma
    a: DescribedOperand | None  # None if it is in registers
    b: DescribedOperand
    sparse: SparseProduct | None


class _Issued(msgspec.Struct):
    op: AsyncOp
    pipeline: Pipeline
    number: int

    def settle(self) -> None:
        self.op.complete()

    def used(self, act: Act, writes: bool) -> None:
        warp, site = self.pipeline.warps[act.warp % WARPS_PER_GROUP], act.site
        is_spill = site.function.spills.includes(site.statement, _addresses_stack(warp, act))
        if is_spill:
            self.settle()  # ptxas puts a wait here
        elif not writes and site.function is warp.launch.kernel and warp.launch.kernel.usage.injects_wait:
            self.pipeline.inject_wait(warp, self.number)
        is_waited_for = self.number <= self.pipeline.injected.get(warp, 0)
        warp.emit(HeldRegisterUsed(act, self.op.work, writes, is_spill, is_waited_for))


def _addresses_stack(warp: Warp, act: Act) -> bool:
    address = act.site.statement.address
    if address is None or not isinstance(address.base, Register):
        return False
    operand = warp.launch.machine.library.codes[act.site.code].operands[address.base]
    pointer = warp.core.value(operand, address.base.type.size, first_lane(act.lanes))
    return window_of(Space.GENERIC, pointer)[0] == Space.LOCAL


class Pipeline:
    """It belongs to the first warp of the group."""

    def __init__(self, first: Warp) -> None:
        self.warps = first.group
        self._core = _core.Warpgroup([warp.core for warp in self.warps])
        self._groups: deque[int] = deque()  # the number of the last wgmma before each commit
        self._holders: dict[int, _Issued] = {}
        for warp in self.warps:
            warp.holders = cast("dict[int, Holder]", self._holders)
        self.injected: dict[Warp, int] = {}  # the last wgmma that ptxas has made each warp wait for
        self._issued = self._retired = 0
        self._fence: Site | None = None
        self._fence_opens_batch = False

    def fence(self, site: Site) -> None:
        self._core.fence()
        self._fence, self._fence_opens_batch = site, True

    def issue(self, wgmma: Wgmma) -> None:
        warps = self.warps
        first, act = warps[0], warps[0].act(wgmma.site, FULL)
        a_bits, b_bits, descriptors_differ, adds_to_unwritten, late_writes = self._core.inspect(wgmma.native)
        if self._fence is None:
            first.emit(NeverFenced(act))
        elif late_writes:
            self._emit_late_writes(wgmma.site, self._fence, late_writes)
        if adds_to_unwritten:
            first.emit(UnwrittenAccumulator(act))
        a = wgmma.a.locate(act, warps, a_bits, descriptors_differ) if wgmma.a else None
        b = wgmma.b.locate(act, warps, b_bits, descriptors_differ)
        work = Work("wgmma", act, WARPS_PER_GROUP, _BY_GROUP, None, first.threads.now(FULL))
        op = AsyncOp(work, first)
        multiply = wgmma.sparse.issued_by(warps, act) if wgmma.sparse else None
        for address in self._core.issue(wgmma.native, op.core, a, b, multiply):
            first.emit(UnwrittenSource(op.work, first.cta.shared.place(address)))
        self._issued += 1
        op.on_complete(partial(self._core.compute, self._issued))
        self._holders[self._issued] = _Issued(op, self, self._issued)

    def _emit_late_writes(self, wgmma: Site, fence: Site, records: Sequence[_core.LateWriteRecord]) -> None:
        first = self.warps[0]
        sites, spills = first.launch.machine.library.sites, wgmma.function.spills
        writes: defaultdict[tuple[int, bool], list[LateWrite]] = defaultdict(list)
        for warp, is_accumulator, number, by_wgmma, is_zero, is_from_stack in records:
            site = sites[number]
            is_spill = spills.includes(site.statement, is_from_stack)
            writes[warp, is_accumulator].append(LateWrite(site, by_wgmma, is_zero, is_spill))
        for (warp, is_accumulator), found in writes.items():
            act = self.warps[warp].act(wgmma, FULL)
            first.emit(WrittenSinceFence(act, is_accumulator, fence, self._fence_opens_batch, found))

    def inject_wait(self, warp: Warp, last: int) -> None:
        """The other warps learn nothing from it: they may not have come this far."""
        for number in range(max(self._retired, self.injected.get(warp, 0)) + 1, last + 1):
            self._holders[number].op.wait(warp, warp.live)
            self.injected[warp] = number

    def commit(self) -> None:
        self._groups.append(self._issued)

    def wait(self, pending: int) -> None:
        self._fence_opens_batch = False
        last = self._retired
        while len(self._groups) > pending:
            last = self._groups.popleft()
        if last > self._retired:
            self._core.retire(last)
            for number in range(self._retired, last):
                self._holders.pop(number + 1).op.complete()
            self._retired = last
