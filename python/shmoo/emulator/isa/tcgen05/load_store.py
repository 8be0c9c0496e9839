"""tcgen05.ld and tcgen05.st: a warp moves a fragment between its registers and its 32 lanes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from shmoo.chips import WARP_SIZE, Feature
from shmoo.emulator._core import ColumnLoad
from shmoo.emulator.isa.instruction import Decoded, Instruction, Op, Taint, instruction
from shmoo.emulator.isa.tcgen05.common import uniform
from shmoo.emulator.machine.lanes import FULL, Array, lanes_of, mask_of
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.tcgen05 import cells, layouts
from shmoo.emulator.units.tcgen05.events import LanesOutOfReach, Uniform, UnwrittenCells
from shmoo.emulator.units.tcgen05.layouts import COLUMNS, LANES, WARP_LANES, Indices
from shmoo.emulator.units.tcgen05.memory import POISON, Role, TensorMemory, split_address
from shmoo.emulator.units.tcgen05.operations import Action, Operation, Queues
from shmoo.emulator.units.tcgen05.reduction import Reduction

_LOW_HALF, _HALF_BITS = np.uint32(0xFFFF), np.uint32(16)


@dataclass(frozen=True)
class _Footprint:
    """What an access at lane 0, column 0 touches."""

    offsets: Indices  # [half, register, thread], into the flattened memory; one half unless packed
    cells: cells.Cells
    lanes: int
    columns: int


@cache
def _footprint(shape: str, repeats: int, packed: bool, second_half: int) -> _Footprint:
    fragment = layouts.fragment(shape, repeats, packed, second_half)
    columns = fragment.columns + np.arange(2 if packed else 1)[:, None, None]
    height, width = int(fragment.lanes.max()) + 1, int(columns.max()) + 1
    return _Footprint(fragment.lanes * COLUMNS + columns, cells.at(fragment.lanes, columns), height, width)


class _Transfer(NamedTuple):
    """One execution that lands inside tensor memory."""

    operation: Operation
    memory: TensorMemory
    origin: int  # its address, as an index into the flattened memory
    is_allocated: bool
    is_too_early: bool  # an MMA or a copy on its cells has yet to run


class _Form:
    """What a load and a store have in common."""

    def __init__(self, ins: Instruction, action: Action, address: int, registers: int) -> None:
        self._site, self._action = ins.site, action
        shape = ins.require(*layouts.REGISTERS_PER_REPEAT)
        repeats = int(ins.require(*(f"x{1 << power}" for power in range(8)))[1:])
        self.packed = ins.flag("pack::16b" if action is Action.LOAD else "unpack::16b")
        second_half = ins.constant(address + 1) if shape == "16x32bx2" else 0
        if not 0 <= second_half < COLUMNS:
            raise ins.unsupported("the second half is not a number of columns further on")
        self.is_by_column = shape == "32x32b" and not self.packed
        self._footprint = _footprint(shape, repeats, self.packed, second_half)
        self.offsets = self._footprint.offsets
        if len(ins.items(registers)) != self.offsets.shape[1]:
            raise ins.unsupported("the number of registers does not fit the shape")
        self.address = ins.address(address)

    def begin(self, warp: Warp, mask: int) -> _Transfer | None:
        """Declare the access. None if it leaves tensor memory."""
        footprint, memory, act = self._footprint, warp.cta.state(TensorMemory), warp.act(self._site, mask)
        lane, column = split_address(uniform(warp, act, self.address, Uniform.ADDRESS))
        lane = self._reachable_lane(warp, act, lane)
        operation = Operation.issue(self._action, warp, act)
        is_allocated = memory.reach(operation, Role.DATA, column, footprint.columns)
        if column + footprint.columns > COLUMNS:
            return None
        touched = cells.moved(footprint.cells, lane, column)
        if self._action is Action.LOAD:
            in_flight = memory.access(operation, reads=touched)
        else:
            in_flight = memory.access(operation, writes=touched)
        return _Transfer(operation, memory, lane * COLUMNS + column, is_allocated, bool(in_flight))

    def _reachable_lane(self, warp: Warp, act: Act, lane: int) -> int:
        """The first lane of the access. For one that is out of reach, the warp's own is used."""
        own, height = warp.index * WARP_LANES % LANES, self._footprint.lanes
        if own <= lane <= own + WARP_LANES - height:
            return lane
        warp.emit(LanesOutOfReach(act, range(lane, lane + height), range(own, own + WARP_LANES)))
        return own + lane % WARP_LANES // height * height


