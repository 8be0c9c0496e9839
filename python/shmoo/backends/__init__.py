"""Where cases run."""

from shmoo.backends.base import Backend
from shmoo.backends.diagnostics import diagnostic_sources

__all__ = ["create_backends", "diagnostic_sources"]


def create_backends() -> dict[str, Backend]:
    from shmoo.backends import cuda, emulator, host, tenstorrent

    kinds = (cuda.Cuda, emulator.Emulator, host.Compile, host.Host, *tenstorrent.BACKENDS)
    return {kind.name: kind() for kind in kinds}
