"""atom and red, and the asynchronous stores and reductions to a peer's shared memory."""

from __future__ import annotations

import numpy as np

from shmoo.emulator._shadow import Number, Operation, Update
from shmoo.emulator.async_ops import AsyncOp, Proxy
from shmoo.emulator.dataflow import is_result_used
from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import (
    bind_site,
    skip_cache_hints,
    take_ordering,
    take_space,
    take_vector,
)
from shmoo.emulator.lanes import lane_list
from shmoo.emulator.marks import Origin
from shmoo.emulator.mbarrier import mbarrier_at
from shmoo.emulator.memory import Region, window_of
from shmoo.emulator.polling import poll_memory
from shmoo.emulator.ptx_types import PtxType
from shmoo.emulator.warp import Warp

_BITS = ("b32", "b64", "u32", "u64", "s32", "s64")
_HALVES = ("f16", "f16x2", "bf16", "bf16x2")
_TYPES_BY_OPERATION = {
    "add": (*_BITS, *_HALVES, "f32", "f64"),
    "min": (*_BITS, *_HALVES),
    "max": (*_BITS, *_HALVES),
    "inc": ("u32",),
    "dec": ("u32",),
    "and": _BITS,
    "or": _BITS,
    "xor": _BITS,
    "exch": (*_BITS, "b128"),
    "cas": (*_BITS, "b16", "b128"),
}


def _take_update(ins: Instruction) -> tuple[str, PtxType, Update]:
    name = ins.require(*_TYPES_BY_OPERATION)
    kind = ins.take_type(*_TYPES_BY_OPERATION[name])
    ins.flag("noftz")
    if kind.name in _HALVES:
        number = Number.BFLOAT if kind.name.startswith("b") else Number.HALF
    else:
        number = {"s": Number.SIGNED, "f": Number.FLOAT}.get(kind.kind, Number.UNSIGNED)
    return name, kind, Update(getattr(Operation, name.upper()), number)


@instruction("atom", "red")
def decode_atomic(ins: Instruction) -> Run:
    skip_cache_hints(ins)
    at = int(ins.name == "atom")  # the position of the address
    ordering, space, count = take_ordering(ins, "relaxed"), take_space(ins, at), take_vector(ins)
    name, kind, update = _take_update(ins)
    site, base = bind_site(ins, at, space, kind.size, count, ordering)
    compare = ins.reader(at + 1, kind) if name == "cas" else None
    readers = ins.readers(at + (2 if compare else 1), kind)
    writers = ins.writers(0, kind) if at else []
    site.observes = bool(writers) and is_result_used(ins)

    def run(warp: Warp, mask: int) -> None:
        addresses, operands = base(warp), [read(warp) for read in readers]
        expected, result_type = compare(warp) if compare else None, kind.dtype if writers else None
        old, troubled = warp.threads.atomic(site, update, addresses, mask, operands, expected, result_type)
        garbage = warp.grid.hazards.investigate(warp, ins, [site]) if troubled else []
        if garbage and name != "exch":
            Origin.of_load(warp, ins, garbage[0]).report(warp, ins, mask)
        for write, values in zip(writers, old, strict=True):
            write(warp, mask, values)
        if writers:
            poll_memory(warp, ins, site, addresses, mask, old[0])

    return run


@instruction("st.async", "red.async")
def decode_async_store(ins: Instruction) -> Run:
    ins.require("mbarrier::complete_tx::bytes")
    ins.take("weak", "relaxed")
    ins.flag("cluster")
    space, _ = take_space(ins, 0), take_vector(ins)
    _, kind, update = _take_update(ins) if ins.name == "red.async" else ("", ins.take_type(), None)
    address, readers, barrier_address = ins.address(0), ins.readers(1, kind), ins.address(2)
    size = kind.size * len(readers)

    def land(region: Region, offset: int, value: bytes) -> None:
        if update:
            region.update(offset, update, value)
        else:
            region.data[offset : offset + size] = np.frombuffer(value, np.uint8)

    def issue(warp: Warp, lane: int) -> None:
        region, offset = warp.resolve(ins, space, int(address(warp)[lane]), size, align=size)
        barrier = mbarrier_at(ins, warp, 1 << lane, window_of(space, int(barrier_address(warp)[lane]))[1])
        value = b"".join(read(warp)[lane].tobytes() for read in readers)
        op = AsyncOp(ins, warp, 1 << lane, ins.name, Proxy.GENERIC)
        op.writes(region, offset, size, atomic=update is not None)
        op.on_complete(lambda: land(region, offset, value))
        op.complete_tx(barrier, size)

    def run(warp: Warp, mask: int) -> None:
        for lane in lane_list(mask):
            issue(warp, lane)

    return run
