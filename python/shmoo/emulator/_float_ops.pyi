from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

class Operator:
    __members__: ClassVar[dict[str, Operator]]

class Rounding:
    __members__: ClassVar[dict[str, Rounding]]

class Clamp:
    __members__: ClassVar[dict[str, Clamp]]

class Format:
    def __init__(self, exponent_bits: int, fraction_bits: int, size: int, largest: int) -> None: ...
    @property
    def size(self) -> int: ...

class Operation:
    def __init__(
        self,
        operator: Operator,
        sources: Sequence[Format],
        result: Format,
        dtype: np.dtype[Any],
        rounding: Rounding,
        clamp: Clamp,
        flush_sources: bool,
        flush_result: bool,
        finite: bool,
        keep_payload: bool,
        nan_wins: bool,
    ) -> None: ...
    def __call__(self, *operands: NDArray[Any]) -> NDArray[Any]: ...
