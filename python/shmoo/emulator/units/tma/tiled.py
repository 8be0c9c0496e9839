"""Copies of one box of a tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
import numpy as np

from shmoo.emulator.machine.accesses import misaligned, resolve
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.async_ops import AsyncOp
from shmoo.emulator.machine.errors import ErrorCode
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Cta, Warp
from shmoo.emulator.units.tma.box import CHUNK, Box, Chunks, Integers, pack_six_bits
from shmoo.emulator.units.tma.events import (
    BoxOffPattern,
    FilterOutOfBounds,
    NegativeCoordinate,
    NoSuchReduction,
    NoSuchStore,
    OffsetTooLarge,
    PaddedStore,
    RowsOverrun,
    UnalignedCoordinate,
)
from shmoo.emulator.units.tma.fetch import fetch_box
from shmoo.emulator.units.tma.reductions import tensor_reduction
from shmoo.emulator.units.tma.rows import Pixels
from shmoo.emulator.units.tma.runs import Runs, holder, ragged_runs
from shmoo.emulator.units.tma.tensor_map import DataType, Mode
from shmoo.emulator.units.tma.transfer import Delivery, Route, Transfer

BOX_ALIGNMENT = 128


class Tile(msgspec.Struct, gc=False):
    box: Box
    coordinates: Sequence[int]  # innermost first
    map_reads: Sequence[AsyncOp]


def find_tile(
    warp: Warp, act: Act, map_address: int, rank: int, mode: Mode, coordinates: Sequence[int]
) -> Tile:
    box, map_reads = fetch_box(warp, act, map_address, rank, mode)
    if coordinates[0] % box.inner_multiple:
        event = UnalignedCoordinate(act, coordinates, box.step_bits, box.inner_multiple)
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, event)
    if isinstance(box, Pixels):
        _check_filter(warp, act, box, coordinates[:rank], coordinates[rank:])
    return Tile(box, coordinates, map_reads)


def _check_filter(warp: Warp, act: Act, box: Pixels, base: Sequence[int], offsets: Sequence[int]) -> None:
    for axis, bounds in enumerate(box.bounds, 1):
        if base[axis] not in bounds:
            raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, FilterOutOfBounds(act, base, axis, bounds))
    if max(offsets, default=0) >= box.offset_limit:
        warp.emit(OffsetTooLarge(act, offsets, box.offset_limit))


class _Routes(dict[tuple[Box, int, Delivery], Route]):
    """Of loads, by their address in shared memory. A pipeline comes back to the same few."""

    def __init__(self, cta: Cta) -> None:
        super().__init__()


def _check_alignment(warp: Warp, act: Act, box: Box, address: int) -> None:
    if address % BOX_ALIGNMENT:
        raise misaligned(warp, act, Space.SHARED, address, BOX_ALIGNMENT)
    if address % box.alignment:
        warp.emit(BoxOffPattern(act, box.map.swizzle, address, box.alignment))


def _in_shared(warp: Warp, act: Act, box: Box, address: int) -> Runs:
    if box.count * CHUNK > warp.cta.shared.size:  # fault before a wild box makes a huge array
        resolve(warp, act, Space.SHARED, address, box.count * CHUNK)
    spread, span = box.placement(address)
    return Runs(*resolve(warp, act, Space.SHARED, address + span.start, len(span)), spread)


def _all_in_tensor(warp: Warp, act: Act, tile: Tile, start: int, write: bool) -> list[Runs]:
    box = tile.box
    if region := holder(warp, start, box.reach, write):
        return [Runs(region, start - region.base, box.in_tensor)]
    return _in_tensor(warp, act, tile, np.full(box.count, box.chunk_bytes), write)


def _in_tensor(warp: Warp, act: Act, tile: Tile, inside: Integers, write: bool) -> list[Runs]:
    return ragged_runs(warp, act, tile.box.addresses(tile.coordinates), inside, write, tile.box.chunk_bytes)


def load(warp: Warp, act: Act, tile: Tile, address: int, delivery: Delivery) -> None:
    box, coordinates = tile.box, tile.coordinates
    delivery.check_destination(warp, act, address)
    _check_alignment(warp, act, box, address)
    routes = warp.cta.state(_Routes)
    if (route := routes.get((box, address, delivery))) is None:
        route = routes[box, address, delivery] = delivery.route(
            warp, act, _in_shared(warp, act, box, address)
        )
    convert: Callable[[Chunks], Chunks] | None
    if (start := box.start_if_interior(coordinates)) is not None:
        sources = _all_in_tensor(warp, act, tile, start, False)
        convert = partial(box.as_loaded, None) if box.rounds else None
    elif box.is_outside(coordinates):
        sources, convert = [], box.as_filled
    else:
        inside = box.inside(coordinates)
        sources, convert = _in_tensor(warp, act, tile, inside, False), partial(box.as_loaded, inside)
    transfer = Transfer(
        "TMA load", box.count, sources, convert, None, box.chunk_bytes, box.layout, tile.map_reads
    )
    transfer.deliver(warp, act, route)


def store(warp: Warp, act: Act, tile: Tile, address: int, operator: str | None, repeaters: int) -> None:
    box, coordinates = tile.box, tile.coordinates
    if min(coordinates) < 0:
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, NegativeCoordinate(act, coordinates))
    if box.map.is_im2col and (min(box.map.lower) < 0 or max(box.map.upper) > 0):
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, PaddedStore(act, box.map))
    reduction = tensor_reduction(operator, box.map.data_type) if operator else None
    if operator and not reduction:
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, NoSuchReduction(act, operator, box.map.data_type))
    if box.map.data_type is DataType.U4_ALIGN16B:
        raise warp.fault(ErrorCode.ILLEGAL_INSTRUCTION, NoSuchStore(act, box.map.data_type))
    _check_alignment(warp, act, box, address)
    source = _in_shared(warp, act, box, address)
    if (start := box.start_if_interior(coordinates)) is not None:
        targets = _all_in_tensor(warp, act, tile, start, write=True)
    else:
        inside = box.inside(coordinates)
        source = source.only(inside > 0)
        if rows := np.count_nonzero(inside % box.chunk_bytes):
            warp.emit(RowsOverrun(act, box.row_bytes, int(rows)))
        targets = _in_tensor(warp, act, tile, inside, write=True)
    convert = pack_six_bits if box.map.data_type is DataType.U6_ALIGN16B else None
    transfer = Transfer("TMA reduction" if operator else "TMA store", box.count, [source], convert, reduction)
    transfer.after = tile.map_reads
    transfer.start_in_group(warp, act, targets, repeaters)
