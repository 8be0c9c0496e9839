"""Where the 16-byte chunks of a copy lie in memory, checked against that memory's bounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.emulator import bad_addresses
from shmoo.emulator.instruction import Instruction
from shmoo.emulator.memory import Region, Space
from shmoo.emulator.tma.box import CHUNK, Chunks
from shmoo.emulator.tma.reductions import Reduction
from shmoo.emulator.warp import Warp

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Runs:
    """The first `width` bytes of the chunks numbered `chunks`, at `offsets` in one region."""

    region: Region
    chunks: Integers
    offsets: Integers
    width: int = CHUNK

    def _run_at_each_offset(self) -> NDArray[Any]:
        data = self.region.data
        return np.ndarray((data.size - self.width + 1,), f"V{self.width}", data.data, strides=(1,))

    def read(self, chunks: Chunks) -> None:
        found = self._run_at_each_offset()[self.offsets]
        chunks[self.chunks, : self.width] = found.view(np.uint8).reshape(-1, self.width)

    def write(self, chunks: Chunks) -> None:
        runs = np.ascontiguousarray(chunks[self.chunks, : self.width])
        self._run_at_each_offset()[self.offsets] = runs.view(f"V{self.width}").ravel()

    def reduce(self, chunks: Chunks, reduction: Reduction) -> None:
        """A tensor whose rows overlap names a place more than once, and each time counts."""
        left = np.arange(self.offsets.size)
        while left.size:
            offsets, firsts = np.unique(self.offsets[left], return_index=True)
            distinct = Runs(self.region, self.chunks[left[firsts]], offsets, self.width)
            old = np.zeros_like(chunks)
            distinct.read(old)
            distinct.write(reduction(old, chunks))
            left = np.delete(left, firsts)


def shared_runs(ins: Instruction, warp: Warp, addresses: Integers) -> Runs:
    """Whole chunks in the shared memory of one CTA."""
    lowest = int(addresses.min())
    region, offset = warp.resolve(ins, Space.SHARED, lowest, int(addresses.max()) + CHUNK - lowest)
    return Runs(region, np.arange(addresses.size), addresses + (offset - lowest))


def global_runs(
    ins: Instruction, warp: Warp, addresses: Integers, sizes: Integers, write: bool
) -> list[Runs]:
    """`sizes` bytes at each address; a write fills the whole chunk, as far as its allocation goes."""
    region = warp.grid.device.memory.find(max(0, int(addresses.min()))) if sizes.min() == CHUNK else None
    if region and region.space == Space.GLOBAL:  # the usual case: whole chunks, in one allocation
        offsets = addresses - region.base
        if offsets.max() + CHUNK <= region.size:
            return [Runs(region, np.arange(offsets.size), offsets)]
    return _ragged_runs(ins, warp, addresses, sizes, write)


def _ragged_runs(
    ins: Instruction, warp: Warp, addresses: Integers, sizes: Integers, write: bool
) -> list[Runs]:
    runs: list[Runs] = []
    left = np.flatnonzero(sizes)
    ends = addresses + sizes
    for pick in (np.min, np.max):  # a box may hang over either end of its allocation
        while left.size and (region := warp.grid.device.memory.find(max(0, int(pick(addresses[left]))))):
            held = (addresses[left] >= region.base) & (ends[left] <= region.base + region.size)
            if not held.any() or (write and region.space != Space.GLOBAL):
                break
            chunks, left = left[held], left[~held]
            offsets = addresses[chunks] - region.base
            widths = np.minimum(CHUNK, region.size - offsets) if write else sizes[chunks]
            for width in np.flatnonzero(np.bincount(widths)):
                runs.append(Runs(region, chunks[widths == width], offsets[widths == width], int(width)))
    if left.size:
        _report_stray(ins, warp, int(addresses[left[0]]), int(sizes[left[0]]), write)
    return runs


def _report_stray(ins: Instruction, warp: Warp, address: int, size: int, write: bool) -> None:
    verb = "copies to" if write else "copies from"
    fault, traps = bad_addresses.stray(warp, ins, warp.active, Space.GLOBAL, address, size, verb)
    if traps:
        raise fault
