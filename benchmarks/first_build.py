"""A first build of the wheel, CUDA diagnostics and all: the latest commit against an old one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks._releases import OLD_COMMIT, export

ROUNDS = 2


def build_seconds(archive: Path) -> float:
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    command += ["--no-cache-dir", f"--wheel-dir={archive.parent}", str(archive)]
    started = time.perf_counter()
    if subprocess.run(command, env={**os.environ, "CCACHE_DISABLE": "1"}, check=False).returncode:
        sys.exit(f"cannot build {archive.name}")
    return time.perf_counter() - started


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        archives = [export(commit, Path(scratch)) for commit in ("HEAD", OLD_COMMIT)]
        rounds = [[build_seconds(archive) for archive in archives] for _ in range(ROUNDS)]
    new, old = map(min, zip(*rounds, strict=True))
    verdict = "met" if new <= old else "MISSED"
    print(f"a first build takes {new:.0f} s, was {old:.0f} s ({new / old:.2f}x); goal no longer: {verdict}")
    return int(new > old)


if __name__ == "__main__":
    sys.exit(main())
