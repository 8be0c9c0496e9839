"""The state of one launch."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from shmoo.chips import RESERVED_SHARED, WARP_SIZE, Chip, Dim3
from shmoo.emulator._core import Detector, Grid
from shmoo.emulator.machine.addresses import Space
from shmoo.emulator.machine.code import Library
from shmoo.emulator.machine.events import Event, Garbage, Work
from shmoo.emulator.machine.memory import GlobalMemory, Region
from shmoo.emulator.machine.module import Kernel
from shmoo.emulator.machine.shapes import LaunchConfig, unflatten

_WORKSPACE_SIZE = 8  # cooperative groups' grid barrier
_TRUE = 0xFFFFFFFF  # as a predicate holds it


@dataclass
class Machine:
    """What lasts from one launch to the next."""

    chip: Chip
    detector: Detector
    memory: GlobalMemory
    library: Library
    launches: int = 0
    seed: int | None = None  # of the schedule; None for the usual one
    now: int = 1_000_000  # nanoseconds
    heap: set[int] = field(default_factory=set)  # what device-side malloc has returned
    # The detector names these by number, for as long as it remembers their accesses.
    works: dict[int, list[Work]] = field(default_factory=dict)  # by agent and lane
    garbage: list[Garbage] = field(default_factory=list)

    def retire(self) -> None:
        """No launch is unfinished, so their threads can be forgotten."""
        self.detector.retire()
        self.works.clear()
        self.garbage.clear()


class LaunchValue(IntEnum):
    """Indices of what special registers read. Each of the first four is followed by its y and z."""

    BLOCK = 0
    GRID = 3
    CLUSTERS = 6
    CLUSTER = 9
    CLUSTER_SIZE = 12
    HAS_CLUSTERS = 13
    NUMBER = 14
    DYNAMIC_SHARED = 15
    ALL_SHARED = 16
    PARAMETERS = 17
    WORKSPACE_HIGH = 18
    WORKSPACE = 19
    SMS = 20
    WARPS_PER_SM = 21


class Launch:
    grid: Grid

    def __init__(
        self,
        machine: Machine,
        kernel: Kernel,
        config: LaunchConfig,
        parameters: bytes,
        emit: Callable[[Event], None],
    ) -> None:
        machine.launches += 1
        self.machine = machine
        self.memory = machine.memory
        self.kernel = kernel
        self.config = config
        self.emit = emit
        self.random = None if machine.seed is None else random.Random(machine.seed << 32 | machine.launches)
        self.cluster_shape: Dim3 = config.cluster or kernel.required_cluster or (1, 1, 1)
        self.cluster_size = math.prod(self.cluster_shape)
        x, y, z = (size // part for size, part in zip(config.grid, self.cluster_shape, strict=True))
        self.clusters = x, y, z
        self.threads = math.prod(config.block)
        self.shared_size = kernel.shared.end + config.dynamic_shared
        self.output: list[str] = []
        self.error_output: list[str] = []
        self._newest_agent = 0
        self._newest_works: list[Work] = []
        self._regions: list[Region] = []
        self.parameters = self._map(parameters, "the kernel's parameters", Space.READ_ONLY)

    def _map(self, content: bytes, label: str, space: Space) -> Region:
        self._regions.append(self.memory.map_for_launch(content, label, space))
        return self._regions[-1]

    def start(self, listener: object) -> None:
        machine, kernel = self.machine, self.kernel
        self.grid = Grid(
            listener,
            machine.library.call_outs,
            machine.detector,
            machine.library.code(kernel, kernel).native,
            self.clusters,
            self.cluster_shape,
            self.config.block,
            self.shared_size,
            RESERVED_SHARED,
            kernel.uses_reserved_shared,
            machine.chip.limits.sm_count,
            self.parameters.storage,
            self._values(),
        )
        self.grid.now = machine.now

    def _values(self) -> list[int]:
        """In the order of LaunchValue."""
        config, limits, workspace = self.config, self.machine.chip.limits, 0
        if config.cooperative:
            workspace = self._map(bytes(_WORKSPACE_SIZE), "the grid barrier", Space.GLOBAL).base
        return [
            *(*config.block, *config.grid, *self.clusters, *self.cluster_shape, self.cluster_size),
            *(_TRUE if config.cluster or self.kernel.required_cluster else 0, self.machine.launches),
            *(config.dynamic_shared, self.shared_size, self.parameters.base),
            *(
                workspace >> 32,
                workspace & 0xFFFFFFFF,
                limits.sm_count,
                limits.max_threads_per_sm // WARP_SIZE,
            ),
        ]

    def close(self) -> None:
        for region in self._regions:
            self.memory.unmap(region)

    def notice_change(self) -> None:
        """Something has happened that a waiting or polling thread could notice."""
        self.grid.notice_change()

    def cta_index(self, number: int) -> Dim3:
        cluster, rank = divmod(number, self.cluster_size)
        outer, inner = unflatten(cluster, self.clusters), unflatten(rank, self.cluster_shape)
        x, y, z = (outer[axis] * self.cluster_shape[axis] + inner[axis] for axis in range(3))
        return x, y, z

    def lanes_of_warp(self, warp: int) -> int:
        """Those that it starts with."""
        return (1 << min(WARP_SIZE, self.threads - warp * WARP_SIZE)) - 1

    def cancel_next_cluster(self) -> Dim3 | None:
        """Keep a cluster from ever starting; return the index of its first CTA."""
        number = self.grid.take_cluster()
        return None if number is None else self.cta_index(number * self.cluster_size)

    def enrol(self, work: Work) -> tuple[int, int]:
        """Give work its place in the clocks: one lane of an agent that 32 of them share."""
        lane = len(self._newest_works) % WARP_SIZE
        if not lane:
            cta = work.act.cta
            self._newest_agent = self.machine.detector.new_agent(cta, cta // self.cluster_size)
            self._newest_works = self.machine.works[self._newest_agent] = []
        self._newest_works.append(work)
        return self._newest_agent, lane
