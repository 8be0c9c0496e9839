"""Logic, shifts and byte permutation."""

from __future__ import annotations

from shmoo.emulator.isa.instruction import Decoded, Instruction, Op, Taint, instruction
from shmoo.emulator.isa.scalar.operands import (
    BITS,
    INTEGERS,
    as_integer,
    compute,
    result_pair,
    rows,
    take_wraps,
)

# For each value of the selector's low two bits, the general selector that does the same.
_PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@instruction("and", "or", "xor")
def decode_bitwise(ins: Instruction) -> Decoded:
    kind = ins.take_type("pred", *BITS)
    if kind.kind == "pred" and ins.name != "xor":
        ins.taint = Taint.AND if ins.name == "and" else Taint.OR
    return compute(ins, f"{ins.name}.{rows(kind)}", kind, kind, kind)


@instruction("not", "cnot")
def decode_not(ins: Instruction) -> Decoded:
    kind = ins.take_type("pred", *BITS)
    is_bitwise = ins.name == "not" or kind.kind == "pred"
    return compute(ins, f"not.{rows(kind)}" if is_bitwise else f"cnot.{kind.name}", kind, kind)


@instruction("lop3")
def decode_lookup(ins: Instruction) -> Decoded:
    kind, combiner = ins.take_type("b32"), ins.take("and", "or")
    inputs, table = [ins.source(place, kind) for place in (1, 2, 3)], ins.constant(4) & 0xFF
    if combiner is None:
        return Op("lop3", [ins.result(0, kind)], inputs, table)
    other, (result, flag) = ins.source(5, "pred"), result_pair(ins, kind)
    value, is_set = ins.scratch(kind), ins.scratch("pred")
    return [
        Op("lop3", [value], inputs, table),
        Op("setp.ne.b32", [is_set], [value, ins.literal(0, kind)]),
        Op(f"{combiner}.b32", [flag], [is_set, other]),
        Op("mov.b32", [result], [value]),
    ]


@instruction("shl", "shr")
def decode_shift(ins: Instruction) -> Decoded:
    kind = ins.take_type(*BITS, *INTEGERS)
    name = f"shl.{rows(kind)}" if ins.name == "shl" else f"shr.{as_integer(kind)}"
    return compute(ins, name, kind, kind, "u32")


@instruction("shf")
def decode_funnel_shift(ins: Instruction) -> Decoded:
    wraps, direction, kind = take_wraps(ins), ins.require("l", "r"), ins.take_type("b32")
    return compute(ins, f"shf.{direction}", kind, kind, kind, "u32", options=wraps)


@instruction("prmt")
def decode_permute(ins: Instruction) -> Decoded:
    kind, mode = ins.take_type("b32"), ins.take(*_PERMUTE_MODES)
    ins.taint = Taint.ASSEMBLE
    if mode is None:
        return compute(ins, "prmt", kind, kind, kind, kind)
    selectors = sum(selector << 16 * place for place, selector in enumerate(_PERMUTE_MODES[mode]))
    return compute(ins, "prmt.mode", kind, kind, kind, kind, options=selectors)
