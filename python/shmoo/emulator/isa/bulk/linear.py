"""cp.async.bulk and cp.reduce.async.bulk: copies of one contiguous range."""

from __future__ import annotations

from shmoo.emulator.isa.bulk.operands import DeliveryOperands, by_distinct_store, take_direction
from shmoo.emulator.isa.instruction import Instruction, Run, by_each_thread, instruction
from shmoo.emulator.isa.values import LaneReader
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.tma import linear, reductions


def _take_reduction(ins: Instruction) -> reductions.Reduction:
    operator, element = ins.require(*reductions.OPERATORS), ins.take_type().name
    ins.flag("noftz")
    if reduction := reductions.reduction(operator, element):
        return reduction
    raise ins.unsupported(f"there is no .{operator} of .{element}")


@instruction("cp.async.bulk", "cp.reduce.async.bulk")
def decode_bulk_copy(ins: Instruction) -> Run:
    target_space, source_space = take_direction(ins)
    target, source, size = operands = ins.address(0), ins.address(1), ins.reader(2, "u32")
    reduction = _take_reduction(ins) if "reduce" in ins.name else None

    def copy(warp: Warp, lane: int) -> linear.Copy:
        return linear.Copy(target.at(warp, lane), source.at(warp, lane), size.at(warp, lane), reduction)

    def store(warp: Warp, lane: int, repeaters: int) -> None:
        linear.store(warp, warp.act(ins.site, 1 << lane), copy(warp, lane), repeaters)

    if target_space == "global" and not reduction and ins.flag("cp_mask"):
        byte_mask = ins.reader(len(ins.operands) - 1, "u16")

        def store_some(warp: Warp, lane: int, repeaters: int) -> None:
            act = warp.act(ins.site, 1 << lane)
            linear.masked_store(warp, act, copy(warp, lane), byte_mask.at(warp, lane), repeaters)

        return by_distinct_store(store_some, [*operands, byte_mask], reduces=False)
    if target_space == "global":
        return by_distinct_store(store, operands, reduces=reduction is not None)
    to = DeliveryOperands(ins, 3, target_space, mask_operand=4)
    read_delivery = LaneReader(to.readers)
    space = Space.GLOBAL if source_space == "global" else Space.SHARED

    def load(warp: Warp, lane: int) -> None:
        delivery = to.delivery(*read_delivery(warp, lane))
        linear.load(warp, warp.act(ins.site, 1 << lane), copy(warp, lane), space, delivery)

    return by_each_thread(load)


@instruction("cp.async.bulk.prefetch")
def decode_bulk_prefetch(ins: Instruction) -> Run:
    ins.require("L2")
    ins.require("global")
    ins.flag("L2::cache_hint")
    source, size = ins.address(0), ins.reader(1, "u32")

    def issue(warp: Warp, lane: int) -> None:
        linear.prefetch(warp, warp.act(ins.site, 1 << lane), source.at(warp, lane), size.at(warp, lane))

    return by_each_thread(issue)
