"""Timing `shmoo check` as it is now and as it was at an old commit, on one core, compiling excluded."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shmoo.toolchains import cache_dir

OLD_COMMIT = "a7166ed"
ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "benchmarks/programs"

# The command line, which then says where it was imported from and how much memory it took itself.
_CHECK = """
import resource, sys
from shmoo.cli import main
status = main.main(sys.argv[1:])
print(f"imported from {main.__file__}\\npeak KiB: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}")
sys.exit(status)
"""
_FIGURE = re.compile(r"^([\w ,]+): ([\d.]+)$", re.MULTILINE)


class Release(NamedTuple):
    rounds: int
    folder: Path | None = None  # None for the installed one

    def check(self, words: Sequence[str], size: int) -> dict[str, float]:
        """The median of each figure that the program prints, and of `process` seconds and `peak KiB`."""
        runs = [self.check_once(words, size) for _ in range(self.rounds)]
        return {name: statistics.median(run[name] for run in runs) for name in runs[0]}

    def check_once(self, words: Sequence[str], size: int) -> dict[str, float]:
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(cache_dir() / "benchmarks/bytecode")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        if self.folder:
            environment |= {"PYTHONPATH": str(self.folder), "SHMOO_CACHE_DIR": str(self.folder / "cache")}
        command = [sys.executable, "-c", _CHECK, "check", *words, "--timeout", "36000", "--", str(size)]
        started = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{words[0]} does not pass at size {size}:\n{done.stderr}")
        if self.folder and f"imported from {self.folder}" not in done.stdout:
            sys.exit(f"an editable install of shmoo hides the old release in {self.folder}")
        return {"process": seconds, **{name: float(value) for name, value in _FIGURE.findall(done.stdout)}}


class Comparison:
    """Reads the script's options, and collects its goals."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument(
            "--scale", type=float, default=1.0, help="do this share of the work, such as 0.01"
        )
        parser.add_argument("--no-old", action="store_true", help=f"leave out commit {OLD_COMMIT}")
        options = parser.parse_args()
        if not 0 < options.scale <= 1:
            parser.error("--scale must be above 0, and at most 1")
        self.scale: float = options.scale
        self.new = Release(rounds=3)
        self.old = None if options.no_old else Release(rounds=1, folder=_old_release())
        self._missed = False
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    def check(
        self, words: Sequence[str], size: int, smallest: int
    ) -> tuple[Mapping[str, float], Mapping[str, float]]:
        """The new figures and the old, if any. A run at the smallest size compiles the program first."""
        for release in filter(None, (self.new, self.old)):
            release.check_once(words, smallest)
        return self.new.check(words, size), self.old.check(words, size) if self.old else {}

    def goal(self, text: str, met: bool) -> None:
        self._missed |= not met
        print(f"{text}: {'not judged at this scale' if self.scale < 1 else 'met' if met else 'MISSED'}")

    def exit_status(self) -> int:
        if not self.old:
            print(f"commit {OLD_COMMIT} was left out, so no goal against it was measured")
        return int(self._missed and self.scale == 1)


def beside_old(name: str, new: Mapping[str, float], old: Mapping[str, float]) -> str:
    return f"{new[name]:.3g} s" + (f", was {old[name]:.3g} s ({old[name] / new[name]:.1f}x)" if old else "")


def export(commit: str, folder: Path, remedy: str = "") -> Path:
    archive = folder / f"{commit}.tar.gz"
    command = ["git", "-C", str(ROOT), "archive", "--prefix=shmoo/", f"--output={archive}", commit]
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"this checkout lacks commit {commit}: fetch the whole history{remedy}")
    return archive


def _old_release() -> Path:
    """Built from git's history on first use, without its CUDA diagnostics."""
    folder = cache_dir() / f"benchmarks/{OLD_COMMIT}-{sys.implementation.cache_tag}"
    if folder.exists():
        return folder
    print(f"building commit {OLD_COMMIT} in {folder}", flush=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        archive, built = export(OLD_COMMIT, Path(scratch), ", or pass --no-old"), Path(scratch, "built")
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={built}"]
        if subprocess.run(
            [*install, archive], env={**os.environ, "SHMOO_CUDA": "OFF"}, check=False
        ).returncode:
            sys.exit(f"cannot build commit {OLD_COMMIT}")
        built.rename(folder)
    return folder
