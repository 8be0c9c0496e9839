"""`wgmma.mma_async`, with its fence, commit and wait."""

from __future__ import annotations

from shmoo.emulator import _core
from shmoo.emulator.isa.instruction import Decoded, Instruction, instruction
from shmoo.emulator.isa.matrix.common import (
    expect_registers,
    expect_types,
    in_registers,
    lone_register,
    take_element,
    take_shape,
    take_sparsity,
    whole_warp,
)
from shmoo.emulator.machine.shapes import WARPS_PER_GROUP
from shmoo.emulator.units import fragments
from shmoo.emulator.units.tensor_core import ELEMENT_BYTES, Product, summation
from shmoo.emulator.units.wgmma import Pipeline, SparseProduct, Wgmma
from shmoo.emulator.units.wgmma_operand import DescribedOperand

_ROWS_PER_WARP = 16
_ROWS = _ROWS_PER_WARP * WARPS_PER_GROUP
_COLUMNS = range(8, 257, 8)
_DEPTH_BYTES = 32
_FACTORS = {"f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8"}


@instruction("wgmma.mma_async")
def decode_mma_async(ins: Instruction) -> Decoded:
    is_sparse = "sp" in ins.modifiers
    m, n, k = take_shape(ins)
    d_type, a_type, b_type = (take_element(ins) for _ in range(3))
    expect_types(ins, a_type, b_type, d_type)
    if not {a_type, b_type} <= _FACTORS:
        raise ins.unsupported("no wgmma has these types")
    a_depth, accumulates = (k // 2, 5) if is_sparse else (k, 3)
    if m != _ROWS or n not in _COLUMNS or a_depth * ELEMENT_BYTES[a_type] != _DEPTH_BYTES:
        raise ins.unsupported("no wgmma has this shape")
    immediates = [ins.constant(index) for index in range(accumulates + 1, len(ins.operands))]
    negates = len(set(immediates[:2])) > 1
    *_, a_is_transposed, b_is_transposed = False, False, *map(bool, immediates[2:])
    if (a_is_transposed or b_is_transposed) and ELEMENT_BYTES[a_type] != 2:
        raise ins.unsupported("only 16-bit operands can be transposed")

    a, a_fragment, a_registers = None, fragments.factor(_ROWS_PER_WARP, a_depth, a_type, WARPS_PER_GROUP), []
    if len(ins.items(1)) > 1:
        expect_registers(ins, 1, a_fragment.register_count // WARPS_PER_GROUP)
        a_registers = [ins.source(item, "b32") for item in ins.items(1)]
    else:
        a = DescribedOperand("A", ins.source(1, "u64"), m, a_depth, a_type, a_is_transposed)
    b = DescribedOperand("B", ins.source(2, "u64"), n, k, b_type, b_is_transposed)
    d_fragment, d_registers = (
        fragments.accumulator(_ROWS_PER_WARP, n, d_type, WARPS_PER_GROUP),
        ins.registers(0),
    )
    if len(d_registers) * WARPS_PER_GROUP != d_fragment.register_count:
        raise ins.unsupported("the accumulator is not the vector of registers that the shape needs")

    rules = summation(ins.library.chip, a_type)
    product = Product(a_type, b_type, d_type, rules, negates, ins.flag("satfinite"))
    native = _core.Wgmma(
        product.native,
        in_registers(ins, d_fragment, d_registers),
        in_registers(ins, a_fragment, a_registers),
        (a or b).descriptor,
        b.descriptor,
        ins.source(accumulates, "pred"),
    )
    sparse = None
    if is_sparse:
        sparsity = take_sparsity(ins, m, k, 8 * ELEMENT_BYTES[a_type], selector=4)
        sparse = SparseProduct(product, sparsity, lone_register(ins, 3))
    wgmma = Wgmma(ins.site, native, a, b, sparse)
    return whole_warp(ins, ins.per_warpgroup(lambda first: first.state(Pipeline).issue(wgmma)))


@instruction("wgmma.fence")
def decode_fence(ins: Instruction) -> Decoded:
    return ins.per_warpgroup(lambda first: first.state(Pipeline).fence(ins.site))


@instruction("wgmma.commit_group")
def decode_commit_group(ins: Instruction) -> Decoded:
    return ins.per_warpgroup(lambda first: first.state(Pipeline).commit())


@instruction("wgmma.wait_group")
def decode_wait_group(ins: Instruction) -> Decoded:
    pending = ins.constant(0)
    if pending < 0:
        raise ins.unsupported("the number of groups is negative")
    return ins.per_warpgroup(lambda first: first.state(Pipeline).wait(pending))
