"""A matrix that a descriptor finds in shared memory, for `wgmma` and `tcgen05` alike."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from shmoo.emulator._core import Spread
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.events import Event, TileLayout
from shmoo.emulator.machine.lanes import Array
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.matrix_descriptor import (
    CHUNK_BYTES,
    MatrixDescriptor,
    OperandShape,
    chunk_addresses,
    operand_from_lines,
)


def in_long_runs(chunks: Array) -> Spread:
    """These chunks in any order, which lets the detector take those that are side by side at once."""
    ordered = np.sort(chunks, axis=None)
    starts = np.flatnonzero(np.diff(ordered) != CHUNK_BYTES) + 1
    length = int(np.gcd.reduce(starts, initial=ordered.size))
    return Spread(ordered[::length], length * CHUNK_BYTES)


class SharedOperand:
    """It belongs to no CTA: those that take part in a product each have it at the same addresses."""

    def __init__(self, descriptor: MatrixDescriptor, shape: OperandShape) -> None:
        self.descriptor = descriptor
        self.shape = shape
        self._swizzle = descriptor.swizzle.value
        self.addresses = chunk_addresses(descriptor, shape)
        self.first = int(self.addresses.min())
        self.end = int(self.addresses.max()) + CHUNK_BYTES
        self._spread = in_long_runs(self.addresses)
        self._chunk_numbers = self.addresses // CHUNK_BYTES
        self._dtype = np.dtype(f"u{shape.element_bytes}")

    def is_within(self, shared: Region) -> bool:
        return shared.first_valid <= self.first and self.end <= shared.size

    def compare_swizzles(self, warp: Warp, act: Act, name: str) -> None:
        """With the load that wrote its first bytes. Later ones may lie past a short tile, and go unused."""
        if writer := warp.cta.shared.storage.last_async_writer(self.first):
            load = warp.launch.machine.works[writer[0]][writer[1]]
            if load.layout and load.layout.swizzle != self._swizzle:
                warp.emit(SwizzlesDiffer(act, name, self, load.act, load.layout))

    def declare(self, op: AsyncOp, shared: Region) -> None:
        """The operation reads all of it, which must be within the memory."""
        op.reads(shared, 0, self._spread)

    def element_addresses(self) -> Array:
        """As (rows, depth)."""
        within_chunk = np.arange(0, CHUNK_BYTES, self.shape.element_bytes)
        return operand_from_lines(self.addresses[:, :, None] + within_chunk, self.shape)

    def fetch(self, shared: Region) -> Array:
        """The bits of its elements, as (rows, depth). It must not end past the memory."""
        chunks = shared.data[: self.end].reshape(-1, CHUNK_BYTES).take(self._chunk_numbers, axis=0)
        return operand_from_lines(chunks.view(self._dtype), self.shape)


class SwizzlesDiffer(Event):
    """That of a descriptor, and that of the TMA load that filled its tile."""

    act: Act
    name: str
    operand: SharedOperand
    load: Act
    layout: TileLayout


@lru_cache(maxsize=1024)
def shared_operand(descriptor: MatrixDescriptor, shape: OperandShape) -> SharedOperand:
    return SharedOperand(descriptor, shape)
