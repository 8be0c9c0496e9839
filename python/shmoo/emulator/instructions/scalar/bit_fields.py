"""Counting, finding, extracting and inserting bits."""

from __future__ import annotations

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import WORDS, elementwise
from shmoo.emulator.instructions.scalar.logic import shift_limiter
from shmoo.emulator.lanes import WARP_SIZE, Array
from shmoo.emulator.ptx_types import raw_dtype

_NOT_FOUND = -1


def _bits(values: Array) -> Array:
    """One row a lane, least significant bit first."""
    return np.unpackbits(np.ascontiguousarray(values).view(np.uint8), bitorder="little").reshape(
        WARP_SIZE, -1
    )


def _highest_bit(values: Array) -> Array:
    return np.where(values == 0, _NOT_FOUND, 8 * values.itemsize - 1 - _bits(values)[:, ::-1].argmax(axis=1))


def _low_ones(counts: Array, dtype: np.dtype[np.generic]) -> Array:
    return np.invert(np.invert(np.zeros(WARP_SIZE, dtype)) << counts.astype(dtype))


def _field(values: Array, starts: Array, lengths: Array) -> Array:
    """Shifts a field to the top and back, which extends it as its dtype says."""
    spare = 8 * values.itemsize - np.minimum(lengths, 8 * values.itemsize).astype(values.dtype)
    return np.where(lengths == 0, values ^ values, values >> starts.astype(values.dtype) << spare >> spare)


@instruction("popc")
def decode_population(ins: Instruction) -> Run:
    return elementwise(ins, lambda a: _bits(a).sum(axis=1), "u32", ins.take_type("b32", "b64"))


@instruction("clz")
def decode_leading_zeros(ins: Instruction) -> Run:
    kind = ins.take_type("b32", "b64")
    return elementwise(ins, lambda a: kind.bits - 1 - _highest_bit(a), "u32", kind)


@instruction("brev")
def decode_reverse(ins: Instruction) -> Run:
    kind = ins.take_type("b32", "b64")
    return elementwise(
        ins, lambda a: np.packbits(_bits(a)[:, ::-1], bitorder="little").view(a.dtype), kind, kind
    )


@instruction("bfind")
def decode_find(ins: Instruction) -> Run:
    kind, as_shift = ins.take_type(*WORDS, "u64", "s64"), ins.flag("shiftamt")

    def find(a: Array) -> Array:
        found = _highest_bit(np.where(a < 0, ~a, a))
        return np.where(found == _NOT_FOUND, found, kind.bits - 1 - found) if as_shift else found

    return elementwise(ins, find, "u32", kind)


@instruction("fns")
def decode_find_nth(ins: Instruction) -> Run:
    def find_one(mask: int, base: int, offset: int) -> int:
        stop = 32 if offset > 0 else -1 if offset < 0 else base - 1
        places = [place for place in range(base, stop, 1 if offset > 0 else -1) if mask >> place & 1]
        rank = max(abs(offset), 1)
        return places[rank - 1] if rank <= len(places) else _NOT_FOUND

    def find(masks: Array, bases: Array, offsets: Array) -> Array:
        return np.array(
            list(map(find_one, masks.tolist(), (bases & 31).tolist(), offsets.tolist())), np.int64
        )

    return elementwise(ins, find, ins.take_type("b32"), "b32", "u32", "s32")


@instruction("bfe")
def decode_extract(ins: Instruction) -> Run:
    kind = ins.take_type(*WORDS, "u64", "s64")
    return elementwise(
        ins, lambda a, start, length: _field(a, start & 255, length & 255), kind, kind, "u32", "u32"
    )


@instruction("szext")
def decode_extend(ins: Instruction) -> Run:
    kind, limit = ins.take_type(*WORDS), shift_limiter(ins)
    return elementwise(ins, lambda a, length: _field(a, length ^ length, limit(length)), kind, kind, "u32")


@instruction("bfi")
def decode_insert(ins: Instruction) -> Run:
    kind = ins.take_type("b32", "b64")

    def insert(field: Array, base: Array, start: Array, length: Array) -> Array:
        start = (start & 255).astype(kind.dtype)
        mask = _low_ones(length & 255, kind.dtype) << start
        return np.bitwise_or(base & ~mask, field << start & mask)

    return elementwise(ins, insert, kind, kind, kind, "u32", "u32")


@instruction("bmsk")
def decode_mask(ins: Instruction) -> Run:
    kind, limit = ins.take_type("b32"), shift_limiter(ins)
    return elementwise(
        ins, lambda start, length: _low_ones(limit(length), raw_dtype(4)) << limit(start), kind, kind, kind
    )
