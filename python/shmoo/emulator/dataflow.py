"""What a loaded value is used for, judged from the instructions of its function that have run."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from shmoo.emulator.syntax import Name

if TYPE_CHECKING:
    from shmoo.emulator.instruction import Instruction


def _dependents(ins: Instruction) -> list[Instruction]:
    """The instructions that may use a value computed from this one's result."""
    decoded = [step.ins for step in ins.function.steps if step]
    derived, size = set(ins.writes), 0
    while len(derived) > size:
        size = len(derived)
        derived.update(*(other.writes for other in decoded if not derived.isdisjoint(other.reads)))
    return [other for other in decoded if other.guard_slot in derived or not derived.isdisjoint(other.reads)]


def is_result_used(ins: Instruction) -> bool:
    """Whether the function names a destination again. nvcc writes `atom` also where `red` would do."""
    text = ins.function.syntax.body_text or ""
    names = [item.text for item in ins.items(0) if isinstance(item, Name) and ins.register(item)]
    return any(len(re.findall(rf"{re.escape(name)}(?![\w$])", text)) > 1 for name in names)


def is_waited_on(ins: Instruction, counters: set[int]) -> bool:
    """Whether a polled value decides a branch by itself. In `i < *limit` it only bounds a counter."""
    uses = _dependents(ins)
    tests = [other for other in uses if other.name == "setp"]
    if tests and not any(counters.isdisjoint(test.registers(1) + test.registers(2)) for test in tests):
        return False
    return any(other.branch_target is not None for other in uses)


def is_only_data(ins: Instruction) -> bool:
    """Whether a value surely decides nothing: it reaches no branch, atomic, call or stack."""
    return all(
        other.branch_target is None
        and other.name != "atom"
        and (other.name != "st" or ".global" in other.opcode or ".shared" in other.opcode)
        for other in _dependents(ins)
    )


def starts_a_cas_loop(load: Instruction, atomic: Instruction) -> bool:
    """Whether a value is a guess for a compare-and-swap, which fails harmlessly if the guess was stale."""
    uses = _dependents(load)
    # In a debug build atomicCAS is a call, so the guess can only be followed as far as its argument.
    passed_on = any(other.opcode.startswith("st.param") for other in uses)
    return any(".cas" in other.opcode for other in [*uses, *[atomic] * passed_on])


def only_guards(load: Instruction, atomic: Instruction) -> bool:
    """Whether a load is the test in `if (x > *p) atomicMax(p, x)`."""
    if load.function is not atomic.function or load.index > atomic.index or load.name != "ld":
        return False
    uses = _dependents(load)
    skips = any(load.index < other.index < atomic.index < (other.branch_target or 0) for other in uses)
    return (
        (skips or load.operands[1] in atomic.operands)
        and any(other.guard_slot is not None for other in uses)
        and not any(other.name == "st" for other in uses)
    )
