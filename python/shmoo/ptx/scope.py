"""The names that are declared between a pair of braces, and what they resolve to."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from shmoo.ptx.ir import Displaced, Name, Operand, Register, Selected, Symbol, Targets, Variable, Vector

_ELEMENTS = {letter: index % 4 for index, letter in enumerate("xyzwrgba")}
_SELECTOR = re.compile(r"b[0-7]{1,4}|h[0-3]{1,2}")


@dataclass(eq=False)
class Scope:
    parent: Scope | None = None
    names: dict[str, Register | Variable | Vector | Targets] = field(default_factory=dict)
    register_ranges: dict[str, tuple[Register, int]] = field(default_factory=dict)  # %r<8>: first, count
    branch_tables: dict[str, list[str]] = field(default_factory=dict)

    def resolve(self, name: str, offset: int = 0) -> Operand:
        found = self._find(name)
        if isinstance(found, Register):
            return Displaced(found, offset) if offset else found
        if isinstance(found, Variable):
            return Symbol(found, offset)
        return found or self._vector_element(name) or self._selection(name) or Name(name, offset)

    def _find(self, name: str) -> Register | Variable | Vector | Targets | None:
        found = self.names.get(name)
        if not found and self.register_ranges and (found := self._find_in_range(name)):
            self.names[name] = found
        if not found and name in self.branch_tables:
            found = self._find_table(name)
        return found or (self.parent._find(name) if self.parent else None)

    def _find_in_range(self, name: str) -> Register | None:
        for split in range(len(name.rstrip("0123456789")), len(name)):
            first, count = self.register_ranges.get(name[:split], (None, 0))
            if first and int(name[split:]) < count:
                return Register(first.number + int(name[split:]), first.type)
        return None

    def _find_table(self, name: str) -> Targets | None:
        labels = self.branch_tables[name]
        found = [self._find(label) for label in labels if label not in self.branch_tables]
        indices = tuple(each.indices[0] for each in found if isinstance(each, Targets))
        return Targets(indices) if indices and len(indices) == len(labels) else None

    def _vector_element(self, name: str) -> Operand | None:
        stem, _, letter = name.partition(".")
        vector = self._find(stem) if letter in _ELEMENTS else None
        if isinstance(vector, Vector) and _ELEMENTS[letter] < len(vector.items):
            return vector.items[_ELEMENTS[letter]]
        return None

    def _selection(self, name: str) -> Selected | None:
        stem, _, selector = name.rpartition(".")
        register = self.resolve(stem) if _SELECTOR.fullmatch(selector) else None
        return Selected(register, selector) if isinstance(register, Register) else None
