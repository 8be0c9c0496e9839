"""How a copy gets its tensor map from device memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from shmoo.emulator.machine.accesses import resolve, touch
from shmoo.emulator.machine.addresses import Space, window_of
from shmoo.emulator.machine.async_ops import AsyncOp, Proxy, one_run
from shmoo.emulator.machine.errors import ErrorCode, Unsupported
from shmoo.emulator.machine.events import Completion, Work
from shmoo.emulator.machine.memory import Region
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Cta, Warp
from shmoo.emulator.units.tma.box import Box
from shmoo.emulator.units.tma.encoder import Refusal, validate
from shmoo.emulator.units.tma.events import (
    DimensionTooLong,
    InvalidMap,
    MapFetched,
    MapOutOfReach,
    ModesDiffer,
    RanksDiffer,
)
from shmoo.emulator.units.tma.groups import BulkGroups
from shmoo.emulator.units.tma.rows import FourRows, Pixels
from shmoo.emulator.units.tma.swizzle import Swizzle
from shmoo.emulator.units.tma.tensor_map import (
    MAP_ALIGNMENT,
    MAP_BYTES,
    Mode,
    NotATensorMap,
    TensorMap,
    unpack,
)

_BOXES: dict[Mode, Callable[[TensorMap], Box]] = {
    Mode.TILE: Box,
    Mode.FOUR_ROWS: FourRows,
    Mode.IM2COL: Pixels,
}


class _WrongMode(Exception):
    def __init__(self, tensor_map: TensorMap) -> None:
        self.map = tensor_map


@lru_cache(maxsize=256)
def _box_of(raw: bytes, mode: Mode) -> Box | None:
    """None if it is not modelled."""
    tensor_map = unpack(raw)
    validate(tensor_map)
    _check_mode(tensor_map, mode)
    if tensor_map.interleave and (tensor_map.data_type.is_packed or tensor_map.is_im2col):
        return None
    return None if tensor_map.swizzle is Swizzle.B128_ATOM_32B_FLIP_8B else _BOXES[mode](tensor_map)


def _check_mode(tensor_map: TensorMap, mode: Mode) -> None:
    if tensor_map.is_im2col != (mode is Mode.IM2COL) or (mode is Mode.FOUR_ROWS and tensor_map.box[1] != 1):
        raise _WrongMode(tensor_map)


class _FixedMaps(dict[tuple[int, int, Mode], Box]):
    """Those in memory that no kernel can write, by address, rank and mode."""

    def __init__(self, cta: Cta) -> None:
        super().__init__()


def _read_map(warp: Warp, act: Act, region: Region, offset: int) -> Sequence[AsyncOp]:
    """A copy's read ends with the copy, or with a wait for its thread's bulk groups, even if it is a load."""
    if "prefetch" in act.site.name:  # nothing can wait for it, and a wrong map does it no harm
        touch(warp, act.lanes, region, offset, MAP_BYTES)
        return ()
    fetch = AsyncOp(Work("TMA copy", act, 1, Completion.MAP_FETCH), warp, Proxy.GENERIC)
    fetch.core.read(region.storage, offset, one_run(MAP_BYTES))
    warp.state(BulkGroups).add(act.lanes, fetch)
    return (fetch,)


def fetch_box(warp: Warp, act: Act, address: int, rank: int, mode: Mode) -> tuple[Box, Sequence[AsyncOp]]:
    """Of the map at a generic address, if the copy engine would take it for a copy of this rank and mode.

    With it comes the read that the copy must follow, if the kernel could change the map.
    """
    fixed = warp.cta.state(_FixedMaps)
    if box := fixed.get((address, rank, mode)):
        return box, ()
    space, _ = window_of(Space.GENERIC, address)
    if space is not Space.GLOBAL:
        raise warp.fault(ErrorCode.ILLEGAL_ADDRESS, MapOutOfReach(act, space))
    region, offset = resolve(warp, act, space, address, MAP_BYTES, MAP_ALIGNMENT)
    reads: Sequence[AsyncOp] = ()
    if region.space is space:
        reads = _read_map(warp, act, region, offset)
        warp.emit(MapFetched(warp.cta, act, address))
    try:
        box = _box_of(region.data[offset : offset + MAP_BYTES].tobytes(), mode)
    except (NotATensorMap, Refusal) as reason:
        raise warp.fault(
            ErrorCode.ILLEGAL_INSTRUCTION, InvalidMap(act, region.place(offset), reason)
        ) from None
    except _WrongMode as wrong:
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, ModesDiffer(act, mode, wrong.map)) from None
    if box is None:
        gaps = "interleaved 4-bit types, interleaved im2col and the 8-byte flip of a swizzle"
        raise Unsupported(f"{gaps} are not modelled", act.site)
    if box.map.rank != rank:
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, RanksDiffer(act, rank, box.map.rank))
    if box.overlong_axes:
        axis = box.overlong_axes[0]
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, DimensionTooLong(act, axis, box.map.dims[axis]))
    if region.space is Space.READ_ONLY:
        fixed[address, rank, mode] = box
    return box, reads
