"""Parses the operands of one instruction, with PTX's constant expressions."""

from __future__ import annotations

import operator
import re
import struct
from collections.abc import Callable

from shmoo.ptx.ir import Address, Immediate, Name, Negated, Operand, Pair, PtxSyntaxError, Register, Vector

_TOKEN = re.compile(r"[A-Za-z_$%][\w$.]*|\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|\d\w*|<<|>>|\S")
# Nearly every operand: a name, a whole number, or the address of a name plus one.
_WORD, _DECIMAL = r"[A-Za-z_$%][\w$.]+", r"0|-?[1-9][0-9]{0,19}"
_PLAIN = re.compile(rf"({_WORD})|({_DECIMAL})|\[({_WORD})(?:\+({_DECIMAL}))?\]")
_NAME_START = re.compile(r"[A-Za-z_$]|%.")
_HEX_FLOAT = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")


def _divide(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _shift_left(left: int, right: int) -> int:
    return left << min(right, 64)


# Symbol -> (precedence, meaning), as in C.
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, _shift_left),
    ">>": (4, operator.rshift),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, _divide),
    "%": (6, operator.mod),
}


def parse_operands(
    text: str, resolve: Callable[[str, int], Operand] = Name, *, call: bool = False
) -> tuple[Operand, ...]:
    """Parse a comma-separated list. `resolve` is given each name, with the offset that follows it.

    In a call, parentheses hold lists instead of arithmetic.
    """
    if plain := _PLAIN.fullmatch(text):
        name, number, base, offset = plain.groups()
        if base:
            return (Address(resolve(base, 0), int(offset or 0)),)
        return (resolve(name, 0) if name else Immediate(int(number)),)
    try:
        return _Parser(text, resolve, call).items(until="")
    except (ValueError, ZeroDivisionError, RecursionError) as error:
        raise PtxSyntaxError(f"operands such as `{' '.join(text.split())}` are not modelled") from error


def _number(token: str) -> Immediate:
    if _HEX_FLOAT.fullmatch(token):
        return Immediate(int(token[2:], 16), float_size=(len(token) - 2) // 2)
    digits = token.lower().removesuffix("u")
    if digits.startswith(("0x", "0b")):
        return Immediate(int(digits, 0))
    if "." in digits or "e" in digits:
        return Immediate(int.from_bytes(struct.pack("<d", float(digits)), "little"), float_size=8)
    return Immediate(int(digits, 8 if digits.startswith("0") else 10))


class _Parser:
    def __init__(self, text: str, resolve: Callable[[str, int], Operand], call: bool) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._resolve = resolve
        self._call = call

    def items(self, until: str) -> tuple[Operand, ...]:
        items = []
        if self._peek() != until:
            items.append(self._operand())
            while self._accept(","):
                items.append(self._operand())
        self._expect(until)
        return tuple(items)

    def _operand(self) -> Operand:
        first = self._single()
        return Pair(first, self._single()) if self._accept("|") else first

    def _single(self) -> Operand:
        if self._accept("{"):
            return Vector(self.items(until="}"))
        if self._call and self._accept("("):
            return Vector(self.items(until=")"))
        if self._accept("["):
            return self._address()
        if self._peek() == "!" and self._is_name(self._tokens[-2]):
            self._next()
            return self._negated(self._next())
        if self._is_name(self._peek()):
            return self._resolve(self._next(), self._offset())
        return self._expression()

    def _negated(self, name: str) -> Negated:
        register = self._resolve(name, 0)
        if not isinstance(register, Register):
            raise ValueError(f"`{name}` is not a predicate")
        return Negated(register)

    def _address(self) -> Address:
        base = self._resolve(self._next(), 0) if self._is_name(self._peek()) else None
        offset = self._offset() if base else self._integer(self._expression())
        if self._accept(","):
            return Address(base, offset, self.items(until="]"))
        self._expect("]")
        return Address(base, offset)

    def _offset(self) -> int:
        return self._integer(self._expression()) if self._peek() in ("+", "-") else 0

    def _expression(self, above: int = 0) -> Immediate:
        left = self._unary()
        while self._peek() in _BINARY and _BINARY[self._peek()][0] > above:
            precedence, apply = _BINARY[self._next()]
            left = Immediate(apply(self._integer(left), self._integer(self._expression(precedence))))
        return left

    def _unary(self) -> Immediate:
        token = self._next()
        if token == "(":
            inner = self._expression()
            self._expect(")")
            return inner
        if token == "+":
            return self._unary()
        if token == "-":
            inner = self._unary()
            if inner.float_size:
                return Immediate(inner.value ^ 1 << 8 * inner.float_size - 1, inner.float_size)
            return Immediate(-inner.value)
        if token == "~":
            return Immediate(~self._integer(self._unary()))
        if token == "!":
            return Immediate(int(not self._integer(self._unary())))
        if token[:1].isdigit():
            return _number(token)
        raise ValueError(f"unexpected `{token}`" if token else "an operand is missing")

    @staticmethod
    def _integer(value: Immediate) -> int:
        if value.float_size:
            raise ValueError("arithmetic on a float literal")
        return value.value

    @staticmethod
    def _is_name(token: str) -> bool:
        return _NAME_START.match(token) is not None

    def _peek(self) -> str:
        return self._tokens[-1]

    def _next(self) -> str:
        return self._tokens.pop() if len(self._tokens) > 1 else ""

    def _accept(self, token: str) -> bool:
        found = self._peek() == token
        if found:
            self._next()
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise ValueError(f"expected {f'`{token}`' if token else 'the end'}, found `{self._peek()}`")
