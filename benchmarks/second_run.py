"""Whether a second `nox -s blackwell` rebuilds anything. Goal: no file that the first built is touched."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from shmoo.toolchains import cache_dir

ROOT = Path(__file__).resolve().parent.parent
PRODUCTS = ("*.o", "*.so", "*.ptx", "program")
SWEEP = (
    "--local",
    "tma_load",
    "--set",
    "NUM_THREADS=32",
    "--set",
    "HD_VAL=16",
    "--json",
    "results/bench.json",
)


def run_session(nox: str) -> float:
    started = time.perf_counter()
    subprocess.run([nox, "-s", "blackwell", "--", *SWEEP], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def products() -> dict[Path, int]:
    folders = (ROOT / "build", ROOT / "python", cache_dir())
    return {
        file: file.stat().st_mtime_ns
        for folder in folders
        for name in PRODUCTS
        for file in folder.rglob(name)
    }


def main() -> int:
    nox = shutil.which("nox")
    if nox is None:
        sys.exit("there is no nox on the PATH")
    first = run_session(nox)
    before = products()
    second = run_session(nox)
    rebuilt = [file for file, written in products().items() if before.get(file) != written]
    print(f"first run {first:.0f} s, second {second:.0f} s; {len(rebuilt)} of {len(before)} products rebuilt")
    print(*rebuilt, sep="\n")
    return 1 if rebuilt or not before else 0


if __name__ == "__main__":
    sys.exit(main())
