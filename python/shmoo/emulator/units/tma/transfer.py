"""What bulk and tensor copies share: their receivers, and how they complete."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import msgspec
import numpy as np

from shmoo.emulator._core import copy_chunks
from shmoo.emulator.machine.addresses import OFFSET_MASK, RANK_SHIFT, Space
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.errors import ErrorCode
from shmoo.emulator.machine.events import Completion, TileLayout, UnwrittenSource, Work
from shmoo.emulator.machine.lanes import lane_list
from shmoo.emulator.machine.memory import POISON
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.mbarrier import MBarrier, Named, find_mbarrier
from shmoo.emulator.units.tma.box import CHUNK, Chunks
from shmoo.emulator.units.tma.events import (
    AbsentDestination,
    AbsentReceiver,
    BarrierElsewhere,
    RemoteDestination,
    StoreRepeated,
    UnwrittenDestination,
)
from shmoo.emulator.units.tma.groups import BulkGroups
from shmoo.emulator.units.tma.reductions import Reduction
from shmoo.emulator.units.tma.runs import Runs

Route: TypeAlias = list[tuple[MBarrier, list[Runs]]]  # for each receiver of a copy into shared memory
_BY_MBARRIER = Completion.MBARRIER  # looking up a member takes as long as a call


class Transfer(msgspec.Struct):
    """`count` chunks on their way. Those that no source supplies are poison until `convert` fills them."""

    name: str
    count: int
    sources: Sequence[Runs]
    convert: Callable[[Chunks], Chunks] | None = None
    reduction: Reduction | None = None
    chunk_bytes: int = CHUNK  # that an mbarrier counts: padding is not
    layout: TileLayout | None = None
    after: Sequence[AsyncOp] = ()  # the fetch of its tensor map

    def start(self, warp: Warp, act: Act, targets: Sequence[Runs], completion: Completion) -> AsyncOp:
        op = AsyncOp(Work(self.name, act, 1, completion, self.layout), warp, after=self.after)
        gaps = []  # the sources with chunks that nothing has written
        for runs in self.sources:
            if self.reduction:
                op.reads(runs.region, runs.start, runs.spread)
            elif op.core.read(runs.region.storage, runs.start, runs.spread) >= 0:
                gaps.append(runs)
        for runs in targets:
            if self.reduction and (offset := runs.first_unwritten()) is not None:
                warp.emit(UnwrittenDestination(op.work, runs.region.place(offset)))
            op.core.write(runs.region.storage, runs.start, runs.spread, self.reduction is not None)
            for source in gaps:
                _carry_unwritten(warp, op, source, runs)
        op.on_complete(partial(self._move, targets))
        return op

    def start_in_group(self, warp: Warp, act: Act, targets: Sequence[Runs], repeaters: int) -> None:
        """`repeaters` are other lanes that issue the very same copy."""
        issued = warp.threads.now(act.lanes)
        op = self.start(warp, act, targets, Completion.BULK_GROUP)
        op.work.issued = issued
        warp.state(BulkGroups).add(act.lanes | repeaters, op)
        if repeaters:
            warp.emit(StoreRepeated(op.work, act.by(repeaters)))

    def deliver(self, warp: Warp, act: Act, route: Route) -> None:
        """One operation a receiver, since a wait in one CTA says nothing about the copy in another."""
        for barrier, targets in route:
            warp.emit(Named(barrier, warp, act))
            barrier.count_on(self.start(warp, act, targets, _BY_MBARRIER), self.count * self.chunk_bytes)

    def _move(self, targets: Sequence[Runs]) -> None:
        if len(self.sources) == len(targets) == 1 and not (self.convert or self.reduction):
            (source,), (target,) = self.sources, targets
            from_, to = source.region.storage, target.region.storage
            copy_chunks(from_, source.start, source.spread, to, target.start, target.spread, self.count)
            return
        chunks = np.empty((self.count, CHUNK), np.uint8)
        chunks.fill(POISON)
        for runs in self.sources:
            runs.spread.gather(runs.region.storage, runs.start, chunks)
        if self.convert:
            chunks = self.convert(chunks)
        for runs in targets:
            if self.reduction:
                runs.reduce(chunks, self.reduction)
            else:
                runs.spread.scatter(runs.region.storage, runs.start, chunks)


def _carry_unwritten(warp: Warp, op: AsyncOp, source: Runs, target: Runs) -> None:
    """That is no use of them, unless the kernel sends out as its result what it has never filled."""
    first = op.core.carry_unwritten(
        source.region.storage, source.start, source.spread, target.region.storage, target.start, target.spread
    )
    if first >= 0 and target.region.space is Space.GLOBAL:
        warp.emit(UnwrittenSource(op.work, source.region.place(first)))


class Delivery(msgspec.Struct, frozen=True, gc=False):
    """Of a copy into shared memory: its mbarrier, and the CTAs that it goes to."""

    barrier: int
    cta_mask: int | None  # of a multicast
    is_local: bool  # it goes to .shared::cta
    pair_bit: int  # 1 with .cta_group::2, where the mbarrier may be in the other CTA of the receiver's pair

    def check_destination(self, warp: Warp, act: Act, address: int) -> None:
        rank = address >> RANK_SHIFT
        if self.cta_mask is None and rank >= warp.launch.cluster_size:
            raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, AbsentDestination(act, address))
        if self.is_local and rank != warp.cta.rank:
            warp.emit(RemoteDestination(act, warp.cta.rank, rank))
        if self.cta_mask is None and rank | self.pair_bit != self.barrier >> RANK_SHIFT | self.pair_bit:
            warp.emit(BarrierElsewhere(act, rank, self.barrier >> RANK_SHIFT))

    def route(self, warp: Warp, act: Act, target: Runs) -> Route:
        ctas, half, route = warp.cta.cluster.ctas, self.barrier >> RANK_SHIFT & self.pair_bit, []
        for rank in self._receivers(warp, act, target):
            owner = rank & ~self.pair_bit | half
            barrier = find_mbarrier(warp, act, owner << RANK_SHIFT | self.barrier & OFFSET_MASK)
            route.append((barrier, [Runs(ctas[rank].shared, target.start, target.spread)]))
        return route

    def _receivers(self, warp: Warp, act: Act, target: Runs) -> Sequence[int]:
        if self.cta_mask is None:
            return [target.region.base >> RANK_SHIFT]
        if self.cta_mask >> warp.launch.cluster_size:
            raise warp.fault(ErrorCode.LAUNCH_FAILURE, AbsentReceiver(act, self.cta_mask))
        return lane_list(self.cta_mask)
