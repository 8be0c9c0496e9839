"""Splits PTX text into declarations. A body is left to `body_parser`, for when it is first used."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import TypeAlias

from shmoo.ptx.inline_comments import with_inlining_declared
from shmoo.ptx.ir import Declaration, Module, PtxSyntaxError, Variable
from shmoo.ptx.types import TYPES, PtxType

IDENTIFIER = r"[A-Za-z_$%][\w$]*"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LINKAGE = r"(?:\.(?:visible|extern|weak|common)\s+)*"
_ATTRIBUTE = r"\.attribute\s*\((?:[^()]|\([^()]*\))*\)"

_TOP_LEVEL = re.compile(
    rf"""\s*(?:
        \.target\s+(?P<target>\w+)(?:\s*,\s*\w+)*
      | \.(?:version|address_size)\s+[\d.]+
      | \.file\s+(?P<file>\d+)\s+(?P<path>{_STRING})(?:\s*,\s*\d+)*
      | \.section\s+[\w.]+\s*\{{[^}}]*\}}
      | \.pragma[^;]*;
      | \.alias\s+(?P<alias>{IDENTIFIER})\s*,\s*(?P<aliased>{IDENTIFIER})\s*;
      | {_LINKAGE}\.(?P<function>entry|func)\b\s*(?:{_ATTRIBUTE}\s*)?(?:\((?P<returns>[^)]*)\)\s*)?
        (?P<name>{IDENTIFIER})\s*(?:\((?P<parameters>[^)]*)\))?(?P<directives>(?:\.pragma[^;]*;|[^;{{])*+)[;{{]
      | (?P<variable>{_LINKAGE}\.(?:global|const|shared|local)\b[^;]*);
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_BRACE = re.compile(r"[{}]")
_DECLARATION = re.compile(
    rf"(?P<qualifiers>(?:\s*\.[\w:]+(?:\s+\d+)?)+)\s*(?P<names>{IDENTIFIER}.*)", re.DOTALL
)
_DECLARATOR = re.compile(
    rf"\s*(?P<name>{IDENTIFIER})\s*(?:<\s*(?P<count>\d+)\s*>|(?P<shape>(?:\[\s*\d*\s*\]\s*)*))\s*"
)
_OPAQUE_TYPES = ("texref", "samplerref", "surfref")


def parse_module(text: str, name: str = "module.ptx") -> Module:
    """`name` stands for the source file of code that has no line information."""
    text = _COMMENT.sub(_without_comment, with_inlining_declared(text.removeprefix("\ufeff")))
    module = Module(name)
    position, line = 0, 1
    while True:
        match = _TOP_LEVEL.match(text, position)
        if match is None:
            rest = text[position:].lstrip()
            raise not_modelled(rest, line + text.count("\n", position, len(text) - len(rest)))
        if match["end"] is not None:
            return module
        end = match.end()
        line += text.count("\n", position, end)
        if match["function"]:
            body_end = _closing_brace(text, end, line) if text[end - 1] == "{" else None
            _add_function(module, match, text[end:body_end] if body_end else None, line)
            if body_end:
                line += text.count("\n", end, body_end)
                end = body_end + 1
        else:
            _add_declaration(module, match, line)
        position = end


def _without_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else "\n" * match[0].count("\n") or " "


def not_modelled(text: str, line: int) -> PtxSyntaxError:
    return PtxSyntaxError(f"PTX line {line}: `{text.splitlines()[0][:80]}` is not modelled")


def _closing_brace(text: str, start: int, line: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    raise PtxSyntaxError(f"PTX line {line}: the function's body is never closed")


def _add_declaration(module: Module, match: re.Match[str], line: int) -> None:
    if match["target"]:
        module.target = match["target"]
    elif match["file"]:
        module.files[int(match["file"])] = _unescape(match["path"][1:-1])
    elif match["alias"]:
        module.aliases[match["alias"]] = match["aliased"]
    elif match["variable"]:
        module.variables.update((found.name, found) for found in parse_variables(match["variable"], line))


def _unescape(path: str) -> str:
    """nvcc writes the bytes of a non-ASCII path as octal escapes."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) & 0xFF]) if escape[1] else escape[2]

    return re.sub(rb"\\(?:([0-7]{3})|(.))", byte, path.encode(errors="replace")).decode(errors="replace")


def _add_function(module: Module, match: re.Match[str], body: str | None, line: int) -> None:
    def variables(text: str | None) -> list[Variable]:
        return [
            found for part in (text or "").split(",") if part.strip() for found in parse_variables(part, line)
        ]

    name = match["name"]
    if body is None and name in module.functions:
        return
    directives = {
        directive: tuple(int(number) for number in re.findall(r"\d+", numbers))
        for directive, numbers in re.findall(r"\.(\w+)([\d,\s]*)", match["directives"])
    }
    is_kernel = match["function"] == "entry"
    module.functions[name] = Declaration(
        name, is_kernel, variables(match["parameters"]), variables(match["returns"]), directives, body, line
    )


_Split: TypeAlias = tuple[str, PtxType, list[re.Match[str]]]


@lru_cache(maxsize=256)
def _split(text: str) -> _Split | None:
    if not (match := _DECLARATION.fullmatch(text.strip())):
        return None
    words = re.findall(r"\.(\w+)", match["qualifiers"])
    types = [TYPES.get(word, TYPES["b64"]) for word in words if word in TYPES or word in _OPAQUE_TYPES]
    names = [_DECLARATOR.fullmatch(name) for name in match["names"].split(",")]
    return (match["qualifiers"], types[0], list(filter(None, names))) if types and all(names) else None


def split_declaration(text: str, line: int) -> _Split:
    """A declaration's qualifiers, type and names."""
    if split := _split(text):
        return split
    raise PtxSyntaxError(f"PTX line {line}: the declaration `{' '.join(text.split())[:80]}` is not modelled")


def parse_variables(text: str, line: int) -> list[Variable]:
    declaration, has_value, initialiser = text.partition("=")
    qualifiers, kind, names = split_declaration(re.sub(_ATTRIBUTE, " ", declaration), line)
    space = re.search(r"\.(global|const|shared|local|param|reg)\b", qualifiers)
    if space is None:
        raise PtxSyntaxError(f"PTX line {line}: `{names[0]['name']}` has no state space")
    vector = re.search(r"\.v(\d)\b", qualifiers)
    element = kind.size * (int(vector[1]) if vector else 1)
    # After .ptr, .align describes what the parameter points to.
    align = re.search(r"\.align\s+(\d+)", qualifiers.partition(".ptr")[0])
    unsized = initialiser.count(",") + 1 if has_value else 0
    return [
        Variable(
            name["name"],
            space[1],
            kind,
            element * math.prod(int(n or unsized) for n in re.findall(r"\[\s*(\d*)", name["shape"] or "")),
            max(1, int(align[1])) if align else element,
            external=".extern" in qualifiers,
            managed=".managed" in declaration,
            initialiser=initialiser if has_value else None,
        )
        for name in names
    ]
