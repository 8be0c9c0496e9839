"""The tensor forms of the bulk copies: load, store, reduce and prefetch."""

from __future__ import annotations

from shmoo.emulator.isa.bulk.operands import DeliveryOperands, by_distinct_store, take_direction
from shmoo.emulator.isa.instruction import Instruction, Run, by_each_thread, instruction
from shmoo.emulator.isa.values import LaneReader
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Warp
from shmoo.emulator.units.tma import reductions, tiled
from shmoo.emulator.units.tma.rows import GATHERED_ROWS
from shmoo.emulator.units.tma.tensor_map import Mode

_READING_MODES = {"tile": Mode.TILE, "tile::gather4": Mode.FOUR_ROWS, "im2col": Mode.IM2COL}
_WRITING_MODES = {"tile": Mode.TILE, "tile::scatter4": Mode.FOUR_ROWS, "im2col_no_offs": Mode.IM2COL}


class _TileOperand:
    """`[map, {coordinates}]`. A copy that reads in im2col mode has offsets too, as the operand `offsets`."""

    def __init__(self, ins: Instruction, operand: int, offsets: int | None = None) -> None:
        self.rank = int(ins.require("1d", "2d", "3d", "4d", "5d")[0])
        modes = _WRITING_MODES if offsets is None else _READING_MODES
        self.mode = modes[ins.take(*modes, default="tile")]
        if mode := ins.take_matching(r"tile::\w+|im2col[\w:]*"):
            raise ins.unsupported(f"the modifier .{mode[0]} is not modelled here")
        self.map = ins.address(operand)
        extras = ins.memory_operand(operand).extras
        self.coordinates = [read for extra in extras for read in ins.readers(extra, "s32")]
        count = 1 + GATHERED_ROWS if self.mode is Mode.FOUR_ROWS else self.rank
        if len(self.coordinates) != count:
            raise ins.unsupported(f"expected {count} coordinates, found {len(self.coordinates)}")
        self.is_im2col = self.mode is Mode.IM2COL
        if self.is_im2col and offsets is not None:
            self.coordinates += ins.readers(offsets, "u16")
            if len(self.coordinates) != 2 * count - 2:
                raise ins.unsupported(f"expected {count - 2} im2col offsets")
        self._read = LaneReader([self.map, *self.coordinates])

    def find(self, warp: Warp, act: Act, lane: int) -> tiled.Tile:
        map_address, *coordinates = self._read(warp, lane)
        return tiled.find_tile(warp, act, map_address, self.rank, self.mode, coordinates)


def _decode_load(ins: Instruction, space: str) -> Run:
    address, tile = ins.address(0), _TileOperand(ins, 1, offsets=3)
    to = DeliveryOperands(ins, 2, space, mask_operand=4 if tile.is_im2col else 3)
    read = LaneReader([address, *to.readers, tile.map, *tile.coordinates])

    def issue(warp: Warp, lane: int) -> None:
        act = warp.act(ins.site, 1 << lane)
        target, barrier, cta_mask, map_address, *coordinates = read(warp, lane)
        found = tiled.find_tile(warp, act, map_address, tile.rank, tile.mode, coordinates)
        tiled.load(warp, act, found, target, to.delivery(barrier, cta_mask))

    return by_each_thread(issue)


def _decode_store(ins: Instruction) -> Run:
    operator = ins.require(*reductions.OPERATORS) if "reduce" in ins.name else None
    tile, address = _TileOperand(ins, 0), ins.address(1)

    def issue(warp: Warp, lane: int, repeaters: int) -> None:
        act = warp.act(ins.site, 1 << lane)
        tiled.store(warp, act, tile.find(warp, act, lane), address.at(warp, lane), operator, repeaters)

    return by_distinct_store(issue, [address, tile.map, *tile.coordinates], reduces=operator is not None)


@instruction("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor")
def decode_tensor_copy(ins: Instruction) -> Run:
    target_space, source_space = take_direction(ins)
    if target_space == "global":
        return _decode_store(ins)
    if source_space != "global" or "reduce" in ins.name:
        raise ins.unsupported("there is no such copy of a tensor to shared memory")
    return _decode_load(ins, target_space)


@instruction("cp.async.bulk.prefetch.tensor")
def decode_tensor_prefetch(ins: Instruction) -> Run:
    ins.require("L2")
    ins.require("global")
    ins.flag("L2::cache_hint")
    tile = _TileOperand(ins, 0, offsets=1)

    def issue(warp: Warp, lane: int) -> None:
        tile.find(warp, warp.act(ins.site, 1 << lane), lane)

    return by_each_thread(issue)
