"""Findings as text, in the manner of rustc."""

import codecs
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from shmoo.findings.demangle import without_template_arguments
from shmoo.findings.finding import Finding, Location, SourceLine
from shmoo.findings.kinds import Severity

_WIDTH = 110
_BOLD, _RED, _YELLOW, _BLUE = "1", "1;31", "1;33", "1;34"
_LONGEST_KERNEL_NAME = 70
_MOST_POSSIBLE_CALLERS = 8
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def render_finding(finding: Finding, *, color: bool = False) -> str:
    """The finding, with no line break at its end."""
    return "\n".join(_Layout(finding, color).lines())


def describe_launch(kernel: str, launch: int) -> str:
    """A library's template arguments can fill a screen, so long ones are left out."""
    if len(kernel) > _LONGEST_KERNEL_NAME and "<" in kernel:
        kernel = f"{without_template_arguments(kernel)}<...>"
    return f"kernel `{kernel}`, launch {launch}" if launch else f"kernel `{kernel}`"


def describe_doubt(finding: Finding, is_of_interest: Callable[[SourceLine], bool]) -> list[str]:
    """A note for a finding that is not known to come from one of several calls."""
    lines = sorted({at for place in finding.locations for at in place.possible_callers if is_of_interest(at)})
    by_file = [
        f"{Path(file).name} (line {' or '.join(str(at.line) for at in group)})"
        for file, group in itertools.groupby(lines[:_MOST_POSSIBLE_CALLERS], lambda at: at.file)
    ]
    by_file += ["others"] if lines[_MOST_POSSIBLE_CALLERS:] else []
    doubt = "the compiler's line table does not say which call led here"
    return [f"{doubt}; there are calls in {', '.join(by_file)}"] if lines else []


class SourceText:
    """Reads each file once, and counts lines as the compiler does."""

    def __init__(self) -> None:
        self._files: dict[str, list[bytes]] = {}

    def line(self, file: str, number: int) -> str:
        """The line's text, or nothing if it cannot be had."""
        if file not in self._files:
            self._files[file] = _read_lines(Path(file))
        lines = self._files[file]
        return lines[number - 1].decode(errors="replace").rstrip() if 0 < number <= len(lines) else ""


def first_few(names: Sequence[str], most: int = 6) -> str:
    return ", ".join([*names[:most], *(["..."] if names[most:] else [])])


def short_path(file: str) -> str:
    """The path from the working folder if the file is under it, as a compiler would print it."""
    try:
        return str(Path(file).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return file


class _Layout:
    def __init__(self, finding: Finding, color: bool) -> None:
        self._finding = finding
        self._color = color
        self._accent = _RED if finding.severity == Severity.ERROR else _YELLOW
        self._margin = " " * max((len(str(place.line)) for place in finding.locations), default=1)
        self._text = SourceText()

    def lines(self) -> Iterator[str]:
        finding = self._finding
        title = self._paint(f"{finding.severity}[{finding.kind}]", self._accent)
        yield title + self._paint(f": {finding.message}", _BOLD)
        for index, file in enumerate(dict.fromkeys(place.file for place in finding.locations)):
            places = [place for place in finding.locations if place.file == file]
            yield from self._snippet(places, arrow=":::" if index else "-->")
        for note in self._notes():
            yield from self._remark("note", note)
        if finding.fix:
            yield from self._remark("fix", finding.fix)

    def _snippet(self, places: Sequence[Location], arrow: str) -> Iterator[str]:
        first = places[0]
        position = f"{short_path(first.file)}:{first.line}" + (f":{first.column}" if first.column else "")
        yield f"{self._margin}{self._paint(arrow, _BLUE)} {printable(position)}"
        yield self._gutter()
        previous = None
        for number, group in itertools.groupby(sorted(places, key=_line_of), _line_of):
            if previous is not None and number > previous + 1:
                yield self._paint("...", _BLUE)
            yield from self._annotated_line(list(group))
            previous = number
        yield self._gutter()

    def _annotated_line(self, places: Sequence[Location]) -> Iterator[str]:
        first = places[0]
        source = printable(first.source or self._text.line(first.file, first.line)).expandtabs(4)
        yield f"{self._gutter(str(first.line))} {source}".rstrip()
        indent = " " * (len(source) - len(source.lstrip()))
        length = max(1, len(source.partition(" //")[0].strip()))
        primary = first is self._finding.locations[0]
        marks, style = ("^" * length, self._accent) if primary else ("-" * length, _BLUE)
        labels = list(dict.fromkeys(place.label for place in places if place.label))
        fits = len(labels) == 1 and len(indent) + length + len(labels[0]) < _WIDTH
        for row in [f"{marks} {labels[0]}"] if fits else [marks, *labels]:
            yield f"{self._gutter()} {indent}{self._paint(row, style)}"

    def _notes(self) -> Iterator[str]:
        finding = self._finding
        if finding.kernel:
            yield f"in {describe_launch(finding.kernel, finding.launch)}"
        yield from finding.notes
        if finding.count > 1:
            yield f"seen {finding.count} times; the first is shown"

    def _remark(self, title: str, text: str) -> Iterator[str]:
        head = f"{self._margin} {self._paint('=', _BLUE)} {self._paint(title, _BOLD)}: "
        indent = " " * len(f"{self._margin} = {title}: ")
        # Text with line breaks of its own is a table or a drawing.
        rows = printable(text).splitlines() if "\n" in text else _wrap(text, _WIDTH - len(indent))
        for index, row in enumerate(rows):
            yield (indent if index else head) + row

    def _gutter(self, number: str = "") -> str:
        return self._paint(f"{number.rjust(len(self._margin))} |", _BLUE)

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{printable(text)}\x1b[0m" if self._color else printable(text)


def _line_of(place: Location) -> int:
    return place.line


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)


def printable(value: object) -> str:
    """With escapes for the characters by which a source file could command a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def _read_lines(path: Path) -> list[bytes]:
    try:
        return path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines() if path.is_file() else []
    except (OSError, ValueError):
        return []
