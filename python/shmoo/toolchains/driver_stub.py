"""Linking against the driver's API on a machine with no driver. The toolkit's wheels ship no stub library."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from shmoo.toolchains.build_cache import cached_build
from shmoo.toolchains.nvcc import run_nvcc, toolchain_identity
from shmoo.toolchains.toolkit import Toolkit


def driver_link_flags(toolkit: Toolkit) -> list[str]:
    """Flags that resolve the calls in cuda.h at link time, and leave them to the real libcuda at run time."""

    def build(folder: Path) -> Iterable[str]:
        header = toolkit.include_dir / "cuda.h"
        calls = set(re.findall(r"\bcu[A-Z]\w+", header.read_text(encoding="utf-8", errors="replace")))
        names = sorted({call + suffix for call in calls for suffix in ("", "_ptds", "_ptsz")})
        with tempfile.TemporaryDirectory(prefix="shmoo-") as name:
            source, library = Path(name, "stub.c"), Path(name, "libcuda.so")
            source.write_text("".join(f"void {call}(void) {{}}\n" for call in names))
            options = ["--shared", "--cudart=none", "--cudadevrt=none", "--no-device-link"]
            command = [*options, "-Xlinker=-soname,libcuda.so.1", str(source), "-o", str(library)]
            run_nvcc(toolkit, command, Path(name), failure="cannot build a stub of libcuda")
            (folder / library.name).write_bytes(library.read_bytes())
        return [str(header)]

    return [f"-L{cached_build([*toolchain_identity(toolkit), 'driver stub'], build)}", "-lcuda"]
