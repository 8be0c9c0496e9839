"""atom and red, and the asynchronous stores and reductions to a peer's shared memory."""

from __future__ import annotations

import numpy as np

from shmoo.emulator._core import Number, Operation, Update
from shmoo.emulator.isa.instruction import Decoded, Instruction, Op, by_each_thread, instruction
from shmoo.emulator.isa.load_store import elements
from shmoo.emulator.isa.modifiers import bind_site, skip_cache_hints, take_ordering, take_space, take_vector
from shmoo.emulator.machine.accesses import resolve
from shmoo.emulator.machine.addresses import window_of
from shmoo.emulator.machine.async_ops import AsyncOp, Proxy, one_run
from shmoo.emulator.machine.events import Completion, Work
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.mbarrier import mbarrier_at
from shmoo.ptx.types import PtxType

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
    return name, kind, Update(Operation[name.upper()], number)


@instruction("atom", "red")
def decode_atomic(ins: Instruction) -> Decoded:
    skip_cache_hints(ins)
    at = int(ins.name == "atom")  # the position of the address
    ordering, space, count = take_ordering(ins, "relaxed"), take_space(ins, at), take_vector(ins)
    name, kind, update = _take_update(ins)
    site = bind_site(ins, at, space, kind.size, count, ordering)
    site.update = update
    if name == "cas":
        if count > 1:
            raise ins.unsupported("there is no compare-and-swap of a vector")
        site.compare = ins.source(at + 1, kind)
    site.values = [ins.source(item, kind) for item in elements(ins, at + 1 + (name == "cas"), count)]
    if at:
        site.results = [ins.result(item, kind) for item in elements(ins, 0, count)]
        site.observes = ins.function.def_use.is_result_used(
            ins.statement
        )  # nvcc writes atom where red would do
    return Op("update", options=site)


@instruction("st.async", "red.async")
def decode_async_store(ins: Instruction) -> Decoded:
    ins.require("mbarrier::complete_tx::bytes")
    ins.take("weak", "relaxed")
    ins.flag("cluster")
    space, count = take_space(ins, 0), take_vector(ins)
    _, kind, update = _take_update(ins) if ins.name == "red.async" else ("", ins.take_type(), None)
    address, barrier_address = ins.address(0), ins.address(2)
    readers, size = [ins.reader(item, kind) for item in elements(ins, 1, count)], kind.size * count

    def land(region: Region, offset: int, value: bytes) -> None:
        if update:
            region.storage.update(offset, update, kind.size, value)
        else:
            region.data[offset : offset + size] = np.frombuffer(value, np.uint8)

    def issue(warp: Warp, lane: int) -> None:
        act = warp.act(ins.site, 1 << lane)
        region, offset = resolve(warp, act, space, address.at(warp, lane), size, align=size)
        barrier = mbarrier_at(warp, act, window_of(space, barrier_address.at(warp, lane))[1])
        value = b"".join(read(warp)[lane].tobytes() for read in readers)
        op = AsyncOp(Work(ins.name, act, completion=Completion.MBARRIER), warp, Proxy.GENERIC)
        op.writes(region, offset, one_run(size), atomic=update is not None)
        op.on_complete(lambda: land(region, offset, value))
        barrier.count_on(op, size)

    return by_each_thread(issue)
