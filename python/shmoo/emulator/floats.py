"""The floating-point formats, and correctly rounded operations on their bit patterns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from shmoo.emulator._float_ops import Clamp, Format, Operation, Operator, Rounding
from shmoo.emulator.ptx_types import TYPES

ROUNDINGS = ("rn", "rz", "rm", "rp")

FORMATS: Mapping[str, Format] = MappingProxyType(
    {
        "f64": Format(11, 52, size=8, largest=0x7FEFFFFFFFFFFFFF),
        "f32": Format(8, 23, size=4, largest=0x7F7FFFFF),
        "tf32": Format(
            8, 10, size=4, largest=0x3FBFF
        ),  # in the low bits; a register holds it in the high ones
        "f16": Format(5, 10, size=2, largest=0x7BFF),
        "bf16": Format(8, 7, size=2, largest=0x7F7F),
        "e5m2": Format(5, 2, size=1, largest=0x7B),
        "e4m3": Format(4, 3, size=1, largest=0x7E),
        "e3m2": Format(3, 2, size=1, largest=0x1F),
        "e2m3": Format(2, 3, size=1, largest=0x1F),
        "e2m1": Format(2, 1, size=1, largest=0x7),
    }
)


def element(name: str) -> str:
    """The format of each half of a packed type; any other type is its own element."""
    return name.removesuffix("x2")


def operation(
    operator: str,
    result: str,
    sources: Sequence[str],
    *,
    rounding: str = "rn",
    clamp: str = "none",
    flush_sources: bool = False,
    flush_result: bool = False,
    finite: bool = False,
    keep_payload: bool = False,
    nan_wins: bool = False,
) -> Operation:
    """A function of registers of the PTX types `sources`, applied to each element of packed ones."""
    return Operation(
        Operator.__members__[operator],
        [FORMATS[element(source)] for source in sources],
        FORMATS[element(result)],
        TYPES[result].dtype,
        Rounding.__members__[rounding],
        Clamp.__members__[clamp],
        flush_sources,
        flush_result,
        finite,
        keep_payload,
        nan_wins,
    )


def widening(source: str, flush: bool = False) -> Operation:
    """The exact values as doubles: 32 of them, or 64 for a packed type, low halves at even places."""
    return operation("convert", "f64", [source], flush_sources=flush, keep_payload=True)
