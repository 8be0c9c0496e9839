"""Regions of memory, and the allocator of the global address space."""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.chips import WARP_SIZE
from shmoo.emulator._core import POISON, Detector, Storage
from shmoo.emulator.machine.addresses import Place, Space, align_up
from shmoo.emulator.machine.errors import InvalidAddress, OutOfMemory

__all__ = ["POISON", "Extent", "GlobalMemory", "Region"]

# Unused addresses of a Linux process, so that the host can map pinned memory at the same place.
_FIRST_ADDRESS = 0x2000_0000_0000
# Allocations are kept this far apart, so that an overrun lands in none of them.
_GAP = 2 << 20


class Region:
    """Bytes. Its storage knows which were ever written, and who accessed them last."""

    def __init__(self, storage: Storage, space: Space, base: int = 0, label: str = "", cta: int = 0) -> None:
        self.storage = storage
        self.data: NDArray[np.uint8] = storage.data()
        self.size = self.data.size
        self.first_valid = storage.first_valid  # shared memory starts with a part that the system reserves
        self.space = space
        self.base = base
        self.label = label
        self._cta = cta

    @classmethod
    def of(cls, size: int, space: Space, base: int, label: str, buffer: Any) -> Region:
        """On the bytes of a buffer, which count as written, or else on fresh ones."""
        data = np.full(size, POISON, np.uint8) if buffer is None else np.frombuffer(buffer, np.uint8, size)
        storage = Storage(data, base, space)
        if buffer is not None:
            storage.set_written(0, size, True)
        return cls(storage, space, base, label)

    def place(self, offset: int) -> Place:
        if self.space == Space.LOCAL:
            return Place(self.space, 0, offset % (self.size // WARP_SIZE))
        return Place(self.space, self._cta if self.space == Space.SHARED else self.base, offset)


@dataclass(slots=True)
class Extent:
    """Where an allocation is, or was."""

    base: int
    size: int
    label: str
    location: object  # where it was made, as its maker says
    freed: bool = False

    def distance(self, address: int) -> int:
        return max(self.base - address, address - (self.base + self.size), 0)


class GlobalMemory:
    """The global address space. Addresses are never reused, so a stale pointer is always recognised."""

    def __init__(self, limit: int, detector: Detector) -> None:
        self.limit = limit
        self.used = 0
        self._detector = detector
        self._regions: dict[int, Region] = {}
        self._last_found: Region | None = None
        self._allocated: dict[int, Region] = {}  # those that the program must free
        self._extents: list[Extent] = []  # sorted by base
        self._next = _FIRST_ADDRESS

    def allocate(
        self,
        size: int,
        *,
        label: str = "an allocation",
        location: object = None,
        align: int = 256,
        buffer: Any = None,
        address: int | None = None,
    ) -> int:
        """Allocate memory for the program, optionally backed by its own buffer at its own address."""
        region = self.reserve(
            size, label=label, location=location, align=align, buffer=buffer, address=address
        )
        self._allocated[region.base] = region
        return region.base

    def reserve(
        self,
        size: int,
        *,
        label: str,
        space: Space = Space.GLOBAL,
        location: object = None,
        align: int = 256,
        buffer: Any = None,
        address: int | None = None,
    ) -> Region:
        """Map a region that the program does not free, such as a module's variable."""
        if size > self.limit - self.used:
            raise OutOfMemory(
                f"{size} bytes were asked for; {self.limit - self.used} of {self.limit} are free"
            )
        base = self.next_address(size, align) if address is None else address
        return self._map(Region.of(size, space, base, label, buffer), location)

    def adopt(self, address: int, buffer: Any) -> None:
        """Move a region's bytes into an outside buffer, before any kernel has used them."""
        old = self._regions[address]
        new = Region.of(old.size, old.space, address, old.label, buffer)
        new.data[:] = old.data
        self._last_found = None
        self._detector.unmap(old.storage)
        self._detector.map(new.storage)
        self._regions[address] = new

    def map_for_launch(self, content: bytes, label: str, space: Space) -> Region:
        """Map a few bytes that a launch needs, even if the program has used up the limit."""
        size = len(content)
        base = self.next_address(size)
        return self._map(Region.of(size, space, base, label, bytearray(content)), None)

    def _map(self, region: Region, location: object) -> Region:
        self.used += region.size
        self._regions[region.base] = region
        self._detector.map(region.storage)
        extent = Extent(region.base, region.size, region.label, location)
        bisect.insort(self._extents, extent, key=lambda extent: extent.base)
        return region

    def next_address(self, size: int, align: int = 256) -> int:
        """Take a range of addresses without mapping it."""
        base = align_up(self._next, max(align, _GAP))
        self._next = base + size + _GAP
        return base

    def free(self, address: int) -> None:
        region = self._allocated.pop(address, None)
        if region is None:
            raise InvalidAddress(f"{address:#x} is not the start of a live allocation")
        self.unmap(region)

    def unmap(self, region: Region) -> None:
        self._last_found = None
        self._detector.unmap(region.storage)
        del self._regions[region.base]
        self.used -= region.size
        self.extent_at(region.base).freed = True

    def rename(self, address: int, label: str) -> None:
        self._regions[address].label = self.extent_at(address).label = label

    def find(self, address: int) -> Region | None:
        if (region := self._last_found) and 0 <= address - region.base < region.size:
            return region
        base = self._detector.base_of(address) if 0 <= address < 1 << 64 else None
        self._last_found = None if base is None else self._regions[base]
        return self._last_found

    def nearest(self, address: int) -> Extent | None:
        """The allocation, live or freed, that a stray address most likely came from."""
        index = self._extent_index(address)
        neighbours = self._extents[max(0, index - 1) : index + 1]
        return min(neighbours, key=lambda extent: extent.distance(address), default=None)

    def extent_at(self, base: int) -> Extent:
        return self._extents[self._extent_index(base) - 1]

    def _extent_index(self, address: int) -> int:
        return bisect.bisect_right(self._extents, address, key=lambda extent: extent.base)

    def regions(self) -> list[Region]:
        return list(self._regions.values())

    def allocations(self) -> list[Region]:
        return list(self._allocated.values())

    def _span(self, address: int, size: int) -> tuple[Region, slice]:
        region = self.find(address)
        if region is None:
            raise InvalidAddress(f"{address:#x} is in no live allocation")
        offset = address - region.base
        if offset + size > region.size:
            raise InvalidAddress(
                f"{size} bytes from byte {offset} overrun the {region.size} of {region.label}"
            )
        return region, slice(offset, offset + size)

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        """The bytes themselves, for the host to read."""
        region, span = self._span(address, size)
        return region.data[span]

    def view_for_writing(self, address: int, size: int) -> NDArray[np.uint8]:
        """The bytes themselves, for the host to overwrite. They count as written from now on."""
        region, span = self._span(address, size)
        region.storage.set_written(span.start, size, True)
        return region.data[span]

    def read(self, address: int, size: int) -> bytes:
        return self.view(address, size).tobytes() if size else b""

    def write(self, address: int, data: Any) -> None:
        values = np.frombuffer(data, np.uint8)
        if values.size:
            self.view_for_writing(address, values.size)[:] = values

    def fill(self, address: int, byte: int, size: int) -> None:
        if size:
            self.view_for_writing(address, size)[:] = byte & 0xFF

    def copy(self, destination: int, source: int, size: int) -> None:
        if size:
            (target, to), (origin, span) = self._span(destination, size), self._span(source, size)
            target.storage.copy_from(to.start, origin.storage, span.start, size)
