"""Counting, finding, extracting and inserting bits."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.scalar.elementwise import WORDS, Function, bind, derived, elementwise
from shmoo.emulator.instructions.scalar.logic import shift_limiter
from shmoo.emulator.lanes import WARP_SIZE, Array
from shmoo.emulator.ptx_types import PtxType

_NOT_FOUND = -1


def _bits(values: Array) -> Array:
    """One row a lane, least significant bit first."""
    return np.unpackbits(np.ascontiguousarray(values).view(np.uint8), bitorder="little").reshape(
        WARP_SIZE, -1
    )


def _bit_length(values: Array) -> Array:
    """Of values that are not negative. A double holds 32 bits exactly, so its exponent is the answer."""
    if values.itemsize == 4:
        lengths: Array = np.frexp(values.astype(np.float64))[1]
        return lengths
    high, low = _bit_length((values >> 32).astype(np.uint32)), _bit_length(values.astype(np.uint32))
    return np.where(high, high + 32, low)


def _low_ones(counts: Array, dtype: np.dtype[Any]) -> Array:
    ones: Array = ~(np.full(WARP_SIZE, -1).astype(dtype) << counts.astype(dtype))
    return ones


def _extractor(starts: Array, lengths: Array, kind: PtxType) -> Function:
    """Shifts a field to the top and back, which extends it as its type says."""
    down, spare = starts.astype(kind.dtype), (kind.bits - np.minimum(lengths, kind.bits)).astype(kind.dtype)
    return lambda values: values >> down << spare >> spare


@instruction("popc")
def decode_population(ins: Instruction) -> Run:
    return elementwise(ins, lambda a: _bits(a).sum(axis=1), "u32", ins.take_type("b32", "b64"))


@instruction("clz")
def decode_leading_zeros(ins: Instruction) -> Run:
    kind = ins.take_type("b32", "b64")
    return elementwise(ins, lambda a: kind.bits - _bit_length(a), "u32", kind)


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
        found = _bit_length(np.where(a < 0, ~a, a)) - 1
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
    extractor = derived(ins, lambda start, length: _extractor(start & 255, length & 255, kind), 2, 3)
    return bind(operator.call, ins.writer(0, kind), [extractor, ins.reader(1, kind)])


@instruction("szext")
def decode_extend(ins: Instruction) -> Run:
    kind, limit = ins.take_type(*WORDS), shift_limiter(ins)
    extractor = derived(ins, lambda length: _extractor(np.zeros_like(length), limit(length), kind), 2)
    return bind(operator.call, ins.writer(0, kind), [extractor, ins.reader(1, kind)])


@instruction("bfi")
def decode_insert(ins: Instruction) -> Run:
    kind = ins.take_type("b32", "b64")

    def inserter(starts: Array, lengths: Array) -> Function:
        up = (starts & 255).astype(kind.dtype)
        mask = _low_ones(lengths & 255, kind.dtype) << up
        return lambda field, base: base ^ (base ^ field << up) & mask

    readers = [derived(ins, inserter, 3, 4), ins.reader(1, kind), ins.reader(2, kind)]
    return bind(operator.call, ins.writer(0, kind), readers)


@instruction("bmsk")
def decode_mask(ins: Instruction) -> Run:
    kind, limit = ins.take_type("b32"), shift_limiter(ins)
    return elementwise(
        ins, lambda start, length: _low_ones(limit(length), kind.dtype) << limit(start), kind, kind, kind
    )
