"""mov, with packing and unpacking."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import take_vector
from shmoo.emulator.lanes import WARP_SIZE
from shmoo.emulator.ptx_types import TYPES, PtxType
from shmoo.emulator.warp import Warp


@instruction("mov")
def decode_mov(ins: Instruction) -> Run:
    kind = ins.take_type()
    ins.copies = True
    targets, sources = ins.items(0), ins.items(1)
    if take_vector(ins) > 1:
        return _copy_vector(ins, kind)
    if len(sources) > 1:
        return _pack(ins, kind, _part(ins, kind, len(sources)))
    if len(targets) > 1:
        return _unpack(ins, kind, _part(ins, kind, len(targets)))
    read, write = ins.bits_reader(sources[0], kind), ins.writer(targets[0], kind)
    return lambda warp, mask: write(warp, mask, read(warp))


def _copy_vector(ins: Instruction, kind: PtxType) -> Run:
    readers, writers = ins.readers(1, kind), ins.writers(0, kind)
    if len(readers) != len(writers):
        raise ins.unsupported("the vectors differ in length")

    def run(warp: Warp, mask: int) -> None:
        for write, values in zip(writers, [read(warp) for read in readers], strict=True):
            write(warp, mask, values)

    return run


def _part(ins: Instruction, kind: PtxType, count: int) -> PtxType:
    if count not in (2, 4) or kind.size < count:
        raise ins.unsupported(f"a .{kind.name} cannot have {count} parts")
    return TYPES[f"b{kind.bits // count}"]


def _pack(ins: Instruction, kind: PtxType, part: PtxType) -> Run:
    readers, write = ins.readers(1, part), ins.writer(0, kind)

    def run(warp: Warp, mask: int) -> None:
        parts = np.empty((WARP_SIZE, len(readers)), part.dtype)
        for index, read in enumerate(readers):
            parts[:, index] = read(warp)
        write(warp, mask, parts.view(kind.dtype).reshape(WARP_SIZE))

    return run


def _unpack(ins: Instruction, kind: PtxType, part: PtxType) -> Run:
    read, writers = ins.reader(1, kind), ins.writers(0, part)

    def run(warp: Warp, mask: int) -> None:
        parts = np.ascontiguousarray(read(warp)).view(part.dtype)
        for index, write in enumerate(writers):
            write(warp, mask, parts[index :: len(writers)].copy())

    return run
