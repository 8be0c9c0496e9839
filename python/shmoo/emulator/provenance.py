"""Which shared array an address was derived from, so that running off its end into the next one is seen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from shmoo.emulator.syntax import Statement

_NAME = re.compile(r"[A-Za-z_$%][\w$]*")
# For each instruction that keeps a pointer a pointer: the operands that it can come from.
_POINTER_OPERANDS = {"mov": (1,), "cvt": (1,), "add": (1, 2), "sub": (1,), "mad": (3,)}


class Provenance:
    """A flow-insensitive analysis: a register has an array only if every assignment to it agrees."""

    def __init__(self, statements: Sequence[Statement], arrays: Collection[str]) -> None:
        self._assignments: dict[str, list[list[str]]] = defaultdict(list)
        differences = []
        for statement in statements:
            operands, mnemonic = statement.operand_text.split(","), statement.opcode.partition(".")[0]
            targets, positions = operands[0], _POINTER_OPERANDS.get(mnemonic, ())
            if "{" in targets:
                targets, positions = statement.operand_text.partition("}")[0], ()
            sources = [name for i in positions if i < len(operands) for name in _NAME.findall(operands[i])]
            for target in _NAME.findall(targets) if "[" not in operands[0] else ():
                self._assignments[target].append(sources)
            if mnemonic == "sub":
                differences.append(operands[-1].strip())
        self._candidates = self._spread(arrays)
        # With the distance between two arrays in hand, any address could be in either.
        self._reliable = not any(self._candidates.get(name) for name in differences)

    def _spread(self, arrays: Collection[str]) -> dict[str, set[str]]:
        users = defaultdict(set)
        for target, assignments in self._assignments.items():
            for source in (name for sources in assignments for name in sources):
                users[source].add(target)
        candidates: dict[str, set[str]] = defaultdict(set)
        todo = [(name, name) for name in arrays]
        while todo:
            name, array = todo.pop()
            if array not in candidates[name]:
                candidates[name].add(array)
                todo += [(user, array) for user in users[name]]
        return dict(candidates)

    def array_of(self, name: str) -> str | None:
        candidates = self._candidates.get(name, set())
        if len(candidates) != 1 or not self._reliable:
            return None
        seen, todo = set(), [name]
        while todo:
            seen.add(register := todo.pop())
            for sources in self._assignments.get(register, ()):
                pointers = [source for source in sources if source in self._candidates]
                if len(pointers) != 1:
                    return None
                todo += [pointer for pointer in pointers if pointer not in seen]
        return next(iter(candidates))
