"""ld, st, and the instructions that clear a range."""

from __future__ import annotations

from shmoo.emulator.isa.instruction import ROW, Decoded, Instruction, Op, Taint, by_each_thread, instruction
from shmoo.emulator.isa.modifiers import (
    PARAM_SPACES,
    SHARED_SPACES,
    bind_site,
    named_variable,
    skip_cache_hints,
    take_ordering,
    take_space,
    take_vector,
)
from shmoo.emulator.isa.scalar.operands import extension
from shmoo.emulator.machine.accesses import resolve, touch
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.memory import POISON
from shmoo.emulator.machine.warp import Warp
from shmoo.ptx.ir import Operand, Register
from shmoo.ptx.types import PtxType


def elements(ins: Instruction, operand: int, count: int) -> tuple[Operand, ...]:
    if len(ins.items(operand)) != count:
        raise ins.unsupported(f"expected {count} values in operand {operand + 1}")
    return ins.items(operand)


def _op_name(ins: Instruction, name: str, kind: PtxType, space: Space, address: int) -> str:
    is_commonest = kind.size >= 4 and space is Space.SHARED and not ins.has_wide_address(address)
    return f"{name}.shared" if is_commonest else name


def _parameter_offset(ins: Instruction, size: int) -> int | None:
    """Where among the kernel's parameters a load is, if it names a good place there."""
    kernel, variable = ins.code.kernel, named_variable(ins, 1)
    if variable is None or variable not in kernel.parameter_offsets:
        return None
    offset = kernel.parameter_offsets[variable] + ins.memory_operand(1).offset
    return offset if 0 <= offset <= kernel.parameter_size - size and not offset % size else None


@instruction("ld", "ldu")
def decode_load(ins: Instruction) -> Decoded:
    bypasses_cache = "cg" in ins.modifiers or "cv" in ins.modifiers
    is_parameter = any(name in ins.modifiers for name in PARAM_SPACES)
    skip_cache_hints(ins)
    ordering, space, count, kind = take_ordering(ins), take_space(ins, 1), take_vector(ins), ins.take_type()
    offset = _parameter_offset(ins, kind.size * count) if space == Space.GLOBAL else None
    items = elements(ins, 0, count)
    results = [ins.result(item, kind) for item in items]
    signs = [
        op
        for item, result in zip(items, results, strict=True)
        if kind.kind == "s"
        for op in extension(ins, item, kind, result)
    ]
    if offset is not None:
        return _load_parameters(kind, results, offset) + signs
    site, address = bind_site(ins, 1, space, kind.size, count, ordering), ins.memory_operand(1)
    if is_parameter and space == Space.GLOBAL and isinstance(address.base, Register):
        site.at(ins.parameter_address(address.base), True, ins.address_base(1)[2])
    if ordering.scope:
        site.observes = site.polls = True
    elif bypasses_cache:
        site.polls = ins.function.may_decide(ins.statement)
    site.results = results
    return [Op(_op_name(ins, "load", kind, space, 1), options=site), *signs]


def _load_parameters(kind: PtxType, results: list[int], offset: int) -> list[Op]:
    name = f"load_parameter.b{8 * min(kind.size, 8)}"
    return [
        Op(name, [result + ROW * (start // 4)], options=offset + place * kind.size + start)
        for place, result in enumerate(results)
        for start in range(0, kind.size, 8)
    ]


@instruction("st")
def decode_store(ins: Instruction) -> Decoded:
    skip_cache_hints(ins)
    ordering, space, count, kind = take_ordering(ins), take_space(ins, 0), take_vector(ins), ins.take_type()
    site = bind_site(ins, 0, space, kind.size, count, ordering)
    site.values = [ins.source(item, kind) for item in elements(ins, 1, count)]
    ins.taint = Taint.STORE
    return Op(_op_name(ins, "store", kind, space, 0), options=site)


@instruction("discard")
def decode_discard(ins: Instruction) -> Decoded:
    ins.flag("global")
    ins.require("L2")
    address, size = ins.address(0), ins.constant(1)
    if size != 128:
        raise ins.unsupported(f"a size of {size} bytes")

    def run(warp: Warp, mask: int) -> None:
        for start, lanes in address.groups(warp, mask):
            region, offset = resolve(warp, warp.act(ins.site, lanes), Space.GLOBAL, start, size, align=size)
            touch(warp, lanes, region, offset, size, write=True)
            region.data[offset : offset + size] = POISON
            region.storage.set_written(offset, size, False)

    return run


@instruction("st.bulk")
def decode_bulk_zeroing(ins: Instruction) -> Decoded:
    ins.flag("weak")
    space = Space.SHARED if ins.take(*SHARED_SPACES) else Space.GENERIC
    register = ins.register(1)
    address, size = ins.address(0), ins.reader(1, "u32" if register and register.type.size == 4 else "u64")

    def issue(warp: Warp, lane: int) -> None:
        act, length = warp.act(ins.site, 1 << lane), size.at(warp, lane)
        region, offset = resolve(warp, act, space, address.at(warp, lane), length, align=8)
        touch(warp, act.lanes, region, offset, length, write=True)
        region.data[offset : offset + length] = 0

    return by_each_thread(issue)
