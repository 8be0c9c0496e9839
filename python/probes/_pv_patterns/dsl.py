"""Compiles the CuTe DSL kernel on any machine, and runs it on torch tensors where there is an NVIDIA GPU."""

from collections.abc import Callable
from functools import cache
from typing import Any

from cuda.bindings.driver import CUstream
from cutlass import BFloat16, Float32, cute
from cutlass.cute.runtime import from_dlpack, make_fake_compact_tensor, make_fake_stream

from . import dsl_sm90, dsl_sm100
from .problem import KEYS, QUERIES

_LAUNCHERS = {"sm_90a": dsl_sm90.launch, "sm_100a": dsl_sm100.launch}
_ALIGNMENT = 16


@cache
def compiled(arch: str, head_dim: int, v_major: str) -> Callable[..., Any]:
    """Needs no driver."""

    def fake(dtype: type, rows: int, row_major: bool = True) -> cute.Tensor:
        order = (1, 0) if row_major else (0, 1)
        return make_fake_compact_tensor(dtype, (rows, head_dim), stride_order=order, assumed_align=_ALIGNMENT)

    tensors = (
        fake(BFloat16, QUERIES),
        fake(BFloat16, KEYS),
        fake(BFloat16, KEYS, v_major == "mn"),
        fake(Float32, QUERIES),
    )
    kernel: Callable[..., Any] = cute.compile(
        _LAUNCHERS[arch], *tensors, make_fake_stream(), options=f"--gpu-arch {arch}"
    )
    return kernel


def run(kernel: Callable[..., Any], tensors: tuple[Any, ...], stream: int) -> None:
    """Launches on Q, K, V and O, which are torch tensors on the GPU."""
    kernel(*(from_dlpack(tensor, assumed_align=_ALIGNMENT) for tensor in tensors), CUstream(stream))
