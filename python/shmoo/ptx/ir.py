"""The typed form of PTX. Every name in an operand is resolved to what it stands for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import msgspec

from shmoo.ptx.types import PtxType


class PtxSyntaxError(Exception):
    """Text that is not PTX as we know it."""


class Variable(msgspec.Struct, eq=False, gc=False):
    name: str
    space: str  # "global", "const", "shared", "local" or "param"
    type: PtxType
    size: int
    align: int
    external: bool = False
    managed: bool = False
    initialiser: str | None = None


class _Node(msgspec.Struct, frozen=True, gc=False):
    """A large kernel has tens of thousands, which are made, hashed and compared without running Python."""


class Register(_Node, frozen=True):
    number: int  # within its function
    type: PtxType


class Negated(_Node, frozen=True):
    """`!p`."""

    register: Register


class Displaced(_Node, frozen=True):
    """`register+8`, outside an address."""

    register: Register
    offset: int


class Selected(_Node, frozen=True):
    """`register.b31` or `register.h0`: the bytes or half-words that a video instruction takes."""

    register: Register
    selector: str


class Symbol(_Node, frozen=True):
    """The address of a variable."""

    variable: Variable
    offset: int = 0


class Name(_Node, frozen=True):
    """What the function does not declare: a special register, another function, or the sink `_`."""

    text: str
    offset: int = 0


class Targets(_Node, frozen=True):
    """A label or a table of labels, as indices of statements."""

    indices: tuple[int, ...]


class Immediate(_Node, frozen=True):
    """An integer, or the bits of a float literal of `float_size` bytes."""

    value: int
    float_size: int = 0


class Vector(_Node, frozen=True):
    """`{a, b}`, a vector register, or a call's `(a, b)`."""

    items: tuple[Operand, ...]


class Pair(_Node, frozen=True):
    """`p|q`."""

    first: Operand
    second: Operand


class Address(_Node, frozen=True):
    """`[base + offset, extras...]`. An absolute address has no base."""

    base: Operand | None
    offset: int = 0
    extras: tuple[Operand, ...] = ()


Operand: TypeAlias = (
    Register | Negated | Displaced | Selected | Symbol | Name | Targets | Immediate | Vector | Pair | Address
)
_COMPOUNDS = frozenset({Negated, Displaced, Selected, Vector, Pair, Address})
SINK = Name("_")


def leaves(operands: Iterable[Operand]) -> list[Operand]:
    """The registers, symbols, names and constants within operands."""
    found: list[Operand] = []
    for operand in operands:
        if type(operand) not in _COMPOUNDS:
            found.append(operand)
        elif isinstance(operand, Address):
            found += leaves(operand.extras if operand.base is None else (operand.base, *operand.extras))
        elif isinstance(operand, Vector):
            found += leaves(operand.items)
        elif isinstance(operand, Pair):
            found += leaves((operand.first, operand.second))
        elif isinstance(operand, Negated | Displaced | Selected):
            found.append(operand.register)
    return found


def registers_in(*operands: Operand) -> tuple[Register, ...]:
    return tuple([leaf for leaf in leaves(operands) if type(leaf) is Register])


class SourcePosition(NamedTuple):
    """A .loc directive."""

    file: int
    line: int
    column: int
    inlined_at: SourcePosition | None
    possible: frozenset[tuple[int, int]] = frozenset()  # further files and lines that may have led here

    @property
    def chain(self) -> list[SourcePosition]:
        """This position, then each that it is known to be inlined at."""
        chain = [self]
        while caller := chain[-1].inlined_at:
            chain.append(caller)
        return chain


class Statement(msgspec.Struct, gc=False):
    """One instruction."""

    index: int
    opcode: str
    mnemonic: str  # the opcode's first word
    modifiers: tuple[str, ...]  # and the others
    guard: Register | None
    guard_negated: bool
    operands: tuple[Operand, ...]
    defines: tuple[Register, ...]
    uses: tuple[Register, ...]  # not the guard
    position: SourcePosition | None
    ptx_line: int
    problem: str = ""  # why its operands are unknown. That matters only if it runs.

    @property
    def targets(self) -> tuple[int, ...]:
        """Where it may jump to."""
        last = self.operands[-1] if self.operands else None
        return last.indices if isinstance(last, Targets) else ()

    @property
    def address(self) -> Address | None:
        return next((operand for operand in self.operands if isinstance(operand, Address)), None)

    def is_in(self, *spaces: str) -> bool:
        """Whether it names one of these state spaces."""
        return any(modifier.partition("::")[0] in spaces for modifier in self.modifiers)


@dataclass
class Body:
    statements: list[Statement]
    variables: list[Variable]


@dataclass
class Declaration:
    """A function, whose body stays text until it is needed."""

    name: str
    is_kernel: bool
    parameters: list[Variable]
    returns: list[Variable]
    directives: dict[str, tuple[int, ...]]  # .maxntid and its like
    body_text: str | None  # None if it is defined elsewhere
    body_line: int


@dataclass
class Module:
    name: str
    target: str = ""
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Declaration] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
