"""An operand that a wgmma finds through a descriptor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from shmoo.chips import WARP_SIZE
from shmoo.emulator import _core
from shmoo.emulator.machine.errors import ErrorCode
from shmoo.emulator.machine.events import Event
from shmoo.emulator.machine.lanes import first_lane
from shmoo.emulator.machine.shapes import WARPS_PER_GROUP
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.matrix_descriptor import (
    WGMMA_RESERVED_BITS,
    MatrixDescriptor,
    OperandShape,
)
from shmoo.emulator.units.shared_operand import SharedOperand, in_long_runs, shared_operand
from shmoo.emulator.units.tensor_core import ELEMENT_BYTES, layout_of


class DescriptorsDiffer(Event):
    """The GPU takes the first thread's for all."""

    act: Act
    name: str
    bits: int
    thread: int  # the first that has another
    other_bits: int


class ReservedBitsSet(Event):
    """The GPU ignores them."""

    act: Act
    name: str
    bits: int


class OperandOutsideShared(Event):
    act: Act
    name: str
    operand: SharedOperand
    valid: range


class _Located(NamedTuple):
    operand: SharedOperand
    native: _core.SharedMatrix


@lru_cache(maxsize=1024)
def _locate(name: str, rows: int, depth: int, element: str, mn_major: bool, bits: int) -> _Located:
    shape = OperandShape(rows, depth, ELEMENT_BYTES[element], mn_major)
    operand = shared_operand(MatrixDescriptor.decode_wgmma(bits), shape)
    by_row = operand.addresses.T if mn_major else operand.addresses
    # Each warp reads only its own 16 rows of A, so it may have written them with no barrier.
    reads = [in_long_runs(chunks) for chunks in by_row.reshape(WARPS_PER_GROUP if name == "A" else 1, -1)]
    return _Located(operand, _core.SharedMatrix(layout_of(element, operand.element_addresses()), reads))


class DescribedOperand:
    def __init__(
        self, name: str, descriptor: int, rows: int, depth: int, element: str, mn_major: bool
    ) -> None:
        self.name = name
        self.descriptor = descriptor  # the operand that holds it
        self._element = element
        self._locate = lru_cache(maxsize=64)(partial(_locate, name, rows, depth, element, mn_major))

    def locate(self, act: Act, warps: Sequence[Warp], bits: int, may_differ: bool) -> _core.SharedMatrix:
        first = warps[0]
        if may_differ:
            self._compare_descriptors(act, warps, bits)
        if bits & WGMMA_RESERVED_BITS:
            first.emit(ReservedBitsSet(act, self.name, bits))
        operand, native = self._locate(bits)
        shared = first.cta.shared
        if operand.is_within(shared):
            operand.compare_swizzles(first, act, self.name)
            return native
        event = OperandOutsideShared(act, self.name, operand, range(shared.first_valid, shared.size))
        if operand.end > shared.size:  # the GPU faults past the end, and not before the start
            raise first.fault(ErrorCode.ILLEGAL_ADDRESS, event)
        first.emit(event)
        return _core.SharedMatrix(layout_of(self._element, operand.element_addresses()), [])

    def _compare_descriptors(self, act: Act, warps: Sequence[Warp], bits: int) -> None:
        for index, warp in enumerate(warps):
            for value, lanes in warp.core.groups(self.descriptor, 8, warp.live):
                if value != bits:
                    thread = index * WARP_SIZE + first_lane(lanes)
                    warp.emit(DescriptorsDiffer(act, self.name, bits, thread, value))
                    return
