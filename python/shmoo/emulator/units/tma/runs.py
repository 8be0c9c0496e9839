"""Where the 16-byte chunks of a copy lie in memory, checked against that memory's bounds."""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import NDArray

from shmoo.emulator._core import Spread
from shmoo.emulator.machine.accesses import stray
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.async_ops import one_run
from shmoo.emulator.machine.errors import ErrorCode, Fault
from shmoo.emulator.machine.events import Use
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.tma.box import CHUNK, Chunks, Integers
from shmoo.emulator.units.tma.reductions import Reduction


class Runs(msgspec.Struct, gc=False):
    region: Region
    start: int
    spread: Spread

    @classmethod
    def one(cls, region: Region, offset: int, size: int) -> Runs:
        return cls(region, offset, one_run(size))

    def reduce(self, chunks: Chunks, reduction: Reduction) -> None:
        """A tensor whose rows overlap names a place more than once, and each time counts."""
        numbers, width = self.spread.chunks, self.spread.width
        own = (chunks[numbers] if numbers.size else chunks)[:, :width].reshape(-1, width)
        for offset, run in zip(self.spread.offsets.tolist(), own, strict=True):
            reduction.apply(self.region, self.start + offset, run.tobytes())

    def _starts(self) -> Integers:
        """The offset of each chunk in the region."""
        return np.add.outer(self.start + self.spread.offsets, np.arange(0, self.spread.width, CHUNK)).ravel()

    def only(self, wanted: NDArray[np.bool_]) -> Runs:
        """Some of the whole chunks that it has, chosen by number."""
        chunks = self.spread.chunks if self.spread.chunks.size else np.arange(wanted.size)
        kept = wanted[chunks]
        return Runs(self.region, 0, Spread(self._starts()[kept], CHUNK, chunks[kept]))

    def first_unwritten(self) -> int | None:
        """The offset of a chunk whose first byte nothing has written."""
        is_written = self.region.storage.is_any_written
        return next((offset for offset in self._starts().tolist() if not is_written(offset, 1)), None)


def holder(warp: Warp, address: int, size: int, write: bool) -> Region | None:
    """The allocation that has all of a range of global memory, and allows the access."""
    region = warp.launch.memory.find(address)
    if region is None or address + size > region.base + region.size:
        return None
    return region if not write or region.space is Space.GLOBAL else None


def ragged_runs(
    warp: Warp, act: Act, addresses: Integers, sizes: Integers, write: bool, chunk_bytes: int = CHUNK
) -> list[Runs]:
    """`sizes` bytes of each chunk; a write fills the whole chunk, as far as its allocation goes."""
    runs: list[Runs] = []
    left = np.flatnonzero(sizes)
    ends = addresses + sizes
    for pick in (np.min, np.max):  # a box may hang over either end of its allocation
        while left.size and (region := holder(warp, int(pick(addresses[left])), 1, write)):
            held = (addresses[left] >= region.base) & (ends[left] <= region.base + region.size)
            if not held.any():
                break
            chunks, left = left[held], left[~held]
            offsets = addresses[chunks] - region.base
            widths = np.minimum(chunk_bytes, region.size - offsets) if write else sizes[chunks]
            for width in np.flatnonzero(np.bincount(widths)):
                chosen = widths == width
                runs.append(Runs(region, 0, Spread(offsets[chosen], int(width), chunks[chosen])))
    use = Use.COPY_TO if write else Use.COPY_FROM
    if left.size and stray(warp, act, use, Space.GLOBAL, int(addresses[left[0]]), int(sizes[left[0]])):
        raise Fault(ErrorCode.ILLEGAL_ADDRESS)
    return runs
