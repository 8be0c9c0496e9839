"""Cache policies. The emulator has no caches, so every policy is the same opaque value."""

from __future__ import annotations

from shmoo.emulator.instruction import Instruction, Run, instruction
from shmoo.emulator.operands import broadcast


@instruction("createpolicy")
def decode_create_policy(ins: Instruction) -> Run:
    ins.require("range", "fractional", "cvt")
    ins.flag("global")
    while ins.take_matching(r"L2(::evict_(last|normal|first|unchanged))?"):
        pass
    kind = ins.take_type("b64")
    write, policy = ins.writer(0, kind), broadcast(0, kind)
    return lambda warp, mask: write(warp, mask, policy)
