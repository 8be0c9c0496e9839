"""Reproducible diagnostics for accelerator kernels.

The public Python interface is `shmoo.probe`, `shmoo.diagnose` and the pytest plugin. All else is private.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shmoo.diagnosis import diagnose

__all__ = ["__version__", "diagnose"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Loaded on first use: NumPy alone would take a third of the command line's start-up time.
    if name == "diagnose":
        from shmoo.diagnosis import diagnose

        return diagnose
    raise AttributeError(f"module 'shmoo' has no attribute {name!r}")
