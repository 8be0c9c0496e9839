"""What an MMA reads: matrices in shared memory, and A, scale factors and metadata in tensor memory."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

import numpy as np

from shmoo.emulator._core import Spread
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.lanes import Array
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.units.matrix_descriptor import CHUNK_BYTES, OperandShape, operand_from_lines
from shmoo.emulator.units.shared_operand import SharedOperand
from shmoo.emulator.units.tcgen05 import cells
from shmoo.emulator.units.tcgen05.layouts import LANE_BYTES, Indices
from shmoo.emulator.units.tensor_core import decompressed


@lru_cache(maxsize=256)
def _unpadded(piece: SharedOperand, bits: int) -> Spread:
    return Spread(piece.addresses, bits * CHUNK_BYTES // 8)


@dataclass(frozen=True)
class SharedMatrix:
    word: int  # its descriptor
    shape: OperandShape
    pieces: tuple[SharedOperand, ...]  # along K: a second where the descriptor names another buffer
    padded_bits: int = 0  # 4 or 6 if each 16 bytes hold 16 such elements, and then padding

    def declare(self, op: AsyncOp, shared: Region) -> None:
        """Padding is not read."""
        for piece in self.pieces:
            if self.padded_bits:
                op.reads(shared, 0, _unpadded(piece, self.padded_bits))
            else:
                piece.declare(op, shared)

    def declare_copy(self, op: AsyncOp, shared: Region) -> Array | None:
        """A copy may take unwritten bytes. If it does: for each [row, cell], whether all of it is written."""
        bits = self.padded_bits or 8
        if max(op.core.read(shared.storage, 0, _unpadded(piece, bits)) for piece in self.pieces) < 0:
            return None
        addresses = np.hstack([piece.element_addresses() for piece in self.pieces])
        rows, depth = addresses.shape
        taken = addresses.reshape(rows, -1, CHUNK_BYTES)[..., : 2 * bits].reshape(rows, depth // 4, -1)
        written: Array = np.unpackbits(shared.storage.written_bits(), bitorder="little")[taken].all(axis=-1)
        return written

    def fetch(self, shared: Region) -> Array:
        """As (rows, depth), with a byte for each padded element."""
        first = self.pieces[0]
        if len(self.pieces) > 1:
            return np.hstack([piece.fetch(shared) for piece in self.pieces])
        if not self.padded_bits:
            return first.fetch(shared)
        chunks = shared.data[: first.end].reshape(-1, CHUNK_BYTES)[first.addresses // CHUNK_BYTES]
        return operand_from_lines(decompressed(chunks, self.padded_bits), first.shape)


class Window:
    """An array of bytes, each from somewhere in tensor memory."""

    def __init__(self, offsets: Indices) -> None:
        """The offsets are into the flattened memory, from lane 0 and the operand's first column."""
        self._offsets = offsets
        self._words = np.flatnonzero(np.bincount(offsets.ravel() // 4))
        lanes, columns = np.divmod(self._words, LANE_BYTES // 4)
        self._cells = cells.at(lanes, columns)
        self.first, self.width = int(columns.min()), int(np.ptp(columns)) + 1

    def cells_at(self, column: int) -> cells.Cells:
        return cells.moved(self._cells, 0, column)

    def is_written(self, written: Array, column: int) -> bool:
        return bool(written.take(self._words + column).all())

    def read(self, data: Array, column: int) -> Array:
        return data.view(np.uint8).take(self._offsets + 4 * column)


class Sparsity(Enum):
    """How the nibbles of the metadata place A's elements. Each nibble covers four elements, or pairs."""

    ONE_OF_TWO = frozenset({0x4, 0xE})  # tf32, whose element counts as two
    TWO_OF_FOUR = frozenset({0x4, 0x6, 0x8, 0x9, 0xC, 0xD, 0xE})

    def places(self, nibbles: Array, stored: int) -> Array:
        """The k of each of a row's `stored` elements."""
        count = nibbles.shape[1]
        each, starts = stored // count, np.arange(count)[:, None] * (2 * stored // count)
        if self is Sparsity.ONE_OF_TWO:
            within = nibbles[..., None] >> 1 & 1
        else:
            quarters = np.stack([nibbles & 3, nibbles >> 2], axis=-1).repeat(each // 2, axis=-1)
            within = quarters * (each // 2) + np.arange(each) % (each // 2)
        places: Array = starts + within
        return places.reshape(len(nibbles), stored)

    def is_meaningful(self, nibbles: Array) -> Array:
        return np.isin(nibbles, list(self.value))
