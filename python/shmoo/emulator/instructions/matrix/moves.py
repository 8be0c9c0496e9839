"""`ldmatrix`, `stmatrix` and `movmatrix`: 8x8 matrices of 16-bit elements, one register each."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.matrix.common import whole_warp
from shmoo.emulator.lanes import WARP_SIZE, Array
from shmoo.emulator.memory import Space
from shmoo.emulator.warp import Warp

_ROWS = 8
_WORDS_PER_ROW = 4


def _transposed(words: Array) -> Array:
    """Transposes each run of 32 words as a matrix."""
    matrices = np.ascontiguousarray(words).view(np.uint16).reshape(-1, _ROWS, _ROWS)
    return np.ascontiguousarray(matrices.transpose(0, 2, 1)).view(np.uint32).reshape(words.shape)


def _decode_transfer(ins: Instruction) -> tuple[int, bool, Space]:
    """The number of rows, whether they are transposed, and the space of their addresses."""
    ins.require("m8n8")
    ins.require("b16")
    count = int(ins.require("x1", "x2", "x4")[1])
    return (
        _ROWS * count,
        ins.flag("trans"),
        Space.SHARED if ins.take("shared", "shared::cta") else Space.GENERIC,
    )


@instruction("ldmatrix")
def decode_ldmatrix(ins: Instruction) -> Run:
    rows, transpose, space = _decode_transfer(ins)
    write, address = ins.block_writer(0, "b32"), ins.address(1)
    addressing_lanes = (1 << rows) - 1

    def run(warp: Warp, mask: int) -> None:
        warp.synchronise(mask)
        columns = warp.load(ins, space, address(warp), mask & addressing_lanes, size=4, count=_WORDS_PER_ROW)
        warp.synchronise(mask)
        registers = np.stack(columns, axis=1)[:rows].reshape(-1, WARP_SIZE)
        write(warp, mask, _transposed(registers) if transpose else registers)

    return whole_warp(ins, run)


@instruction("stmatrix")
def decode_stmatrix(ins: Instruction) -> Run:
    rows, transpose, space = _decode_transfer(ins)
    address, read = ins.address(0), ins.block_reader(1, "b32")
    addressing_lanes = (1 << rows) - 1

    def run(warp: Warp, mask: int) -> None:
        registers = _transposed(read(warp)) if transpose else read(warp)
        columns = np.zeros((_WORDS_PER_ROW, WARP_SIZE), np.uint32)
        columns[:, :rows] = registers.reshape(rows, _WORDS_PER_ROW).T
        warp.synchronise(mask)
        warp.store(ins, space, address(warp), mask & addressing_lanes, list(columns))
        warp.synchronise(mask)

    return whole_warp(ins, run)


@instruction("movmatrix")
def decode_movmatrix(ins: Instruction) -> Run:
    for modifier in ("m8n8", "trans", "b16"):
        ins.require(modifier)
    write, read = ins.writer(0, "b32"), ins.reader(1, "b32")
    return whole_warp(ins, lambda warp, mask: write(warp, mask, _transposed(read(warp))))
