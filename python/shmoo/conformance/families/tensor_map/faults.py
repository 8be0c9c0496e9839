"""One misuse a case, and a few oddities that are allowed. Only their data depends on the seed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shmoo.conformance.case import Case
from shmoo.conformance.families.tensor_map import kernel
from shmoo.conformance.families.tensor_map.kernel import ANY_MAP, BARRIER, WINDOW, Copy, random_values
from shmoo.conformance.rng import Rng

_LOAD = Copy(kernel.tensor_load(2), size=256, receivers=1)
_STORE = Copy(kernel.tensor_store(2))
_PREFETCH = Copy(f"cp.async.bulk.prefetch.tensor.2d.L2.global {kernel.tensor_operand(2)}")
_BULK_LOAD = Copy(
    f"cp.async.bulk.shared::cluster.global.{BARRIER} [box], [tensor], c0, [bar]",
    coordinates=(64,),
    size=64,
    receivers=1,
)
_BULK_STORE = Copy("cp.async.bulk.global.shared::cta.bulk_group [tensor], [box], c0", coordinates=(64,))
_TO_ITSELF = f"cp.async.bulk.shared::cluster.shared::cta.{BARRIER} [box], [base], c0, [bar]"


def _after(setup: str, copy: Copy) -> Copy:
    return replace(copy, instructions=f"{setup};\n  {copy.instructions}")


_COPIES = {
    "load.column_misaligned": replace(_LOAD, coordinates=(1, 0)),
    "load.far_outside": replace(_LOAD, coordinates=(2**31 - 4, -(2**31))),
    "load.shared_misaligned": replace(_LOAD, offset=64),
    "load.both_misaligned": replace(_LOAD, offset=64, coordinates=(1, 0)),
    "load.to_the_end_of_shared": replace(_LOAD, offset=WINDOW - 256),
    "load.past_shared": replace(_LOAD, offset=WINDOW - 128),
    "load.rank_too_low": replace(_LOAD, instructions=kernel.tensor_load(1)),
    "load.longest_dimension": replace(_LOAD, tensor_map=replace(ANY_MAP, dims=(64, 2**31))),
    "load.dimension_too_long": replace(_LOAD, tensor_map=replace(ANY_MAP, dims=(64, 2**31 + 1))),
    "load.map_of_zeros": _after("cvta.global.u64 map, scratch", _LOAD),
    "load.map_misaligned": _after("cvta.global.u64 map, scratch; add.u64 map, map, 32", _LOAD),
    "load.map_in_shared": _after("cvta.shared.u64 map, smem", _LOAD),
    "load.barrier_misaligned": _after("add.u32 bar, bar, 4", _LOAD),
    "load.absent_cta": _after("add.u32 box, box, 0x1000000", _LOAD),
    "multicast.absent_cta": replace(_LOAD, instructions=kernel.tensor_multicast(2), ctas=2, receivers=0b101),
    "store.column_misaligned": replace(_STORE, coordinates=(1, 0)),
    "store.column_negative": replace(_STORE, coordinates=(-4, 0)),
    "store.row_negative": replace(_STORE, coordinates=(0, -1)),
    "store.far_outside": replace(_STORE, coordinates=(0, 2**31 - 1)),
    "store.shared_misaligned": replace(_STORE, offset=64),
    "store.past_shared": replace(_STORE, offset=WINDOW - 128),
    "reduce.add_s64": Copy(kernel.tensor_reduce(2, "add"), replace(ANY_MAP, data_type=5)),
    "reduce.and_s64": Copy(kernel.tensor_reduce(2, "and"), replace(ANY_MAP, data_type=5)),
    "reduce.xor_f32": Copy(kernel.tensor_reduce(2, "xor"), replace(ANY_MAP, data_type=7)),
    "reduce.inc_s32": Copy(kernel.tensor_reduce(2, "inc"), replace(ANY_MAP, data_type=3)),
    "prefetch.negative": replace(_PREFETCH, coordinates=(-4, -1)),
    "prefetch.column_misaligned": replace(_PREFETCH, coordinates=(1, 0)),
    "bulk_load.empty": replace(_BULK_LOAD, coordinates=(0,), size=0),
    "bulk_load.odd_size": replace(_BULK_LOAD, coordinates=(72,)),
    "bulk_load.global_misaligned": _after("add.u64 tensor, tensor, 8", _BULK_LOAD),
    "bulk_load.null": _after("mov.u64 tensor, 0", _BULK_LOAD),
    "bulk_load.shared_misaligned": replace(_BULK_LOAD, offset=8),
    "bulk_load.past_shared": replace(_BULK_LOAD, offset=WINDOW - 32),
    "bulk_store.odd_size": replace(_BULK_STORE, coordinates=(72,)),
    "bulk_store.global_misaligned": _after("add.u64 tensor, tensor, 8", _BULK_STORE),
    "bulk_peer.to_itself": replace(_BULK_LOAD, instructions=_TO_ITSELF, offset=1024),
    "bulk_peer.to_itself_in_cluster": replace(_BULK_LOAD, instructions=_TO_ITSELF, offset=1024, ctas=2),
    "bulk_prefetch.null": _after("mov.u64 tensor, 0", Copy("cp.async.bulk.prefetch.L2.global [tensor], 64")),
    "bulk_prefetch.misaligned": Copy("cp.async.bulk.prefetch.L2.global [tensor+8], 64"),
}


def generate(seed: int) -> Iterator[Case]:
    for name, copy in _COPIES.items():
        rng = Rng(seed, "tma_fault", name)
        yield copy.case(name, random_values(rng, 4096, 1), random_values(rng, WINDOW * copy.ctas, 1))
