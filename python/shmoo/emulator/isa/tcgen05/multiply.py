"""tcgen05.mma: dense or sparse, with or without block scales, and weight-stationary."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import count

from shmoo.chips import Chip, Feature
from shmoo.emulator.isa.instruction import Decoded, Instruction, by_each_thread, instruction
from shmoo.emulator.isa.tcgen05.common import find_matrix, group_of, spoil, take_cta_group
from shmoo.emulator.isa.values import LaneReader, Reader
from shmoo.emulator.machine.warp import Cta, Warp
from shmoo.emulator.units.matrix_descriptor import OperandShape, Swizzle
from shmoo.emulator.units.tcgen05.descriptors import (
    OPERAND_TYPES,
    SCALED_KINDS,
    InstructionDescriptor,
    ZeroColumns,
)
from shmoo.emulator.units.tcgen05.events import FlawedDescriptor, MatrixNamed, MmaAtWrongLane
from shmoo.emulator.units.tcgen05.layouts import LANES
from shmoo.emulator.units.tcgen05.memory import Role, TensorMemory, split_address
from shmoo.emulator.units.tcgen05.mma import Mma, parts_of
from shmoo.emulator.units.tcgen05.operands import SharedMatrix
from shmoo.emulator.units.tcgen05.operations import Accumulator, Action, Operation
from shmoo.emulator.units.tensor_core import FP4_SUMMATION, PACKED_BITS, Product, summation
from shmoo.ptx.ir import Address, Vector
from shmoo.ptx.types import TYPES

_D_SCALES = range(16)
# How many of the elements that A holds share a scale factor, by each way to say so.
_SCALE_BLOCKS = {
    "mxf8f6f4": {"scale_vec::1X": 32, "block32": 32},
    "mxf4": {"scale_vec::2X": 32, "block32": 32},
    "mxf4nvf4": {"scale_vec::2X": 32, "block32": 32, "scale_vec::4X": 16, "block16": 16},
}
# CUTLASS passes a scale factor's byte within its cell in these, as well as in the descriptor.
_BYTE_IN_CELL = 3 << 30
_SCALE_ROLES = (Role.A_SCALES, Role.B_SCALES)

_decode_descriptor = lru_cache(maxsize=256)(InstructionDescriptor)


class _Known(dict[tuple[object, ...], Mma | None]):
    """By their instruction and its operands. A pipeline comes back to the same few."""

    def __init__(self, cta: Cta) -> None:
        super().__init__()


class _Form:
    """The instruction as written. `issue` reads its operands for one thread."""

    def __init__(self, ins: Instruction) -> None:
        self._ins = ins
        self._cta_group = take_cta_group(ins)
        self._kind = ins.require(*(f"kind::{kind}" for kind in OPERAND_TYPES)).removeprefix("kind::")
        self._is_sparse, self._is_weight_stationary = ins.flag("sp"), ins.flag("ws")
        self._scale_block = self._take_scale_block()
        if self._is_weight_stationary and (self._scale_block or self._cta_group == 2):
            raise ins.unsupported(".ws is for one CTA, and has no block scales")
        # The hardware may always reload what a collector buffer holds.
        ins.take_matching(
            rf"collector::{'b[0-3]' if self._is_weight_stationary else 'a'}::(fill|(last)?use|discard)"
        )
        self._a_in_tensor_memory = isinstance(ins.operand(1), Address)
        can_shift = self._a_in_tensor_memory and not (self._is_weight_stationary or self._scale_block)
        self._shifts_a = can_shift and ins.flag("ashift")
        self._bind_operands()

    def _take_scale_block(self) -> int:
        if self._kind not in SCALED_KINDS:
            return 0
        ins, blocks = self._ins, _SCALE_BLOCKS[self._kind]
        ins.require("block_scale")
        return blocks[
            ins.require(*blocks) if self._kind == "mxf4nvf4" else ins.take(*blocks, default="block32")
        ]

    def _bind_operands(self) -> None:
        ins, place = self._ins, count(3)
        self._d, self._b = ins.address(0), ins.reader(2, "u64")
        self._a = None if self._a_in_tensor_memory else ins.reader(1, "u64")
        self._addresses = {Role.A: ins.address(1)} if self._a_in_tensor_memory else {}
        if self._is_sparse:
            self._addresses[Role.METADATA] = ins.address(next(place))
        self._descriptor = ins.reader(next(place), "u32")
        if self._scale_block:
            self._addresses |= {role: ins.address(next(place)) for role in _SCALE_ROLES}
        at = next(place)
        self._disabled = None
        if isinstance(ins.operand(at), Vector):
            if 32 * len(ins.items(at)) != LANES * self._cta_group:
                raise ins.unsupported("the mask of disabled lanes does not have a bit for each lane")
            self._disabled, at = ins.block_reader(at, "u32"), at + 1
        self._accumulates = ins.reader(at, "pred")
        has_last = len(ins.operands) > at + 1
        self._zero_columns = ins.reader(at + 1, "u64") if has_last and self._is_weight_stationary else None
        self._d_scale = ins.constant(at + 1) if has_last and not self._is_weight_stationary else 0
        words = [self._d, self._b, self._descriptor, self._a, self._zero_columns, *self._addresses.values()]
        if self._disabled:
            words += [Reader(operand, TYPES["u32"]) for operand in self._disabled.operands]
        self._read_all = LaneReader([self._accumulates, *filter(None, words)])
        if self._d_scale and (self._d_scale not in _D_SCALES or self._kind not in ("f16", "tf32")):
            raise ins.unsupported("scale-input-d is from 0 to 15, and for kind::f16 and kind::tf32 only")

    def issue(self, warp: Warp, thread: int) -> None:
        operation = Operation.issue(Action.MMA, warp, warp.act(self._ins.site, 1 << thread))
        accumulates, *words = self._read_all(warp, thread)
        operation.restarts = not accumulates
        known, key = warp.cta.state(_Known), (self, *words)
        if mma := known.get(key):
            operation.accumulator = mma.accumulator
            for role, matrix in ((Role.A, mma.a), (Role.B, mma.b)):
                if matrix:
                    warp.emit(MatrixNamed(operation, role, matrix.word, matrix.shape, matrix.pieces))
            memories = mma.memories
        else:
            memories = [cta.state(TensorMemory) for cta in group_of(warp, operation.act, self._cta_group)]
            mma = known[key] = self._find(operation, thread, memories)
        if mma is None or not mma.start(operation):
            spoil(memories)

    def _find(self, operation: Operation, thread: int, memories: list[TensorMemory]) -> Mma | None:
        warp = operation.warp
        descriptor = _decode_descriptor(
            self._descriptor.at(warp, thread),
            self._kind,
            self._cta_group,
            self._a_in_tensor_memory,
            self._is_sparse,
            self._is_weight_stationary,
            self._shifts_a,
            self._scale_block,
            Feature.TCGEN05_ULTRA in warp.launch.machine.chip.features,
        )
        if descriptor.flaws:
            warp.emit(FlawedDescriptor(operation.act, descriptor))
        can_run = not descriptor.flaws and len(memories) == self._cta_group
        return self._find_operands(operation, thread, descriptor, memories) if can_run else None

    def _find_operands(
        self,
        operation: Operation,
        thread: int,
        descriptor: InstructionDescriptor,
        memories: list[TensorMemory],
    ) -> Mma | None:
        warp, d_address = operation.warp, self._d.at(operation.warp, thread)
        operation.accumulator = Accumulator(
            d_address, descriptor.m, descriptor.n, descriptor.fills_half_of_lanes
        )
        zero_columns = self._read_zero_columns(warp, thread, descriptor)
        a = self._find_a(operation, self._a.at(warp, thread), descriptor) if self._a else None
        b = self._find_b(operation, self._b.at(warp, thread), descriptor, zero_columns)
        lane, column = split_address(d_address)
        columns = self._find_columns(operation, thread, descriptor, lane)
        if columns is None or b is None or (self._a and a is None):
            return None
        parts = parts_of(descriptor, lane, self._disabled_lanes(warp, thread))
        d_columns = slice(column, column + descriptor.n // len(descriptor.patches))
        product = _product(descriptor, warp.launch.machine.chip)
        return Mma(
            operation.accumulator,
            descriptor,
            product,
            memories,
            parts,
            d_columns,
            a,
            b,
            columns,
            self._d_scale,
            zero_columns,
        )

    def _find_a(
        self, operation: Operation, word: int, descriptor: InstructionDescriptor
    ) -> SharedMatrix | None:
        rows, size = descriptor.m // self._cta_group, descriptor.element_bytes
        shape = OperandShape(rows, descriptor.a_row_bytes // size, size, descriptor.a_mn_major)
        return find_matrix(operation, Role.A, word, shape, _padded_bits(descriptor, descriptor.a_type))

    def _find_b(
        self,
        operation: Operation,
        word: int,
        descriptor: InstructionDescriptor,
        zero_columns: ZeroColumns | None,
    ) -> SharedMatrix | None:
        rows = descriptor.n // self._cta_group + (zero_columns.shift if zero_columns else 0)
        row_bytes, size = descriptor.a_row_bytes * (2 if self._is_sparse else 1), descriptor.element_bytes
        shape = OperandShape(rows, row_bytes // size, size, descriptor.b_mn_major)
        matrix = find_matrix(operation, Role.B, word, shape, _padded_bits(descriptor, descriptor.b_type))
        if (
            self._is_sparse
            and matrix
            and matrix.pieces[0].descriptor.swizzle is Swizzle.BYTES_32
            and not shape.mn_major
        ):
            raise self._ins.unsupported("the ISA does not say where 64-byte rows of B lie in 32-byte swizzle")
        return matrix

    def _find_columns(
        self, operation: Operation, thread: int, descriptor: InstructionDescriptor, d_lane: int
    ) -> dict[Role, int] | None:
        """Where each operand in tensor memory starts. None if one is at the wrong lane."""
        warp, columns = operation.warp, {}
        allowed = (0, 16) if descriptor.fills_half_of_lanes else (0,)
        if d_lane not in allowed:
            warp.emit(MmaAtWrongLane(operation.act, descriptor.m, Role.ACCUMULATOR, d_lane, allowed))
            return None
        for role, reader in self._addresses.items():
            address = reader.at(warp, thread)
            lane, columns[role] = split_address(address & ~_BYTE_IN_CELL if role in _SCALE_ROLES else address)
            if lane != d_lane:
                warp.emit(MmaAtWrongLane(operation.act, descriptor.m, role, lane, (d_lane,)))
                return None
        if self._is_sparse:
            if descriptor.sparsity_selector > 1:
                raise self._ins.unsupported("sparsity selectors 2 and 3 are not modelled")
            columns[Role.METADATA] += descriptor.sparsity_selector
        return columns

    def _read_zero_columns(
        self, warp: Warp, thread: int, descriptor: InstructionDescriptor
    ) -> ZeroColumns | None:
        if self._zero_columns is None:
            return None
        zero_columns = ZeroColumns(self._zero_columns.at(warp, thread))
        if zero_columns.shift > descriptor.largest_shift:
            limit = f"at most {descriptor.largest_shift} with M = {descriptor.m}"
            raise self._ins.unsupported(
                f"B is shifted by {zero_columns.shift} columns; the ISA defines {limit}"
            )
        return zero_columns

    def _disabled_lanes(self, warp: Warp, thread: int) -> bytes:
        if self._disabled is None:
            return bytes(LANES // 8 * self._cta_group)
        return self._disabled(warp)[:, thread].tobytes()


def _padded_bits(descriptor: InstructionDescriptor, element: str) -> int:
    return 0 if descriptor.has_nibbles else PACKED_BITS.get(element, 0)


@lru_cache(maxsize=256)
def _product(descriptor: InstructionDescriptor, chip: Chip) -> Product:
    a, b, d = descriptor.a_type, descriptor.b_type, descriptor.d_type
    sums = (
        replace(FP4_SUMMATION, block=2 * descriptor.a_row_bytes)
        if descriptor.has_nibbles
        else summation(chip, a)
    )
    return Product(a, b, d, sums, descriptor.negate_product, descriptor.saturate)


@instruction("tcgen05.mma")
def decode_mma(ins: Instruction) -> Decoded:
    return by_each_thread(_Form(ins).issue)
