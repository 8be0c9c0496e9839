"""Extended-precision arithmetic, chained through each thread's carry flag."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import source_readers
from shmoo.emulator.instructions.scalar.integer_math import product_half
from shmoo.emulator.lanes import WARP_SIZE, Array, lanes_of
from shmoo.emulator.ptx_types import raw_dtype

if TYPE_CHECKING:
    from shmoo.emulator.warp import Warp


class CarryFlags:
    """As in the hardware, a subtraction adds the complement, so a borrow is a flag that is clear."""

    def __init__(self, warp: Warp) -> None:
        self.values: Array = np.zeros(WARP_SIZE, np.bool_)


@instruction("addc", "subc", "madc")
def decode_carry(ins: Instruction) -> Run:
    """Also decodes `add.cc`, `sub.cc` and `mad.cc`, which start a chain."""
    kind = ins.take_type("u32", "s32", "u64", "s64")
    unsigned = raw_dtype(kind.size)
    takes_carry, gives_carry, subtracts = ins.name.endswith("c"), ins.flag("cc"), ins.name.startswith("sub")
    product = product_half(kind, ins.require("lo", "hi")) if ins.name.startswith("mad") else None
    readers, write = source_readers(ins, *[kind] * (3 if product else 2)), ins.writer(0, kind)

    def run(warp: Warp, mask: int) -> None:
        flags = warp.state(CarryFlags)
        *factors, addend = (read(warp) for read in readers)
        left = (product(*factors) if product else factors[0]).view(unsigned)
        partial = left + (~addend if subtracts else addend).view(unsigned)
        total = partial + (flags.values if takes_carry else unsigned.type(subtracts))
        if gives_carry:
            flags.values = np.where(lanes_of(mask), (partial < left) | (total < partial), flags.values)
        write(warp, mask, total)

    return run
