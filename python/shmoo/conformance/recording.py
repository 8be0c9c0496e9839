"""What a GPU did with one family's cases, small enough to keep under version control."""

from __future__ import annotations

import base64
import json
import lzma
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from shmoo.conformance.case import Case, Result, difference

SUFFIX = ".json.xz"


@dataclass(frozen=True)
class Entry:
    """Digests stand for a case and its outputs; the bytes are kept only where a digest will not do."""

    inputs: str
    status: int
    outputs: str
    contents: dict[str, str] | None = None

    @classmethod
    def of(cls, case: Case, result: Result, keep_outputs: bool = False) -> Entry:
        contents = None
        if keep_outputs or case.compare:
            contents = {name: base64.b64encode(data).decode() for name, data in result.outputs.items()}
        return cls(case.digest(), result.status, result.digest(), contents)

    def result(self) -> Result:
        contents = self.contents or {}
        return Result(self.status, {name: base64.b64decode(text) for name, text in contents.items()})


@dataclass(frozen=True)
class Recording:
    family: str
    seed: int
    device: Mapping[str, Any]
    entries: Mapping[str, Entry]

    @classmethod
    def of(
        cls,
        family: str,
        seed: int,
        device: Mapping[str, Any],
        runs: Iterable[tuple[Case, Result]],
        keep_outputs: bool = False,
    ) -> Recording:
        entries = {case.name: Entry.of(case, result, keep_outputs) for case, result in runs}
        return cls(family, seed, device, entries)

    @classmethod
    def load(cls, path: Path) -> Recording:
        try:
            fields = json.loads(lzma.decompress(path.read_bytes()))
            fields["entries"] = {name: Entry(**entry) for name, entry in fields["entries"].items()}
            return cls(**fields)
        except (OSError, lzma.LZMAError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot read the recording {path}: {error}") from None

    def save(self, path: Path, preset: int = 6) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.compress(json.dumps(asdict(self)).encode(), preset=preset))

    def difference(self, case: Case, got: Result) -> str | None:
        """How `got` departs from what the GPU did with this case, or None if it does not."""
        entry = self.entries.get(case.name)
        if entry is None or entry.inputs != case.digest():
            return "the generator has changed since the recording; record it again"
        if entry.contents is not None or entry.status or got.status:
            return difference(case, got, entry.result())
        return None if got.digest() == entry.outputs else "the outputs differ from the GPU's"
