"""The emulator's bit-exact sums for a 1024^3 bf16 product, beside NumPy's inexact ones. Goal: under 10 s."""

import sys
import time
from collections.abc import Callable

import ml_dtypes
import numpy as np

from shmoo.emulator.tensor_core import Product, hopper_summation

GOAL_SECONDS = 10
SIZE = 1024


def cpu_seconds(action: Callable[[], object]) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def main() -> int:
    a, b = np.random.default_rng(0).normal(size=(2, SIZE, SIZE)).astype(ml_dtypes.bfloat16)
    product = Product("bf16", "bf16", "f32", hopper_summation("bf16"))
    exact = cpu_seconds(lambda: product(a.view(np.uint16), b.view(np.uint16), None))
    plain = cpu_seconds(lambda: np.einsum("mk,nk->mn", a.astype(np.float32), b.astype(np.float32)))
    print(
        f"bit-exact sums: {exact:.2f} CPU-s, {exact / plain:.1f}x NumPy's einsum in f32 ({plain:.2f} CPU-s)"
    )
    return 0 if exact < GOAL_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
