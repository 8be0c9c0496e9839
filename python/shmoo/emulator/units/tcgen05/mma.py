"""A tcgen05.mma whose operands have all been found: what it touches, and what it computes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from shmoo.emulator.machine.lanes import Array
from shmoo.emulator.units.tcgen05 import cells, layouts
from shmoo.emulator.units.tcgen05.descriptors import InstructionDescriptor, ZeroColumns
from shmoo.emulator.units.tcgen05.events import MeaninglessMetadata, UnwrittenOperand
from shmoo.emulator.units.tcgen05.layouts import COLUMNS, LANES, WARP_LANES, Indices, Patch
from shmoo.emulator.units.tcgen05.memory import Role, TensorMemory, enqueue
from shmoo.emulator.units.tcgen05.operands import SharedMatrix, Sparsity, Window
from shmoo.emulator.units.tcgen05.operations import Accumulator, Operation
from shmoo.emulator.units.tcgen05.shift import shift_rows, shifted_cells
from shmoo.emulator.units.tensor_core import Product, Scales, float_bits, float_values, unpacked


class Part:
    """The rows of one patch of one CTA's accumulator that are not disabled."""

    def __init__(self, descriptor: InstructionDescriptor, member: int, patch: Patch, rows: Indices) -> None:
        self.member = member  # of the CTA group
        self.row_numbers, self.lane_numbers, self.n = rows, patch.lanes[rows], patch.n
        self.rows, self.lanes = layouts.as_index(rows), layouts.as_index(self.lane_numbers)
        # For each row, which of the part's copies of B's scale factors it sees.
        quarters, self.copies = np.unique(self.lane_numbers // WARP_LANES, return_inverse=True)
        self.windows = {
            role: Window(offsets) for role, offsets in self._offsets(descriptor, quarters).items()
        }

    def _offsets(self, descriptor: InstructionDescriptor, quarters: Indices) -> dict[Role, Indices]:
        lanes, offsets = self.lane_numbers, {}
        if descriptor.a_in_tensor_memory:
            offsets[Role.A] = layouts.row_bytes(lanes, descriptor.a_row_bytes)
        if descriptor.is_sparse:
            offsets[Role.METADATA] = layouts.metadata_bytes(lanes, descriptor.element_bytes)
        if count := descriptor.scale_count:
            a_id, b_id, width = descriptor.a_scale_id, descriptor.b_scale_id, self.n.stop - self.n.start
            offsets[Role.A_SCALES] = layouts.a_scale_bytes(self.row_numbers, lanes, a_id, count)
            offsets[Role.B_SCALES] = layouts.b_scale_bytes(quarters, width, b_id, count)
        return offsets

    def cells_in(self, columns: slice) -> cells.Cells:
        return cells.rectangle(self.lane_numbers, columns.start, columns.stop - columns.start)


@lru_cache(maxsize=256)
def parts_of(descriptor: InstructionDescriptor, lane: int, disabled: bytes) -> tuple[Part, ...]:
    """Of an accumulator that starts at `lane`. `disabled` has a bit for each lane of each CTA."""
    enabled = np.unpackbits(np.frombuffer(disabled, np.uint8), bitorder="little").reshape(-1, LANES) == 0
    patches = [Patch(patch.lanes + lane, patch.n) for patch in descriptor.patches]
    return tuple(
        Part(descriptor, member, patch, rows)
        for member, own in enumerate(enabled)
        for patch in patches
        if len(rows := np.flatnonzero(own[patch.lanes]))
    )


def _tell_unwritten(operation: Operation, role: Role, taken: cells.Cells, written: Array) -> None:
    operation.warp.emit(UnwrittenOperand(operation, role, taken & cells.of_flags(~written)))


@dataclass
class Mma:
    accumulator: Accumulator
    descriptor: InstructionDescriptor
    product: Product
    memories: list[TensorMemory]
    parts: tuple[Part, ...]
    d_columns: slice
    a: SharedMatrix | None  # None in tensor memory
    b: SharedMatrix
    columns: dict[Role, int]  # where each other operand in tensor memory starts
    d_scale: int
    zero_columns: ZeroColumns | None

    def __post_init__(self) -> None:
        first, end = self.d_columns.start, self.d_columns.stop
        self._spans = [(memory, Role.ACCUMULATOR, first, end - first) for memory in self.memories]
        self._spans += [
            (self.memories[part.member], role, self.columns[role] + window.first, window.width)
            for part in self.parts
            for role, window in part.windows.items()
        ]
        self._fits = all(start + count <= COLUMNS for _, _, start, count in self._spans)
        self._matrices = [matrix for matrix in (self.a, self.b) if matrix]
        self._cells = [self._cells_of(member) for member in range(len(self.memories))] if self._fits else []
        self._has_nibbles, self._fills_cells = self.descriptor.has_nibbles, self.product.d_type != "f16"

    def _cells_of(self, member: int) -> tuple[cells.Cells, cells.Cells]:
        """Those that it reads, and those that it writes."""
        reads, writes = 0, shifted_cells(self.columns[Role.A])[1] if self.descriptor.shifts_a else 0
        for part in self.parts:
            if part.member == member:
                writes = cells.either(writes, part.cells_in(self.d_columns))
                for role, window in part.windows.items():
                    reads |= window.cells_at(self.columns[role])
        return reads, writes

    def start(self, operation: Operation) -> bool:
        """Declare its accesses, and queue it. False if it leaves tensor memory."""
        is_allocated = True
        for memory, role, start, count in self._spans:
            is_allocated &= memory.reach(operation, role, start, count)
        if not self._fits:
            return False
        in_flight = []
        for member in range(len(self.memories)):
            in_flight += self._declare(operation, member, is_allocated)
        queued = enqueue(operation, in_flight)
        queued.on_complete(partial(self._run, operation))
        for memory in self.memories:
            for matrix in self._matrices:
                matrix.declare(queued, memory.cta.shared)
        return True

    def _declare(self, operation: Operation, member: int, is_allocated: bool) -> list[Operation]:
        memory, (reads, writes) = self.memories[member], self._cells[member]
        is_filled = memory.just_filled == writes
        for part in self.parts:
            if part.member != member:
                continue
            if is_allocated and not memory.spoiled:
                self._take_in(operation, part, memory.written, is_filled or operation.restarts)
            if not is_filled:
                memory.written[part.lanes, self.d_columns] = True
        in_flight = memory.access(operation, reads, writes)
        if self.descriptor.shifts_a:
            shift_rows(memory.written, self.columns[Role.A])
        else:
            memory.just_filled = writes
        return in_flight

    def _take_in(self, operation: Operation, part: Part, written: Array, skips_accumulator: bool) -> None:
        for role, window in part.windows.items():
            if not window.is_written(written, self.columns[role]):
                _tell_unwritten(operation, role, window.cells_at(self.columns[role]), written)
        if not skips_accumulator and not written[part.lanes, self.d_columns].all():
            _tell_unwritten(operation, Role.ACCUMULATOR, part.cells_in(self.d_columns), written)

    def _run(self, operation: Operation) -> None:
        halves = [self.b.fetch(memory.cta.shared) for memory in self.memories]
        b = self._elements(np.concatenate(halves) if len(halves) > 1 else halves[0])
        if self.zero_columns:
            b = b[self.zero_columns.shift :]
            b[self.zero_columns.mask(self.descriptor.n, len(self.descriptor.patches))] = 0
        for part in self.parts:
            memory = self.memories[part.member]
            data = memory.data
            held = {role: window.read(data, self.columns[role]) for role, window in part.windows.items()}
            a = self._elements(
                self.a.fetch(memory.cta.shared)[part.rows] if self.a else held[Role.A].view(b.dtype)
            )
            d = data[part.lanes, self.d_columns]
            c = None if operation.restarts else self._scaled(d)
            # Where NumPy gives a view of whole cells, the sums can go straight there.
            into = d if self._fills_cells and isinstance(part.lanes, slice) else None
            if (sums := self._sums(operation, part, a, b[part.n], c, held, into)) is not d:
                data[part.lanes, self.d_columns] = sums
        if self.descriptor.shifts_a:
            for memory in self.memories:
                shift_rows(memory.data, self.columns[Role.A])

    def _elements(self, stored: Array) -> Array:
        return unpacked(stored, 4) if self._has_nibbles else stored

    def _scaled(self, words: Array) -> Array:
        d_type = self.product.d_type
        bits = words if self._fills_cells else words.astype(np.uint16)  # an f16 is the low half of its cell
        if not self.d_scale:
            return bits
        return float_bits(float_values(bits, d_type) * np.float32(2.0**-self.d_scale), d_type)

    def _sums(
        self,
        operation: Operation,
        part: Part,
        a: Array,
        b: Array,
        c: Array | None,
        held: dict[Role, Array],
        into: Array | None,
    ) -> Array:
        places = self._places(operation, part, a, held[Role.METADATA]) if self.descriptor.is_sparse else None

        def with_scales(scales: Scales | None, into: Array | None = None) -> Array:
            return (
                self.product(a, b, c, scales, into)
                if places is None
                else self.product.sparse(a, places, b, c, scales)
            )

        if not self.descriptor.scale_count:
            return with_scales(None, into)
        of_a, copies, scale_type = held[Role.A_SCALES], held[Role.B_SCALES], self.descriptor.scale_type
        if (copies == copies[0]).all():
            return with_scales(Scales(of_a, copies[0], scale_type), into)
        by_copy = np.stack([with_scales(Scales(of_a, of_b, scale_type)) for of_b in copies])
        return by_copy[part.copies, np.arange(len(a))]

    def _places(self, operation: Operation, part: Part, a: Array, metadata: Array) -> Array:
        nibbles = np.stack([metadata & 15, metadata >> 4], axis=-1).reshape(len(a), -1)
        sparsity = Sparsity.ONE_OF_TWO if self.descriptor.kind == "tf32" else Sparsity.TWO_OF_FOUR
        meaningless = ~sparsity.is_meaningful(nibbles)
        if meaningless.any():
            # Past the edge of a matrix both are filled with zeros, which may go anywhere.
            values = float_values(a, self.descriptor.a_type).reshape(*nibbles.shape, -1)
            for row, index in np.argwhere(meaningless & values.any(axis=-1))[:1]:
                nibble, lane = int(nibbles[row, index]), int(part.lane_numbers[row])
                event = MeaninglessMetadata(operation, lane, int(index), nibble, sorted(sparsity.value))
                operation.warp.emit(event)
        return sparsity.places(nibbles, a.shape[1])
