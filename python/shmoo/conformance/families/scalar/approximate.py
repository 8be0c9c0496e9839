"""The approximate instructions, each with how far the emulator's answer may lie from the GPU's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.conformance.case import Case, Outputs
from shmoo.conformance.families.scalar import values
from shmoo.conformance.families.scalar.form import build_case, draw_sources, forms
from shmoo.conformance.rng import Rng


@dataclass(frozen=True)
class Bound:
    """A result passes within `ulps` units in the last place, or within `absolute`."""

    pattern: str
    ulps: int
    absolute: float = 0.0


BOUNDS = (
    Bound("rcp.approx{|.ftz}.f32", 1),
    Bound("div.{approx|full}{|.ftz}.f32", 2),
    Bound("sqrt.approx{|.ftz}.f32", 1),
    Bound("rsqrt.approx{|.ftz}.f32", 2),
    Bound("ex2.approx{|.ftz}.f32", 2),
    Bound("lg2.approx{|.ftz}.f32", 4, 2.0**-22),
    Bound("{sin|cos}.approx{|.ftz}.f32", 0, 2.0**-20.5 + 2.0**-25),  # theirs, and our rounding
    Bound("tanh.approx.f32", 1 << 13),
    Bound("tanh.approx.{f16|bf16}{|x2}", 1),
    Bound("ex2.approx.{f16|ftz.bf16}{|x2}", 1),
    Bound("rsqrt.approx.f64", 1),
    Bound("{rcp|rsqrt}.approx.ftz.f64", 1 << 32),
)
_TWO_PI_BITS = 0x40C90FDB


def _decode(data: bytes, kind: str) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """The values' ranks on the number line, in which neighbours differ by one, and the values."""
    size = values.width(kind) // 8
    bits = np.frombuffer(data, f"i{size}").astype(np.int64)
    ranks = np.where(bits < 0, -(bits & (1 << 8 * size - 1) - 1), bits)
    if kind == "bf16":
        return ranks, (bits << 16).astype(np.int32).view(np.float32)
    return ranks, np.frombuffer(data, f"f{size}")


def _compare(bound: Bound, kind: str, got: Outputs, want: Outputs) -> str | None:
    (our_ranks, ours), (their_ranks, theirs) = _decode(got["d"], kind), _decode(want["d"], kind)
    with np.errstate(all="ignore"):
        close = (np.abs(our_ranks - their_ranks) <= bound.ulps) | (np.abs(ours - theirs) <= bound.absolute)
    agree = np.where(np.isnan(ours) | np.isnan(theirs), np.isnan(ours) & np.isnan(theirs), close)
    if agree.all():
        return None
    first = int(agree.argmin())
    return f"element {first} is {ours[first]}, but the GPU gave {theirs[first]}: outside the bound"


def _within_two_pi(bits: values.Bits) -> values.Bits:
    """Sine and cosine lose accuracy as the angle grows; this is the range of their tightest bound."""
    magnitude = bits & np.uint64(0x7FFFFFFF)
    too_large = (magnitude > _TWO_PI_BITS) & (magnitude < 0x7F800000)
    return np.where(too_large, bits & np.uint64(0x80FFFFFF) | np.uint64(0x3F000000), bits)


def cases(seed: int, threads: int, target: str) -> Iterator[Case]:
    for bound in BOUNDS:
        sources = ("T", "T") if bound.pattern.startswith("div") else ("T",)
        for form in forms(bound.pattern, "T", *sources):
            drawn = draw_sources(form, Rng(seed, form.name), threads)
            if form.name.startswith(("sin", "cos")):
                drawn["a"] = _within_two_pi(drawn["a"])
            compare = partial(_compare, bound, form.results["d"].removesuffix("x2"))
            yield build_case(form, drawn, target, compare)
