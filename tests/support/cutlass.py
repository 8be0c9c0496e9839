"""The C++ headers and tutorials that the nvidia-cutlass package ships."""

import importlib.metadata
from pathlib import Path


def cutlass_source():
    return Path(importlib.metadata.distribution("nvidia-cutlass").locate_file("cutlass_library/source"))


def cutlass_flags():
    return ["-std=c++17", f"-I{cutlass_source() / 'include'}", f"-I{cutlass_source() / 'tools/util/include'}"]


def tutorial(generation, name):
    return cutlass_source() / "examples/cute/tutorial" / generation / name
