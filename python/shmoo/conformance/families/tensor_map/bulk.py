"""Bulk copies and reductions in every direction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shmoo.conformance.case import Case
from shmoo.conformance.families.tensor_map.kernel import BARRIER, WINDOW, Copy, random_values
from shmoo.conformance.rng import Rng

_COMMON = (
    *("add.u32", "add.s32", "add.u64", "min.u32", "min.s32", "max.u32", "max.s32"),
    *("inc.u32", "dec.u32", "and.b32", "or.b32", "xor.b32"),
)
_GLOBAL_ONLY = (
    *("add.f32", "add.f64", "add.noftz.f16", "add.noftz.bf16", "and.b64", "or.b64", "xor.b64"),
    *(f"{operator}.{kind}" for operator in ("min", "max") for kind in ("u64", "s64", "f16", "bf16")),
)
_ROUNDS = 4

# c0 is the offset in global memory, or in the issuer's window; c1 is the receiving CTA.
_GLOBAL = "mad.wide.u32 tensor, c0, 1, tensor;\n  "
_POLICY = "createpolicy.fractional.L2::evict_first.b64 policy;\n  "
_PEER = """add.u32 base, base, c0;
  mapa.shared::cluster.u32 box, box, c1;
  mapa.shared::cluster.u32 word1, bar, c1;
  """
_TO_PEER = f"shared::cluster.shared::cta.{BARRIER}"
_PEER_OPERANDS = "[box], [base], bytes, [word1];\n  sub.u32 base, base, c0"
_TO_GLOBAL = "global.shared::cta.bulk_group"
_LOADS = {
    "load": f"cp.async.bulk.shared::cluster.global.{BARRIER} [box], [tensor], bytes, [bar]",
    "load.hint": f"{_POLICY}cp.async.bulk.shared::cta.global.{BARRIER}.L2::cache_hint"
    " [box], [tensor], bytes, [bar], policy",
}
_MULTICAST = (
    f"cp.async.bulk.shared::cluster.global.{BARRIER}.multicast::cluster [box], [tensor], bytes, [bar], mask"
)
_STORES = {
    "store": f"cp.async.bulk.{_TO_GLOBAL} [tensor], [box], bytes",
    **{op: f"cp.reduce.async.bulk.{_TO_GLOBAL}.{op} [tensor], [box], bytes" for op in _COMMON + _GLOBAL_ONLY},
}
_PEER_COPIES = {
    "peer": f"cp.async.bulk.{_TO_PEER}",
    **{f"peer.{op}": f"cp.reduce.async.bulk.{_TO_PEER}.{op}" for op in _COMMON},
}


def _copy(rng: Rng, form: str) -> Copy:
    start, offset, size = (16 * rng.integer(1, WINDOW // 32) for _ in range(3))
    copy = Copy("", coordinates=(start,), offset=offset, size=size, receivers=int(form in _LOADS))
    if form in _PEER_COPIES:
        receiver = rng.integer(0, 2)
        copy = replace(
            copy, ctas=2, coordinates=(start, receiver), receivers=1 << receiver, issuer=1 - receiver
        )
        return replace(copy, instructions=f"{_PEER}{_PEER_COPIES[form]} {_PEER_OPERANDS}")
    if form == "multicast":
        copy = replace(copy, ctas=4, receivers=rng.integer(1, 16), issuer=rng.integer(0, 4))
    return replace(copy, instructions=_GLOBAL + {**_LOADS, **_STORES, "multicast": _MULTICAST}[form])


def generate(seed: int) -> Iterator[Case]:
    for form in (*_LOADS, "multicast", *_STORES, *_PEER_COPIES):
        element_size = int(form[-2:]) // 8 if form[-2:].isdigit() else 1
        for index in range(_ROUNDS):
            rng = Rng(seed, "bulk_copy", form, index)
            copy = _copy(rng, form)
            tensor, window = (random_values(rng, WINDOW * count, element_size) for count in (1, copy.ctas))
            yield copy.case(f"{form}/{index}", tensor, window)
