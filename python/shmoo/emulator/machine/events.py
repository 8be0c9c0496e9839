"""What the machine tells its listeners. The units add events of their own."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import msgspec

from shmoo.emulator._core import Epoch, Trouble
from shmoo.emulator.machine.addresses import Place, Space
from shmoo.emulator.machine.memory import Extent
from shmoo.emulator.machine.sites import Act, Site


class Event(msgspec.Struct, eq=False):
    """An event states a fact. Whether that is a finding is for the checks to say."""


class LaunchEnded(Event):
    pass


# Accesses


class Completion(Enum):
    """How a thread learns that asynchronous work is done."""

    UNSAID = auto()
    COPY_GROUP = auto()
    BULK_GROUP = auto()
    MBARRIER = auto()
    MAP_FETCH = auto()  # a copy's read of its tensor map
    WGMMA_GROUP = auto()
    TCGEN05_COMMIT = auto()


class TileLayout(NamedTuple):
    """How a TMA load lays out its box."""

    swizzle: tuple[int, int]  # the bytes within which pieces change places, and those of one piece
    row_bytes: int
    element: str = ""  # its type, as PTX names it, if that has whole bytes


class Work(msgspec.Struct, gc=False):
    """An asynchronous operation, as events name it."""

    name: str
    act: Act
    warps: int = 1  # that issue it together, from the act's on
    completion: Completion = Completion.UNSAID
    layout: TileLayout | None = None
    issued: Epoch | None = None  # in its first warp; kept only for work that its issuer must wait for


class Party(NamedTuple):
    """One access to memory."""

    act: Act
    work: Work | None  # None for a thread's own
    write: bool
    scope: int
    site_number: int
    epoch: Epoch


class Conflict(Event):
    """The first time that accesses of two instructions fall short of being ordered in this way."""

    trouble: Trouble
    place: Place
    earlier: Party
    later: Party


class OutlivedAccess(Event):
    """Nothing orders an access to a CTA's shared memory before that CTA's exit."""

    place: Place
    party: Party


class Use(Enum):
    READ = auto()
    WRITE = auto()
    ACCESS = auto()
    COPY_FROM = auto()
    COPY_TO = auto()


class Misaligned(Event):
    act: Act
    space: Space
    address: int
    alignment: int
    place: Place | None


class Stray(Event):
    """An access outside valid memory."""

    act: Act
    use: Use
    space: Space
    address: int
    size: int
    nearby: Extent | None = None  # in global memory: the allocation that it most likely belongs to
    stack_bytes: int = 0


class Overrun(Event):
    """An access to shared memory outside the array that its address came from."""

    act: Act
    use: Use
    offset: int
    size: int
    array: range


# Garbage: values that come from memory that nothing wrote


@dataclass
class Garbage:
    load: Act


@dataclass
class UnwrittenMemory(Garbage):
    place: Place


class GarbageUsed(Event):
    """It decides a branch, forms an address, or leaves the registers for good."""

    use: Act
    garbage: Garbage
    is_padding: bool = False  # a part of a struct or vector, on its way to global memory unchanged


class UnwrittenSource(Event):
    work: Work
    place: Place


# Meetings and barriers


class OutsideMask(Event):
    act: Act
    members: int


class Diverged(Event):
    """Only some lanes are at an instruction that the whole warp must run together."""

    act: Act
    others: list[Act]


class LanesMissing(Event):
    """An instruction needs all 32 lanes, and the act's are all that the warp has."""

    act: Act


class InvalidBarrier(Event):
    """There is no barrier of this number, or its count is no whole number of warps."""

    act: Act
    number: int
    threads: int


class BarrierCountsDiffer(Event):
    act: Act
    number: int
    threads: int  # 0 for all
    opened_at: Site
    opened_for: int


class BarrierFormsDiffer(Event):
    """Some warps of a round reduce, and some do not."""

    act: Act
    number: int
    opened_at: Site


class BarrierOvertaken(Event):
    """A warp joins a round of a barrier, and could have done so before the round before had ended."""

    act: Act
    number: int
    own: Act | None  # its arrival in that round
    other: Act | None  # an arrival in that round that it has not heard of


class BarrierBypassed(Event):
    """A warp has exited after a store that lies beyond a barrier at which the others wait."""

    barrier: Act
    waiting_warps: int  # a mask
    store: Act


# What stops a kernel


class Trapped(Event):
    act: Act


class AssertionFailed(Event):
    act: Act
    condition: str


class BadJump(Event):
    act: Act
    entry: int
    entries: int


class BadCall(Event):
    act: Act
    address: int


class StackOverflowed(Event):
    act: Act
    depth: int
    size: int


class InvalidFree(Event):
    act: Act
    address: int
