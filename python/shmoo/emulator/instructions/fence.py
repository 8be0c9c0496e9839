"""Memory and proxy fences."""

from __future__ import annotations

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.instructions.modifiers import SHARED_SPACES, take_scope
from shmoo.emulator.memory import Scope


@instruction("fence", "membar")
def decode_fence(ins: Instruction) -> Run:
    # A restricted fence is taken for a whole one. That can hide a race, but never invent one.
    ins.take("mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    semantics = ins.take("sc", "acq_rel", "acquire", "release")
    scope, acquires, releases = take_scope(ins, Scope.GPU), semantics != "release", semantics != "acquire"
    return lambda warp, mask: warp.threads.fence(mask, scope, acquires, releases)


@instruction("fence.proxy", "membar.proxy")
def decode_proxy_fence(ins: Instruction) -> Run:
    proxy = ins.require("async", "async::generic", "alias", "tensormap::generic")
    space = ins.take("global", *SHARED_SPACES, "sync_restrict::shared::cta", "sync_restrict::shared::cluster")
    ins.take("acquire", "release")
    take_scope(ins, Scope.GPU)
    if not proxy.startswith("async"):
        return lambda warp, mask: None
    return lambda warp, mask: warp.threads.proxy_fence(mask, space != "global", space in (None, "global"))
