"""Copies of one contiguous range."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shmoo.emulator._core import Spread
from shmoo.emulator.machine.accesses import misaligned, resolve
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.errors import ErrorCode
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.tma.box import CHUNK
from shmoo.emulator.units.tma.events import NoPeer, RaggedSize
from shmoo.emulator.units.tma.reductions import Reduction
from shmoo.emulator.units.tma.runs import Runs, holder, ragged_runs
from shmoo.emulator.units.tma.transfer import Delivery, Transfer


class Copy(NamedTuple):
    target: int
    source: int
    size: int
    reduction: Reduction | None

    @property
    def name(self) -> str:
        return "bulk reduction" if self.reduction else "bulk copy"


def _chunk_count(warp: Warp, act: Act, size: int) -> int:
    if size % CHUNK:
        warp.emit(RaggedSize(act, size))
    return size // CHUNK


def _require_alignment(warp: Warp, act: Act, space: Space, address: int) -> None:
    if address % CHUNK:
        raise misaligned(warp, act, space, address, CHUNK)


def _in_shared(warp: Warp, act: Act, address: int, count: int) -> Runs:
    return Runs.one(*resolve(warp, act, Space.SHARED, address, count * CHUNK, CHUNK), count * CHUNK)


def _in_global(warp: Warp, act: Act, address: int, count: int, write: bool) -> list[Runs]:
    """The shared side must be resolved first, or a wild size would make a huge array."""
    if region := holder(warp, address, count * CHUNK, write):
        return [Runs.one(region, address - region.base, count * CHUNK)]
    addresses = np.uint64(address).astype(np.int64) + CHUNK * np.arange(count)
    return ragged_runs(warp, act, addresses, np.full(count, CHUNK), write)


def load(warp: Warp, act: Act, copy: Copy, source_space: Space, delivery: Delivery) -> None:
    if not (count := _chunk_count(warp, act, copy.size)):
        return
    _require_alignment(warp, act, Space.SHARED, copy.target)
    delivery.check_destination(warp, act, copy.target)
    if source_space is Space.SHARED and warp.launch.cluster_size == 1:
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, NoPeer(act))
    _require_alignment(warp, act, source_space, copy.source)
    target = _in_shared(warp, act, copy.target, count)
    if source_space is Space.SHARED:
        sources = [_in_shared(warp, act, copy.source, count)]
    else:
        sources = _in_global(warp, act, copy.source, count, write=False)
    Transfer(copy.name, count, sources, None, copy.reduction).deliver(
        warp, act, delivery.route(warp, act, target)
    )


def store(warp: Warp, act: Act, copy: Copy, repeaters: int) -> None:
    if not (count := _chunk_count(warp, act, copy.size)):
        return
    source = _in_shared(warp, act, copy.source, count)
    _require_alignment(warp, act, Space.GLOBAL, copy.target)
    targets = _in_global(warp, act, copy.target, count, write=True)
    Transfer(copy.name, count, [source], None, copy.reduction).start_in_group(warp, act, targets, repeaters)


def masked_store(warp: Warp, act: Act, copy: Copy, byte_mask: int, repeaters: int) -> None:
    """Of some bytes of every chunk. Each of them travels as a chunk of its own."""
    if not (count := _chunk_count(warp, act, copy.size)):
        return
    whole = _in_shared(warp, act, copy.source, count)
    _require_alignment(warp, act, Space.GLOBAL, copy.target)
    chosen = np.flatnonzero(byte_mask >> np.arange(count * CHUNK) % CHUNK & 1)
    if not chosen.size:
        return
    source = Runs(whole.region, whole.start, Spread(chosen, 1))
    addresses = np.uint64(copy.target).astype(np.int64) + chosen
    targets = ragged_runs(warp, act, addresses, np.ones_like(chosen), write=True, chunk_bytes=1)
    Transfer(copy.name, chosen.size, [source]).start_in_group(warp, act, targets, repeaters)


def prefetch(warp: Warp, act: Act, address: int, size: int) -> None:
    _require_alignment(warp, act, Space.GLOBAL, address)
    _chunk_count(warp, act, size)
