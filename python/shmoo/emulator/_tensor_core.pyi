import numpy as np
from numpy.typing import NDArray

def fused_sums(
    a: NDArray[np.float32],
    a_min_exponent: int,
    b: NDArray[np.float32],
    b_min_exponent: int,
    c: NDArray[np.float32],
    block: int,
    kept_bits: int,
    lowest_alignment: int,
    result_bits: int,
    result_min_exponent: int,
    round_to_nearest: bool,
) -> NDArray[np.float32]: ...
def fma_chain(
    a: NDArray[np.float64], b: NDArray[np.float64], c: NDArray[np.float64], rounding: str
) -> NDArray[np.float64]: ...
