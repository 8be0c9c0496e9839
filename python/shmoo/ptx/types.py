"""PTX's types, and the NumPy dtype that holds each in a register."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class PtxType:
    """Each is in `TYPES`, and there are no others."""

    name: str
    bits: int
    kind: str  # "b", "u", "s", "f" or "pred"
    dtype: np.dtype[Any]

    @cached_property
    def size(self) -> int:
        return self.dtype.itemsize


def raw_dtype(size: int) -> np.dtype[Any]:
    """The dtype that holds `size` bytes without giving them a meaning."""
    return B128 if size == 16 else np.dtype(f"u{size}")


B128 = np.dtype("V16")

# Types that NumPy lacks are held as raw bits: (kind, bits) -> names.
_RAW_TYPES = {
    ("b", 1): "b1",
    ("b", 128): "b128",
    ("u", 4): "u4",
    ("s", 4): "s4",
    ("u", 32): "u16x2",
    ("s", 32): "s16x2",
    ("f", 8): "e4m3 e5m2 e2m3 e3m2 e2m1 ue8m0 ue4m3 e2m1x2",
    ("f", 16): "bf16 e4m3x2 e5m2x2 e2m3x2 e3m2x2 ue8m0x2 e2m1x4",
    ("f", 32): "tf32 f16x2 bf16x2 e4m3x4 e5m2x4 e2m3x4 e3m2x4",
    ("f", 64): "f32x2",
}


def _all_types() -> list[PtxType]:
    types = [PtxType("pred", 1, "pred", np.dtype(np.bool_))]
    for kind, code in (("b", "u"), ("u", "u"), ("s", "i")):
        types += [PtxType(f"{kind}{n}", n, kind, np.dtype(f"{code}{n // 8}")) for n in (8, 16, 32, 64)]
    types += [PtxType(f"f{n}", n, "f", np.dtype(f"f{n // 8}")) for n in (16, 32, 64)]
    for (kind, bits), names in _RAW_TYPES.items():
        types += [PtxType(name, bits, kind, raw_dtype(max(1, bits // 8))) for name in names.split()]
    return types


TYPES: Mapping[str, PtxType] = MappingProxyType({entry.name: entry for entry in _all_types()})


def as_type(kind: PtxType | str) -> PtxType:
    return TYPES[kind] if isinstance(kind, str) else kind
