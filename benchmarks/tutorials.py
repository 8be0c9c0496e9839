"""A Hopper and a Blackwell GEMM from CUTLASS's tutorials: against an old commit, and their sums alone."""

import importlib.metadata
import sys
import timeit

import numpy as np

from benchmarks._releases import PROGRAMS, Comparison, beside_old
from shmoo.chips import BLACKWELL, HOPPER
from shmoo.emulator.units.tensor_core import Product, summation

GOAL_FASTER = 10  # than the old commit; or else
GOAL_SUMS = 2  # times the time of the tensor-core sums alone
FULL_SIZE, STEP = 1024, 256
TUTORIALS = {
    "hopper_tutorial": ("sm_90a", Product("f16", "f16", "f16", summation(HOPPER, "f16"))),
    "blackwell_tutorial": ("sm_100a", Product("f16", "f16", "f32", summation(BLACKWELL, "f16"))),
}


def cutlass_flags() -> list[str]:
    source = importlib.metadata.distribution("nvidia-cutlass").locate_file("cutlass_library/source")
    folders = ("include", "tools/util/include", "examples/cute/tutorial")
    return ["-std=c++17", *(f"-I{source}/{folder}" for folder in folders)]


def sums_seconds(product: Product, size: int, unit: float) -> float:
    """The emulator's bit-exact sums for the whole product, in one call, of multiples of `unit`."""
    values = np.random.default_rng(0).integers(-1, 2, (2, size, size)) * unit
    a, b = values.astype(np.float16).view(np.uint16)
    return min(timeit.repeat(lambda: product(a, b, None), number=1, repeat=3))


def main() -> int:
    comparison = Comparison(__doc__)
    size = max(1, round(FULL_SIZE * comparison.scale ** (1 / 3) / STEP)) * STEP
    for name, (arch, product) in TUTORIALS.items():
        new, old = comparison.check(
            [str(PROGRAMS / f"{name}.cu"), "--arch", arch, *cutlass_flags()], size, STEP
        )
        launches, sums = new["launches"], sums_seconds(product, size, unit=1)
        print(f"{name} at {size}: launches {beside_old('launches', new, old)}")
        print(f"  a second launch {beside_old('again', new, old)}")
        print(f"  so parsing, decoding and other first use take {launches - new['again']:.2g} s")
        print(f"  with fractions for data, its sums would take {sums_seconds(product, size, unit=0.3):.3g} s")
        text = f"  {launches / sums:.1f}x the {sums:.3g} s of its sums alone"
        met = launches <= GOAL_SUMS * sums or old.get("launches", 0) >= GOAL_FASTER * launches
        if met or old:
            comparison.goal(f"{text}; goal {GOAL_FASTER}x faster, or {GOAL_SUMS}x the sums", met)
        else:
            print(text)
    return comparison.exit_status()


if __name__ == "__main__":
    sys.exit(main())
