"""The PTX around the instruction under test: registers come from `inputs` and go to `out`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

POISON = 0xCD
_VECTOR_BYTES = 16

# Leaves the 1024-aligned start of the copy in %base. Needs the parameters `image` and `image_bytes`.
FILL_SHARED = """\
mov.u32 %base, pool;
add.u32 %base, %base, 1023;
and.b32 %base, %base, 0xfffffc00;
ld.param.u64 %pointer, [image];
ld.param.u32 %size, [image_bytes];
mov.u32 %step, %ntid.x;
shl.b32 %step, %step, 4;
shl.b32 %offset, %thread, 4;
fill:
cvt.u64.u32 %address, %offset;
add.u64 %address, %address, %pointer;
ld.global.v4.b32 {%t0, %t1, %t2, %t3}, [%address];
add.u32 %shared, %base, %offset;
st.shared.v4.b32 [%shared], {%t0, %t1, %t2, %t3};
add.u32 %offset, %offset, %step;
setp.lt.u32 %p, %offset, %size;
@%p bra fill;
fence.proxy.async;
bar.sync 0;
"""
FILL_PARAMETERS = (".u64 image", ".u32 image_bytes")
ALIGNMENT_SLACK = 1024


def vector(first: int, count: int) -> str:
    return "{" + ", ".join(f"%x{index}" for index in range(first, first + count)) + "}"


def padded(registers: int, width: int = 4) -> int:
    """How many registers a thread loads or stores, since it moves whole vectors."""
    return -(-registers * width // _VECTOR_BYTES) * _VECTOR_BYTES // width


def kernel(
    body: str,
    loaded: int,
    stored: int,
    *,
    parameters: Sequence[str] = (),
    width: int = 4,
    target: str = "sm_90",
) -> str:
    """Loads the first `loaded` registers %x, runs the body and stores the first `stored` of them."""
    declared = ", ".join(f".param {parameter}" for parameter in (".u64 inputs", ".u64 out", *parameters))
    return f"""\
.version 8.7
.target {target}
.address_size 64
.extern .shared .align 16 .b8 pool[];
.visible .entry kernel({declared})
{{
.reg .pred %p;
.reg .b32 %thread, %base, %size, %step, %offset, %shared, %t<4>;
.reg .b64 %pointer, %address, %w<3>;
.reg .b{8 * width} %x<{padded(max(loaded, stored), width)}>;
mov.u32 %thread, %tid.x;
{_transfer("inputs", "ld.global.{type} {registers}, {address};", loaded, width)}
{body}
{_transfer("out", "st.global.{type} {address}, {registers};", stored, width)}
ret;
}}
"""


def _transfer(parameter: str, template: str, count: int, width: int) -> str:
    per_vector = _VECTOR_BYTES // width
    lines = [
        f"ld.param.u64 %pointer, [{parameter}];",
        f"mad.wide.u32 %address, %thread, {padded(count, width) * width}, %pointer;",
    ]
    for first in range(0, count, per_vector):
        address, registers = f"[%address+{first * width}]", vector(first, per_vector)
        lines.append(
            template.format(type=f"v{per_vector}.b{8 * width}", registers=registers, address=address)
        )
    return "\n".join(lines)


def register_inputs(threads: int, *fragments: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each thread's share of each fragment in turn, as `kernel` loads them."""
    rows = np.concatenate([fragment.reshape(threads, -1) for fragment in fragments], axis=1)
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % _VECTOR_BYTES)))


def register_outputs(threads: int, stored: int, width: int = 4) -> NDArray[np.uint8]:
    return np.full(threads * padded(stored, width) * width, POISON, np.uint8)
