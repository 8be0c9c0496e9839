"""Warp collectives: whole warps, warps split into groups, diverged lanes and lanes that have exited."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shmoo.conformance.case import Case
from shmoo.conformance.families.scalar import values
from shmoo.conformance.families.scalar.form import Form, build_case, draw_sources, forms, spellings
from shmoo.conformance.families.scalar.values import WARP
from shmoo.conformance.rng import Rng

# How lanes reach the instruction: %mask is the lane's group and %odd is random in each lane.
_SETTINGS = {
    "whole": "mov.b32 %mask, -1; {body}",
    "groups": "{body}",
    "branch": "vote.sync.ballot.b32 %mask, %odd, -1; @!%odd ret; {body}",
    "exited": "mov.b32 %mask, -1; @!%odd ret; {body}",
    "two sites": "mov.b32 %mask, -1; @%odd bra OTHER; {body} bra DONE; OTHER: {body} DONE:",
}


def _collectives() -> Iterator[Form]:
    yield from forms("vote.sync.{all|any|uni}.pred", "T", "T", operands="%d, {|!}%a, %mask")
    yield from forms("vote.sync.ballot.b32", "T", "pred", operands="%d, {|!}%a, %mask")
    yield from forms("match.any.sync.b{32|64}", "b32", "T", operands="%d, %a, %mask")
    yield from forms("match.all.sync.b{32|64}", "b32", "T", operands="%d|%p, %a, %mask")
    yield from forms("redux.sync.{add|min|max}.{u32|s32}", "T", "T", operands="%d, %a, %mask")
    yield from forms("redux.sync.{and|or|xor}.b32", "T", "T", operands="%d, %a, %mask")
    yield from forms("elect.sync", "b32", operands="%d|%p, %mask")
    yield from forms("shfl.sync.idx.b32", "T", "T", operands="%d|%p, %a, %peer, 31, %mask")


def _shuffles() -> Iterator[Form]:
    shuffle = "shfl.sync.{up|down|bfly|idx}.b32"
    yield from forms(shuffle, "T", "T", "count", "T", operands="%d|%p, %a, %b, %c, -1")
    yield from forms(shuffle, "T", "T", operands="%d, %a, {1|5|16}, {0|31|0x1000|0x181F}, 0xffffffff")
    for opcode in spellings(shuffle):
        yield Form(f"mov.b32 %d, %a; {opcode} %d, %d, 3, 31, -1;", {"d": "b32"}, {"a": "b32"})


def _groups(rng: Rng, setting: str, odd: values.Bits) -> dict[str, values.Bits]:
    """Each lane's member mask, and a lane that it may read."""
    if setting == "groups":
        group = rng.integers(0, rng.integer(2, 6), odd.size).astype(np.uint64)
    else:
        group = odd if setting in ("branch", "exited") else np.zeros_like(odd)
    rows = group.reshape(-1, WARP)
    members = (rows[:, :, None] == rows[:, None, :]).reshape(-1, WARP)
    masks = (members.astype(np.uint64) << np.arange(WARP, dtype=np.uint64)).sum(axis=1)
    peers = (members * rng.integers(1, 1 << 20, members.size).reshape(members.shape)).argmax(axis=1)
    return {"mask": masks, "peer": peers.astype(np.uint64)}


def _sometimes_uniform(rng: Rng, drawn: values.Bits) -> values.Bits:
    """Votes and matches say little unless some warps agree, wholly or in part."""
    rows = drawn.reshape(-1, WARP).copy()
    for index, row in enumerate(rows):
        row[:] = row[rng.integers(0, (1, WARP, 3, WARP)[index % 4], WARP)]
    return rows.ravel()


def cases(seed: int, threads: int, target: str) -> Iterator[Case]:
    for form in _shuffles():
        yield build_case(form, draw_sources(form, Rng(seed, form.name), threads), target)
    for setting, template in _SETTINGS.items():
        plain = [*_collectives()]
        if setting in ("whole", "branch"):
            plain += forms("activemask.b32", "T")
        for collective in plain:
            sources = {**collective.sources, "odd": "pred", "mask": "b32", "peer": "lane"}
            body = template.format(body=collective.body)
            form = Form(body, collective.results, sources, f"{collective.name} ({setting})")
            rng = Rng(seed, form.name)
            drawn = draw_sources(form, rng, threads)
            if "a" in drawn:
                drawn["a"] = _sometimes_uniform(rng, drawn["a"])
            yield build_case(form, drawn | _groups(rng, setting, drawn["odd"]), target)
