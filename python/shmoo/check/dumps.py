"""A dump as the user gets it: its arrays, a few lines about it, or why there is none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmoo.check.result import CheckResult
from shmoo.check.script import Script
from shmoo.findings.finding import CALLED_FROM, Finding, Location
from shmoo.findings.kinds import Kind
from shmoo.findings.text import SourceText, first_few, short_path
from shmoo.frontends.nvcc.build import Program
from shmoo.frontends.nvcc.locations import Locator
from shmoo.frontends.python.host import PythonHost
from shmoo.inspection.dump import DYNAMIC, Barrier, Dump, DumpPoint, Mark, Memory, Search, Tile
from shmoo.inspection.request import Inspection
from shmoo.results.output import writing

_NEAREST = 2  # lines on each side


def with_inspection(result: CheckResult, inspection: Inspection, program: Program | Script) -> CheckResult:
    """With its dump, and with notes on that and on the PTX that was kept."""
    notes, dump = [], None
    if kept := list(map(short_path, map(str, inspection.kept()))):
        notes.append(f"the PTX is in {first_few(kept)}")
    if point := inspection.point:
        searches = inspection.searches()
        place = Locator(program).convert if isinstance(program, Program) else PythonHost().placed
        dump = _first_dump(searches, place)
        notes += _describe(dump, point) if dump else [f"there is no dump: {_why_no_dump(searches, point)}"]
    return replace(result, notes=(*result.notes, *notes), dump=dump)


def _first_dump(searches: Sequence[Search], place: Callable[[Finding], Finding]) -> Dump | None:
    """With its writers at the user's lines."""
    if (dump := next((search.dump for search in searches if search.dump), None)) is None:
        return None
    numbers: dict[tuple[str, ...], int] = {}
    writers, renumbered = [], [0]
    for writer in dump.writers:
        main, *others = place(Finding.of(Kind.TIMEOUT, "", locations=[writer])).locations
        main = replace(main, callers=[at.frames[0] for at in others if at.label == CALLED_FROM])
        if (key := (_describe_writer(main), main.label)) not in numbers:
            writers.append(main)
        renumbered.append(numbers.setdefault(key, len(writers)))

    def moved(memory: Memory) -> Memory:
        return replace(memory, writers=np.array(renumbered, np.int32)[memory.writers])

    return replace(
        dump,
        place=replace(dump.place, source=SourceText().line(dump.place.file, dump.place.line)),
        shared={name: moved(memory) for name, memory in dump.shared.items()},
        tmem=moved(dump.tmem),
        writers=writers,
    )


def _describe_writer(writer: Location) -> str:
    return ", called from ".join(f"{Path(frame.file).name}:{frame.line}" for frame in writer.frames)


def _describe(dump: Dump, point: DumpPoint) -> Iterator[str]:
    visit = f" (visit {point.visit})" if point.visit > 1 else ""
    yield f"the dump was taken before {dump.thread} ran {short_path(dump.place.file)}:{point.line}{visit}"
    yield from dump.doubts


def save_dump(dump: Dump, path: Path) -> None:
    shared = dict.fromkeys(dump.dynamic_names, dump.shared[DYNAMIC]) | dump.shared
    memories = {f"shared/{name}": memory for name, memory in shared.items()} | {"tmem": dump.tmem}
    arrays: dict[str, Any] = {}
    for key, memory in memories.items():
        arrays[key] = memory.data
        arrays[f"unwritten/{key}"] = memory.marks == Mark.UNWRITTEN
        arrays[f"pending/{key}"] = memory.marks == Mark.PENDING
        arrays[f"writer/{key}"] = memory.writers
        if key != "tmem" and (order := _unswizzling(memory, dump.tiles)) is not None:
            arrays[f"unswizzled/{key}"] = memory.data[order]
    arrays["writers"] = np.array(["", *map(_describe_writer, dump.writers)])
    longest = max((len(barrier.name) for barrier in dump.barriers), default=1)
    fields = [(name, f"U{longest}" if name == "name" else "i8") for name in Barrier._fields]
    arrays["mbarriers"] = np.array(list(map(tuple, dump.barriers)), fields)
    with writing(path) as file:
        np.savez_compressed(file, **arrays)


def _unswizzling(memory: Memory, tiles: Sequence[Tile]) -> NDArray[np.int64] | None:
    """Where each byte lies, if the memory has a swizzled tile."""
    plain = memory.address + np.arange(memory.data.size)
    stored = plain.copy()
    for tile in tiles:
        inside = (tile.address <= plain) & (plain < tile.address + tile.size)
        lines = plain[inside] >> 7
        stored[inside] = plain[inside] ^ lines % (tile.swizzle_span // tile.swizzle_atom) * tile.swizzle_atom
    stored = np.where((memory.address <= stored) & (stored < memory.address + plain.size), stored, plain)
    return None if (stored == plain).all() else stored - memory.address


def _why_no_dump(searches: Sequence[Search], point: DumpPoint) -> str:
    where = f"{short_path(point.file)}:{point.line}"
    cta = f"CTA {point.block[0] if point.block[1:] == (0, 0) else point.block}"
    if not searches:
        return "no kernel that --kernel names was run" if point.kernels else "no kernel was run"
    if not any(search.has_the_block for search in searches):
        return f"no launch has a {cta}"
    if visits := max(search.visits for search in searches):
        return f"{cta} runs {where} only {'once' if visits == 1 else f'{visits} times'}"
    lines = sorted(set().union(*(search.lines_run for search in searches)) - {point.line})
    before, after = (
        [each for each in lines if each < point.line],
        [each for each in lines if each > point.line],
    )
    nearest = ", ".join(map(str, [*before[-_NEAREST:], *after[:_NEAREST]]))
    hint = f"; the nearest lines that {cta} runs are {nearest}" if nearest else ""
    if any(search.has_code for search in searches):
        return f"no thread of {cta} reaches {where}{hint}"
    if nearest:
        return f"{where} has no code in any kernel that was launched{hint}"
    files = sorted({short_path(file) for search in searches for file in search.files})
    return f"{cta} runs no code of {short_path(point.file)}; the kernels that ran are in {first_few(files)}"
