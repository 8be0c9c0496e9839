"""An open ttnn device: what it says of itself, and what its errors mean."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import ttnn

from shmoo.errors import ShmooError
from shmoo.probe import Rejected
from shmoo.probe._case import Crash
from shmoo.tenstorrent.boards import CHIPS
from shmoo.tenstorrent.plan import Geometry

_TRACE_REGION_BYTES = 64 << 20
_NO_ROOM = re.compile(r"beyond max L1 size|clash with L1 buffers|Out of Memory")
_ASSERTION = re.compile(r"TT_(FATAL|THROW) @")


class NoRoom(Rejected):
    """ttnn refused a configuration because L1 or DRAM cannot hold it."""


def open_device() -> ttnn.MeshDevice:
    try:
        return ttnn.open_device(device_id=0, trace_region_size=_TRACE_REGION_BYTES)
    except RuntimeError as error:
        raise ShmooError(f"ttnn cannot open the device: {explanation(error)}") from error


def close_device(device: ttnn.MeshDevice) -> None:
    ttnn.close_device(device)


def geometry_of(device: ttnn.MeshDevice) -> Geometry:
    architecture = device.arch().name.lower()
    if architecture not in CHIPS:
        raise ShmooError(f"the device is a {architecture}; shmoo knows {' and '.join(CHIPS)}")
    grid = device.compute_with_storage_grid_size()
    return Geometry(
        chip=CHIPS[architecture],
        banks=device.dram_grid_size().x,
        grid_columns=grid.x,
        grid_rows=grid.y,
        free_l1_bytes=ttnn.get_memory_view(device, ttnn.BufferType.L1).total_bytes_per_bank,
        dram_bank_bytes=ttnn.get_memory_view(device, ttnn.BufferType.DRAM).total_bytes_per_bank,
    )


def allocated_bytes(device: ttnn.MeshDevice) -> int:
    """What is allocated in one bank of L1 and one of DRAM. Allocation is in lockstep across banks."""
    views = (ttnn.get_memory_view(device, kind) for kind in (ttnn.BufferType.L1, ttnn.BufferType.DRAM))
    return sum(view.total_bytes_allocated_per_bank for view in views)


def explanation(error: Exception) -> str:
    """The useful part of a ttnn error: after `info:`, before the backtrace."""
    message = str(error).partition("\nbacktrace:")[0]
    assertion, _, info = message.partition("\ninfo:\n")
    return " ".join((info.strip() or assertion).split())


@contextmanager
def outcomes(*, dispatching: bool) -> Iterator[None]:
    """Turn ttnn's errors into a case's outcome.

    While nothing is dispatched, a failed assertion is a validator's refusal. Once the validators have
    passed and work is `dispatching`, only lack of room is; after anything else the device is suspect.
    """
    try:
        yield
    except RuntimeError as error:
        reason = explanation(error)
        if _NO_ROOM.search(reason):
            raise NoRoom(reason) from error
        if "build failed" in reason:
            raise ShmooError(f"SFPI cannot build ttnn's kernels: {reason}") from error
        if _ASSERTION.match(str(error)) and not dispatching:
            raise Rejected(reason) from error
        raise Crash(reason) from error
