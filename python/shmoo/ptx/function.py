"""A function with the passes over it. Each runs when its result is first asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from shmoo.ptx.body_parser import parse_body
from shmoo.ptx.def_use import DefUse
from shmoo.ptx.flow import Flow
from shmoo.ptx.fusion import FusedSum, fused_sums
from shmoo.ptx.ir import (
    Body,
    Declaration,
    Module,
    Name,
    Register,
    SourcePosition,
    Statement,
    Symbol,
    Variable,
    leaves,
)
from shmoo.ptx.lifetimes import Lifetime, short_lifetimes, written_first
from shmoo.ptx.provenance import Provenance
from shmoo.ptx.spills import Spills


class Function:
    def __init__(self, declaration: Declaration, module: Module) -> None:
        self.declaration = declaration
        self.name = declaration.name
        self.module_name = module.name
        self._module = module
        self._kin: dict[str, dict[SourcePosition | None, list[int]]] = {}

    @cached_property
    def body(self) -> Body:
        return parse_body(self.declaration, self._module)

    @property
    def statements(self) -> list[Statement]:
        return self.body.statements

    @cached_property
    def opcodes(self) -> frozenset[str]:
        return frozenset(statement.opcode for statement in self.statements)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.statements)

    @cached_property
    def def_use(self) -> DefUse:
        return DefUse(self.statements)

    @cached_property
    def fused_sums(self) -> dict[int, FusedSum]:
        return fused_sums(self.statements, self.flow.leaders)

    @cached_property
    def short_lifetimes(self) -> list[Lifetime]:
        return short_lifetimes(self.def_use, self.flow.block_of)

    @cached_property
    def written_first(self) -> list[Register]:
        return written_first(self.def_use, self.flow.block_of)

    @cached_property
    def spills(self) -> Spills:
        return Spills(self.statements, self.def_use)

    def kin_of(self, statement: Statement) -> list[int]:
        """The statements with its opcode and its place in the source, as unrolling makes them."""
        if statement.opcode not in self._kin:
            by_position = self._kin[statement.opcode] = defaultdict(list)
            for each in self.statements:
                if each.opcode == statement.opcode and each.position:
                    by_position[each.position].append(each.index)
        return self._kin[statement.opcode].get(statement.position, [statement.index])

    def source_lines(self, statement: Statement) -> list[tuple[str, int, int]]:
        """Its file, line and column, and those of each place that it was inlined into."""
        if statement.position is None:
            return [(self._module.name, statement.ptx_line, 0)]
        return [(self._file(at.file), at.line, at.column) for at in statement.position.chain if at.line]

    def possible_callers(self, statement: Statement) -> list[tuple[str, int]]:
        """Further lines, some of which led to it. The line table does not say which."""
        chain = statement.position.chain if statement.position else []
        lines = set().union(*(at.possible for at in chain))
        return sorted((self._file(file), line) for file, line in lines if line)

    def _file(self, number: int) -> str:
        return self._module.files.get(number, self._module.name)

    def decides_a_branch(self, statement: Statement, counters: Collection[Register]) -> bool:
        """Whether a result decides a branch by itself. In `i < *limit` it only bounds one of the counters."""
        uses = self.def_use.dependents(statement)
        tests = [use for use in uses if use.mnemonic == "setp"]
        if tests and all(any(each in counters for each in test.operands[1:3]) for test in tests):
            return False
        return any(use.mnemonic == "bra" for use in uses)

    def may_decide(self, statement: Statement) -> bool:
        """False if a result surely decides nothing: it reaches no branch, atomic, call or stack."""
        return any(
            use.mnemonic in ("bra", "atom") or (use.mnemonic == "st" and not use.is_in("global", "shared"))
            for use in self.def_use.dependents(statement)
        )

    def provenance(self, arrays: Collection[Variable]) -> Provenance:
        return Provenance(self.statements, self.def_use, arrays)

    @cached_property
    def mentions(self) -> frozenset[Variable | str]:
        """The variables, functions and special registers that it names."""
        named = leaves({each for statement in self.statements for each in statement.operands})
        return frozenset(
            [each.variable for each in named if type(each) is Symbol]
            + [each.text for each in named if type(each) is Name]
        )

    @cached_property
    def calls_indirectly(self) -> bool:
        return any(statement.mnemonic == "call" and statement.uses for statement in self.statements)
