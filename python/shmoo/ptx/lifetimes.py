"""Which registers can share their storage, and which need no value to start with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shmoo.ptx.def_use import DefUse
from shmoo.ptx.ir import Register


class Lifetime(NamedTuple):
    register: Register
    first: int  # the statement that writes it
    last: int


def short_lifetimes(def_use: DefUse, block_of: Sequence[int]) -> list[Lifetime]:
    """Those within one basic block, in order of their start."""
    lifetimes = []
    for register in def_use.registers:
        definitions, uses = def_use.definitions(register), def_use.uses(register)
        if len(definitions) != 1 or definitions[0].guard:
            continue
        first = definitions[0].index
        last = uses[-1].index if uses else first
        if (not uses or first < uses[0].index) and block_of[first] == block_of[last]:
            lifetimes.append(Lifetime(register, first, last))
    return sorted(lifetimes, key=lambda lifetime: lifetime.first)


def written_first(def_use: DefUse, block_of: Sequence[int]) -> list[Register]:
    """Some that are always written before they are read: in the first block, or in that of all their uses."""
    found = []
    for register in def_use.registers:
        definitions, uses = def_use.definitions(register), def_use.uses(register)
        if not definitions or definitions[0].guard or (uses and uses[0].index <= definitions[0].index):
            continue
        block = block_of[definitions[0].index]
        # A shuffle reads other lanes, which may not have come this way.
        is_local = not uses or (
            block_of[uses[-1].index] == block and all(use.mnemonic != "shfl" for use in uses)
        )
        if block == 0 or is_local:
            found.append(register)
    return found
