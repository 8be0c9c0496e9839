"""The modifiers that memory instructions share."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from shmoo.emulator._core import MemorySite
from shmoo.emulator.isa.instruction import Instruction
from shmoo.emulator.machine.addresses import Scope, Space
from shmoo.ptx.ir import Symbol, Variable

SHARED_SPACES = ("shared", "shared::cta", "shared::cluster")
PARAM_SPACES = ("param", "param::entry", "param::func")
_SCOPES = {"cta": Scope.CTA, "cluster": Scope.CLUSTER, "gpu": Scope.GPU, "gl": Scope.GPU, "sys": Scope.GPU}
_CACHE_HINT = re.compile(r"ca|cg|cs|lu|cv|wb|wt|nc|L[12]::(evict_\w+|no_allocate|cache_hint|\d+B)")
_is_cache_hint = lru_cache(maxsize=256)(_CACHE_HINT.fullmatch)


class Ordering(NamedTuple):
    scope: Scope = Scope.WEAK
    acquires: bool = False
    releases: bool = False
    volatile: bool = False


def take_scope(ins: Instruction, default: Scope) -> Scope:
    return _SCOPES.get(ins.take(*_SCOPES, default=""), default)


def take_ordering(ins: Instruction, default: str = "weak") -> Ordering:
    ins.flag("mmio")
    semantics = ins.take("weak", "volatile", "relaxed", "acquire", "release", "acq_rel", default=default)
    if semantics == "weak":
        return Ordering()
    acquires, releases = semantics in ("acquire", "acq_rel"), semantics in ("release", "acq_rel")
    return Ordering(take_scope(ins, Scope.GPU), acquires, releases, semantics == "volatile")


def skip_cache_hints(ins: Instruction) -> None:
    ins.modifiers = [each for each in ins.modifiers if not _is_cache_hint(each)]


def take_vector(ins: Instruction) -> int:
    return int(ins.take("v2", "v4", "v8", default="v1")[1:])


def named_variable(ins: Instruction, operand: int) -> Variable | None:
    base = ins.memory_operand(operand).base
    return base.variable if isinstance(base, Symbol) else None


def take_space(ins: Instruction, operand: int) -> Space:
    """The space of an address operand. Constants and kernel parameters have global addresses."""
    variable = named_variable(ins, operand)
    name = ins.take("global", "const", "local", *SHARED_SPACES, *PARAM_SPACES) or (
        variable and variable.space
    )
    if name in PARAM_SPACES:
        in_frame = (
            variable in ins.function.frame.offsets if variable else not ins.function.declaration.is_kernel
        )
        return Space.LOCAL if in_frame and name != "param::entry" else Space.GLOBAL
    if name in SHARED_SPACES:
        return Space.SHARED
    return {"global": Space.GLOBAL, "const": Space.GLOBAL, "local": Space.LOCAL}.get(
        name or "", Space.GENERIC
    )


def bind_site(
    ins: Instruction, operand: int, space: Space, size: int, count: int, ordering: Ordering
) -> MemorySite:
    try:
        site = MemorySite(space, size, count)
    except ValueError:
        raise ins.unsupported(f"an access of {count} elements of {size} bytes") from None
    site.at(*ins.address_base(operand))
    site.order(*ordering)
    if space == Space.SHARED and (bounds := ins.function.shared_bounds(ins.memory_operand(operand).base)):
        site.within(*bounds)
    return site
