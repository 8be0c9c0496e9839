"""ld, st, and the instructions that clear a range."""

from __future__ import annotations

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import (
    SHARED_SPACES,
    bind_site,
    named_variable,
    skip_cache_hints,
    take_ordering,
    take_space,
    take_vector,
)
from shmoo.emulator.lanes import FULL, Array, group_lanes, lane_list
from shmoo.emulator.marks import store_garbage, taint_load
from shmoo.emulator.memory import POISON, Space
from shmoo.emulator.polling import poll_memory
from shmoo.emulator.warp import Warp


@instruction("ld", "ldu")
def decode_load(ins: Instruction) -> Run:
    skip_cache_hints(ins)
    ordering, space, count, kind = take_ordering(ins), take_space(ins, 1), take_vector(ins), ins.take_type()
    site, base = bind_site(ins, 1, space, kind.size, count, ordering)
    site.observes = bool(ordering.scope)
    writers, dtype = ins.writers(0, kind), kind.dtype
    if len(writers) != count:
        raise ins.unsupported(f"expected {count} destinations")
    write = writers[0] if count == 1 else None
    may_poll = bool(ordering.scope) or any(hint in ins.opcode for hint in (".cg", ".cv"))

    variable = named_variable(ins, 1)
    is_parameter = variable is not None and variable.space == "param" and space == Space.GLOBAL

    def write_all(warp: Warp, mask: int, values: list[Array]) -> None:
        for write_element, element in zip(writers, values, strict=True):
            write_element(warp, mask, element)

    def load(warp: Warp, mask: int) -> None:
        addresses = base(warp)
        values, troubled = warp.threads.load(site, addresses, mask, dtype)
        if troubled:
            taint_load(warp, ins, site, mask, warp.grid.hazards.investigate(warp, ins, [site]))
        if may_poll:
            poll_memory(warp, ins, site, addresses, mask, values[0])
        if is_parameter and mask == FULL:
            warp.grid.parameter_loads[ins] = values
        if write is None:
            write_all(warp, mask, values)
        else:
            write(warp, mask, values[0])

    def load_parameter(warp: Warp, mask: int) -> None:
        """Every warp of a launch reads the same."""
        values = warp.grid.parameter_loads.get(ins)
        if values is None:
            load(warp, mask)
        elif write is None:
            write_all(warp, mask, values)
        else:
            write(warp, mask, values[0])

    return load_parameter if is_parameter else load


@instruction("st")
def decode_store(ins: Instruction) -> Run:
    skip_cache_hints(ins)
    ordering, space, count, kind = take_ordering(ins), take_space(ins, 0), take_vector(ins), ins.take_type()
    site, base = bind_site(ins, 0, space, kind.size, count, ordering)
    readers, sources = [ins.bits_reader(item, kind) for item in ins.items(1)], ins.registers(1)
    if len(readers) != count:
        raise ins.unsupported(f"expected {count} values")
    first = readers[0]

    def run(warp: Warp, mask: int) -> None:
        addresses = base(warp)
        values = [first(warp)] if count == 1 else [read(warp) for read in readers]
        if warp.threads.store(site, addresses, mask, values):
            warp.grid.hazards.investigate(warp, ins, [site])
        warp.last_store = ins
        marks = warp.frame.marks
        if marks and not marks.keys().isdisjoint(sources):
            store_garbage(warp, ins, site, addresses, mask)

    return run


@instruction("discard")
def decode_discard(ins: Instruction) -> Run:
    ins.flag("global")
    ins.require("L2")
    address, size = ins.address(0), ins.constant(1)

    def run(warp: Warp, mask: int) -> None:
        for start, lanes in group_lanes(address(warp), mask):
            region, offset = warp.resolve(ins, Space.GLOBAL, start, size, align=size)
            warp.touch(ins, lanes, region, offset, size, write=True)
            region.data[offset : offset + size], region.initialised[offset : offset + size] = POISON, 0

    return run


@instruction("st.bulk")
def decode_bulk_zeroing(ins: Instruction) -> Run:
    ins.flag("weak")
    space = Space.SHARED if ins.take(*SHARED_SPACES) else Space.GENERIC
    register = ins.register(1)
    address, size = ins.address(0), ins.reader(1, register.type if register else "u64")

    def run(warp: Warp, mask: int) -> None:
        for lane in lane_list(mask):
            length = int(size(warp)[lane])
            region, offset = warp.resolve(ins, space, int(address(warp)[lane]), length, align=8)
            warp.touch(ins, 1 << lane, region, offset, length, write=True)
            region.data[offset : offset + length] = 0

    return run
