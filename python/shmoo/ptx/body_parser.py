"""Parses the body of a function into statements with typed operands."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from typing import TypeAlias

import msgspec

from shmoo.ptx.ir import (
    Address,
    Body,
    Declaration,
    Module,
    Operand,
    PtxSyntaxError,
    Register,
    SourcePosition,
    Statement,
    Targets,
    Variable,
    Vector,
    registers_in,
)
from shmoo.ptx.line_info import LineInfo, Place
from shmoo.ptx.operand_parser import parse_operands
from shmoo.ptx.parser import IDENTIFIER, not_modelled, parse_variables, split_declaration
from shmoo.ptx.scope import Scope
from shmoo.ptx.types import PtxType

_TOKEN = re.compile(
    rf"""(?P<space>\s*+)(?:
        \.loc\s+(?P<place>\d+\s+\d+\s+\d+)
        (?:\s*,\s*function_name\s+(?P<callee>[\w$.]+(?:\s*\+\s*\d+)?)
           \s*,\s*inlined_at\s+(?P<inlined>\d+\s+\d+\s+\d+))?
      | (?P<directive>\.[^;]*+);
      | (?P<label>(?>{IDENTIFIER}))\s*:(?!:)
      | (?:@\s*(?P<bang>!?)\s*(?P<guard>{IDENTIFIER})\s+)?
        (?P<opcode>[a-z](?:[\w.]++|::)*+)(?P<rest>[^;]*+);
      | (?P<brace>[{{}}])
      | ;
      | (?P<stray>\S.*)
    )""",
    re.VERBOSE,
)
_MOST_VECTOR_REGISTERS = 1 << 16
_MOST_NESTED_BRACES = 200
# Where the first operand is a register, it is a destination, except in these.
_NO_DESTINATION = re.compile(
    r"(bra|brx|call|nanosleep|stackrestore|tcgen05\.dealloc|bar(rier)?(?!.*\.red))\b"
)


class _Line(msgspec.Struct, gc=False):
    """An instruction whose names cannot be resolved yet, since a label may still come."""

    guard: str
    negated: bool
    opcode: str
    operands: str
    scope: Scope
    position: SourcePosition | None
    ptx_line: int


def parse_body(function: Declaration, module: Module) -> Body:
    outermost = Scope(names={**module.variables})
    outermost.names.update((found.name, found) for found in function.parameters + function.returns)
    reader = _BodyReader(Scope(outermost))
    lines, resolver = reader.read(function.body_text or "", function.body_line), _Resolver()
    return Body([resolver.statement(index, line) for index, line in enumerate(lines)], reader.variables)


@lru_cache(maxsize=4096)
def _split_opcode(opcode: str) -> tuple[str, tuple[str, ...], bool]:
    mnemonic, *modifiers = opcode.split(".")
    return mnemonic, tuple(modifiers), not _NO_DESTINATION.match(opcode)


@lru_cache(maxsize=4096)
def _place(text: str) -> Place:
    file, line, column = map(int, text.split())
    return file, line, column


# Operands, and the registers within them.
_Parsed: TypeAlias = tuple[tuple[Operand, ...], tuple[Register, ...]]


class _Resolver:
    def __init__(self) -> None:
        # Most operands occur several times, and parsing them is most of the work.
        self._known: defaultdict[Scope, dict[str, _Parsed]] = defaultdict(dict)

    def statement(self, index: int, line: _Line) -> Statement:
        mnemonic, modifiers, may_define = _split_opcode(line.opcode)
        guard, problem = None, ""
        try:
            guard = self._guard(line.guard, line.scope) if line.guard else None
            operands, registers = self._operands(line, mnemonic)
        except PtxSyntaxError as error:
            operands, registers, problem = (), (), str(error)
        defines: tuple[Register, ...] = ()
        if may_define and operands and not isinstance(first := operands[0], Address):
            defines = (first,) if isinstance(first, Register) else registers_in(first)
        uses = registers if mnemonic == "wgmma" else registers[len(defines) :]  # it adds to its destination
        return Statement(
            index,
            line.opcode,
            mnemonic,
            modifiers,
            guard,
            line.negated,
            operands,
            defines,
            uses,
            line.position,
            line.ptx_line,
            problem,
        )

    @staticmethod
    def _guard(name: str, scope: Scope) -> Register:
        guard = scope.resolve(name)
        if not isinstance(guard, Register) or guard.type.kind != "pred":
            raise PtxSyntaxError(f"the guard {name} is not a predicate")
        return guard

    def _operands(self, line: _Line, mnemonic: str) -> _Parsed:
        whole, known = line.operands, self._known[line.scope]
        is_flat = "{" not in whole and "(" not in whole and whole.count("[") < 2
        operands: tuple[Operand, ...] = ()
        registers: tuple[Register, ...] = ()
        for text in whole.split(",") if is_flat else [whole]:
            if not (found := known.get(text := text.strip())):
                parsed = parse_operands(text, line.scope.resolve, call=mnemonic == "call")
                found = known[text] = parsed, registers_in(*parsed)
            operands += found[0]
            registers += found[1]
        return operands, registers


class _BodyReader:
    def __init__(self, scope: Scope) -> None:
        self.variables: list[Variable] = []
        self._lines: list[_Line] = []
        self._scopes = [scope]
        self._registers = 0
        self._declarations: dict[str, list[Variable]] = {}  # every call declares the same few parameters
        self._label = ""
        self._line_info = LineInfo()

    def read(self, text: str, line: int) -> list[_Line]:
        lines, line_info, scope = self._lines, self._line_info, self._scopes[-1]
        end = len(text.rstrip())
        for match in _TOKEN.finditer(text, 0, end):
            space, place, callee, inlined, directive, label, bang, guard, opcode, rest, brace, stray = (
                match.groups("")
            )
            last_line = line + match[0].count("\n")
            line += space.count("\n")
            if opcode:
                line = last_line - rest.count("\n") if guard else line
                lines.append(_Line(guard, bool(bang), opcode, rest, scope, line_info.take(), line))
            elif place:
                line_info.move_to(_place(place), callee, _place(inlined) if inlined else None)
            elif directive:
                self._directive(directive, last_line)
            elif brace:
                self._brace(brace, line)
                scope = self._scopes[-1]
            elif label:
                self._label = label
                line_info.start_block()
                scope.names[label] = Targets((len(lines),))
            elif stray:
                raise not_modelled(stray, line)
            line = last_line
        # Control may run off the end, and a label may stand there.
        line += text.count("\n", end)
        return [*lines, _Line("", False, "ret", "", scope, line_info.take(), line)]

    def _brace(self, brace: str, line: int) -> None:
        if brace == "{":
            self._scopes.append(Scope(self._scopes[-1]))
        elif len(self._scopes) > 1:
            self._scopes.pop()
        if len(self._scopes) > _MOST_NESTED_BRACES:
            raise PtxSyntaxError(f"PTX line {line}: braces are nested more than {_MOST_NESTED_BRACES} deep")

    def _directive(self, text: str, line: int) -> None:
        scope = self._scopes[-1]
        if text.startswith(".reg"):
            self._declare_registers(text, line)
        elif text.startswith(".branchtargets"):
            scope.names.pop(self._label, None)
            scope.branch_tables[self._label] = re.findall(IDENTIFIER, text.removeprefix(".branchtargets"))
        elif not text.startswith((".pragma", ".callprototype", ".calltargets")):
            if text not in self._declarations:
                self._declarations[text] = parse_variables(text, line)
            for variable in map(msgspec.structs.replace, self._declarations[text]):
                scope.names[variable.name] = variable
                self.variables.append(variable)

    def _declare_registers(self, text: str, line: int) -> None:
        qualifiers, kind, names = split_declaration(text, line)
        vector, scope = re.search(r"\.v(\d)\b", qualifiers), self._scopes[-1]
        for name in names:
            count = int(name["count"] or 1)
            if vector and count > _MOST_VECTOR_REGISTERS:
                raise PtxSyntaxError(f"PTX line {line}: more than {_MOST_VECTOR_REGISTERS} vector registers")
            if vector:  # each element is a register of its own
                for suffix in range(count) if name["count"] else [""]:
                    elements = tuple(self._allocate(kind, 1) for _ in range(int(vector[1])))
                    scope.names[f"{name['name']}{suffix}"] = Vector(elements)
            elif name["count"]:
                scope.register_ranges[name["name"]] = self._allocate(kind, count), count
            else:
                scope.names[name["name"]] = self._allocate(kind, 1)

    def _allocate(self, kind: PtxType, count: int) -> Register:
        """The first of `count` new registers."""
        self._registers += count
        return Register(self._registers - count, kind)
