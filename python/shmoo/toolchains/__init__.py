"""CUDA toolkits and user-mode drivers: the installed ones, and locked ones fetched on demand."""

from shmoo.toolchains.cache import cache_dir
from shmoo.toolchains.toolkit import Toolkit, find_toolkit

__all__ = ["Toolkit", "cache_dir", "find_toolkit"]
