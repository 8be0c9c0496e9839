"""What `tensormap.replace` does to an encoded map."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shmoo.emulator.tma.encoder import check_range
from shmoo.emulator.tma.swizzle import Swizzle
from shmoo.emulator.tma.tensor_map import MAX_RANK, DataType, Interleave, TensorMap, pack, unpack

# The instruction's name for an array, ours, and the largest value that the encoding holds.
ARRAYS = {
    "box_dim": ("box", 0xFFFF),
    "global_dim": ("dims", 1 << 32),
    "global_stride": ("strides", 1 << 64),
    "element_stride": ("element_strides", 0xFFFF),
}
FIELDS = (
    *ARRAYS,
    *(
        "global_address",
        "rank",
        "elemtype",
        "interleave_layout",
        "swizzle_mode",
        "swizzle_atomicity",
        "fill_mode",
    ),
)
# The instruction numbers these three differently from the driver.
_RENUMBERED = {8: DataType.FLOAT32_FTZ, 9: DataType.FLOAT64, 10: DataType.BFLOAT16}


def replace_field(raw: bytes, field: str, axis: int, value: int) -> bytes:
    """The map with one field changed. It may start as zeros, and need not be valid until a copy uses it."""
    tensor_map = unpack(raw) if any(raw) else TensorMap()
    return pack(replace(tensor_map, **_change(tensor_map, field, axis, value)))


def _change(tensor_map: TensorMap, field: str, axis: int, value: int) -> dict[str, Any]:
    if field in ARRAYS:
        name, largest = ARRAYS[field]
        check_range(f"{field}[{axis}]", value, 0, largest)
        return {name: tuple(value if i == axis else old for i, old in enumerate(getattr(tensor_map, name)))}
    match field:
        case "global_address":
            return {"address": value}
        case "rank":
            check_range("rank, counted from zero,", value, 0, MAX_RANK - 1)
            return {"rank": value + 1}
        case "elemtype":
            return {"data_type": _RENUMBERED.get(value) or DataType(value)}
        case "interleave_layout":
            return {"interleave": Interleave(value)}
        case "fill_mode":
            return {"nan_fill": bool(value)}
        case _:
            return {"swizzle": _swizzle(tensor_map.swizzle, field, value)}


def _swizzle(old: Swizzle, field: str, value: int) -> Swizzle:
    """The driver's one enumeration is two fields here: the span, and the atom of the 128-byte span."""
    if field == "swizzle_mode" and value <= Swizzle.B128:
        return max(old, Swizzle.B128) if value == Swizzle.B128 else Swizzle(value)
    if field == "swizzle_atomicity" and old >= Swizzle.B128:
        return Swizzle(Swizzle.B128 + value)
    if field == "swizzle_atomicity" and not value:
        return old
    raise NotImplementedError(f"a {field} of {value} on a map with the swizzle {old.name} is not modelled")