class _Load:
    def __init__(self, ins: Instruction, address: int, derived: Sequence[int] = ()) -> None:
        """The `derived` registers hold garbage wherever a loaded one does."""
        self.form = _Form(ins, Action.LOAD, address, registers=0)
        self._write, self._derived = ins.block_writer(0, "b32"), derived
        self.results = self._write.operands

    def run(self, warp: Warp, mask: int) -> None:
        self.carry_out(warp, mask)

    def carry_out(self, warp: Warp, mask: int) -> _Transfer | None:
        form, transfer = self.form, self.form.begin(warp, mask)
        if transfer is None:
            self._write(warp, mask, np.full((len(self.results), WARP_SIZE), POISON, np.uint32))
            return None
        memory, offsets = transfer.memory, form.offsets + transfer.origin
        # Half-made results are a NaN of its own for each cell, so that no two pass for equal.
        words = (POISON - offsets).astype(np.uint32) if transfer.is_too_early else memory.data.take(offsets)
        self._write(warp, mask, words[0] & _LOW_HALF | words[1] << _HALF_BITS if form.packed else words)
        written: Array = memory.written.take(offsets)
        if np.count_nonzero(written) < written.size and transfer.is_allocated and not memory.spoiled:
            self._taint(warp, mask, transfer, written)
        return transfer

    def _taint(self, warp: Warp, mask: int, transfer: _Transfer, written: Array) -> None:
        for register, operand in enumerate(self.results):
            if threads := mask_of(~(written[0, register] | written[-1, register])) & mask:
                act, own = transfer.operation.act, self.form.offsets[0, register]
                warp.taint(
                    [operand, *self._derived], threads, UnwrittenCells(act, threads, transfer.origin, own)
                )


@instruction("tcgen05.ld")
def decode_load(ins: Instruction) -> Decoded:
    ins.take_type("b32")
    load, kin = _Load(ins, address=1), ins.function.kin_of(ins.statement)
    if not load.form.is_by_column or len(kin) == 1:
        return ins.aligned(load.run)
    columns = ColumnLoad(ins.code.native, kin[0], load.results)
    ins.call_out = Op("load_columns", (), [load.form.address.operand], columns)

    def run(warp: Warp, mask: int) -> None:
        transfer = load.carry_out(warp, mask)
        if transfer and mask == FULL and ins.index != kin[-1]:
            _open_run(warp, transfer, kin[0])

    return ins.aligned(run)


def _open_run(warp: Warp, first: _Transfer, kin: int) -> None:
    """See native/core/load_run.hpp."""
    memory, (lane, column) = first.memory, divmod(first.origin, COLUMNS)

    def end(digits: str, loads: int) -> None:
        chosen = np.frombuffer(digits.encode(), np.uint8)[::-1] == ord("1")
        memory.access(replace(first.operation, loads=loads), reads=cells.in_columns(chosen, lane))

    if ready := memory.ready_columns(lane, column):
        warp.end_load_run = end
        warp.core.open_load_run(kin, memory.data, lane, ready.start, ready.stop)


@instruction("tcgen05.ld.red")
def decode_reducing_load(ins: Instruction) -> Decoded:
    is_maximum, element = ins.require("min", "max") == "max", ins.require("u32", "s32", "f32")
    options = (element == "f32" and ins.flag(name) for name in ("abs", "NaN"))
    reduction, write = Reduction(is_maximum, element, *options), ins.block_writer(1, "b32")
    load, loaded = _Load(ins, address=2, derived=write.operands), ins.block_reader(0, "b32")

    def run(warp: Warp, mask: int) -> None:
        if Feature.TCGEN05_ULTRA not in warp.launch.machine.chip.features:
            raise ins.unsupported("this GPU has no reducing load")
        load.run(warp, mask)
        write(warp, mask, reduction(loaded(warp))[None])

    return ins.aligned(run)


@instruction("tcgen05.st")
def decode_store(ins: Instruction) -> Decoded:
    ins.take_type("b32")
    source = len(ins.operands) - 1
    form = _Form(ins, Action.STORE, address=0, registers=source)
    read = ins.block_reader(source, "b32")
    ins.taint = Taint.STORE  # storing garbage here is not yet a use of it: its cells stay unwritten

    def run(warp: Warp, mask: int) -> None:
        transfer = form.begin(warp, mask)
        if transfer is None:
            return
        values, memory, offsets = read(warp), transfer.memory, form.offsets + transfer.origin
        words: Array = np.stack([values & _LOW_HALF, values >> _HALF_BITS]) if form.packed else values
        garbage = [warp.core.garbage(operand) for operand in read.operands]
        memory.written.put(offsets, [~lanes_of(lanes) for lanes in garbage] if any(garbage) else True)
        warp.state(Queues).add_store(transfer.operation, lambda: memory.data.put(offsets, words))

    return ins.aligned(run)
