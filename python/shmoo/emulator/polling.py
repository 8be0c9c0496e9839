"""Recognises loops that wait.

An instruction that may be watching for a change (a volatile load, a failed try_wait, a clock read) leaves
a Poll. A loop whose polls repeat gives way to other threads; if nothing at all has changed since its last
turn it is parked, and if its registers repeat too, it can never end by itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import compress, count
from typing import TYPE_CHECKING, NamedTuple

from shmoo.emulator.dataflow import is_waited_on
from shmoo.emulator.lanes import Array, first_lane, lanes_of
from shmoo.emulator.memory import Space, window_of
from shmoo.emulator.paths import Wait

if TYPE_CHECKING:
    from shmoo.emulator._shadow import Site
    from shmoo.emulator.instruction import Instruction
    from shmoo.emulator.warp import Warp


class Poll(NamedTuple):
    ins: Instruction
    mask: int
    seen: Hashable = None
    subject: Callable[[], Wait] | None = None  # describes what is polled; None for the clock
    in_global_memory: bool = False


@dataclass(eq=False)
class Spin:
    """A loop's last iteration."""

    polls: list[Poll]
    signature: list[Hashable]
    changes: int
    registers: list[Array] = field(default_factory=list)
    counters: set[int] = field(default_factory=set)  # the registers that an iteration changes
    local_changes: int = 0
    repeats: int = 0  # iterations during which nothing changed anywhere
    stuck: bool = False

    @property
    def timed(self) -> bool:
        return any(poll.subject is None for poll in self.polls)

    @property
    def watched(self) -> list[Poll]:
        return [poll for poll in self.polls if poll.subject]

    def is_waiting(self) -> bool:
        """If not, the loop only computes with a volatile value."""
        return any(is_waited_on(poll.ins, self.counters) for poll in self.watched)


def poll_memory(warp: Warp, ins: Instruction, site: Site, addresses: Array, mask: int, values: Array) -> None:
    lane = first_lane(mask)
    address = (int(addresses[lane]) + site.offset) % (1 << 8 * addresses.itemsize)

    def subject() -> Wait:
        found = warp.place(site.space, address, lane)
        place = found[0].describe(found[1]) if found else f"{address:#x}"
        value = int.from_bytes(values[lane : lane + 1].tobytes(), "little")
        return Wait(
            f"a change to {place}, which holds {value:#x}",
            ready=bool,
            explain=lambda: ["no thread that can still run will change it"],
            fix="make sure that some thread writes the value, and is not itself waiting for this one",
        )

    seen = addresses.tobytes(), values.tobytes()
    warp.polls.append(
        Poll(ins, mask, seen, subject, in_global_memory=window_of(site.space, address)[0] == Space.GLOBAL)
    )


def loop_back(warp: Warp, ins: Instruction, mask: int, target: int) -> None:
    """Take a backward branch after one or more polls."""
    polls = [poll for poll in warp.polls if poll.mask & mask]
    warp.polls = [poll._replace(mask=poll.mask & ~mask) for poll in warp.polls if poll.mask & ~mask]
    path = warp.move(mask, warp.frame, target)
    if not polls:
        return
    detector = warp.grid.detector
    signature: list[Hashable] = [(poll.ins, poll.seen) for poll in polls]
    spin = warp.spins.get((ins, mask))
    if spin is None or spin.signature != signature:
        warp.spins[ins, mask] = Spin(polls, signature, detector.changes)
        return
    path.yielded = True
    warp.grid.hazards.flag_reads.update(poll.ins for poll in polls)
    warp.grid.polls_global_memory |= any(poll.in_global_memory for poll in polls)
    if spin.changes != detector.changes:
        spin.changes, spin.repeats, spin.registers = detector.changes, 0, []
        return
    spin.repeats += 1
    _compare_state(warp, spin, mask)
    path.waits_at = spin.watched[0].ins if spin.watched else ins
    path.wait = Wait(
        "the clock",
        ready=lambda: detector.changes != spin.changes,
        expire=None if spin.stuck else lambda: None,
        spin=spin,
    )


def _compare_state(warp: Warp, spin: Spin, mask: int) -> None:
    """Compare the registers across one iteration; ever more rarely, since a counter never repeats."""
    before, now, lanes = spin.registers, warp.registers, lanes_of(mask)
    spin.stuck = False
    if before:
        replaced = compress(count(), map(operator.is_not, before, now))
        spin.counters = {
            slot for slot in replaced if before[slot][lanes].tobytes() != now[slot][lanes].tobytes()
        }
        spin.stuck = not (spin.counters or spin.timed) and spin.local_changes == warp.threads.local_changes
    spin.registers = now.copy() if spin.repeats.bit_count() == 1 else []
    spin.local_changes = warp.threads.local_changes
