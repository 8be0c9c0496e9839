"""Runs SentryWard, a static checker of PTX, on a launch that is described to it by hand."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentryward

CLEAN = "race_free"
FINDINGS = ("not_wellsynced", "potential_race", "invalid_lifecycle")

_TRY_WAIT = re.compile(
    r"\{ \.reg \.pred (\w+);\s+(mbarrier\.try_wait[^;]*;)\s+selp\.[ub]32 (%r\d+), 1, 0, \1; \}"
)


def with_plain_waits(ptx: str) -> str:
    """Loop around each try_wait inside its own block: the one form that SentryWard takes for a wait."""
    return _TRY_WAIT.sub(r"{ .reg .pred \1;\nAGAIN: \2\n@!\1 bra AGAIN;\nmov.u32 \3, 1; }", ptx)


class Pointer:
    """A parameter that points to global memory of its own."""


@dataclass(frozen=True)
class TensorMap:
    """A dense matrix of 16-bit elements under the 128-byte swizzle. Sizes are (columns, rows)."""

    shape: tuple[int, int]
    box: tuple[int, int]


@dataclass(frozen=True)
class Scalars:
    """A parameter of integers. None need be given where its value decides nothing."""

    values: tuple[int, ...] = ()
    type: str = "u32"


Parameter = Pointer | TensorMap | Scalars


@dataclass(frozen=True)
class Launch:
    entry: str  # a part of the kernel's mangled name
    threads: int
    parameters: Sequence[Parameter]
    grid: tuple[int, int] = (1, 1)
    cluster: int = 1
    shared_bytes: int = 0

    def described(self, ptx: str) -> dict[str, Any]:
        (entry,) = (name for name in re.findall(r"\.entry (\w+)", ptx) if self.entry in name)
        launch = {"grid_dim": [*self.grid, 1], "block_dim": [self.threads, 1, 1]}
        records: dict[str, list[dict[str, Any]]] = {
            "declarations": [],
            "arguments": [],
            "tma_descriptors": [],
        }
        for index, parameter in enumerate(self.parameters):
            for section, record in _records(parameter, f"object{index}"):
                records[section].append({"parameter": index, **record})
        return {
            "schema": "spverify.kernel-input/v1",
            "entry": entry,
            "launch": {
                **launch,
                "cluster_dim": [self.cluster, 1, 1],
                "dynamic_shared_bytes": self.shared_bytes,
            },
            **records,
        }


def _records(parameter: Parameter, name: str) -> list[tuple[str, dict[str, Any]]]:
    if isinstance(parameter, Pointer):
        return [("declarations", {"type": "pointer", "space": "global", "object": name})]
    if isinstance(parameter, Scalars):
        return [
            ("arguments", {"offset": 4 * place, "type": parameter.type, "value": value})
            for place, value in enumerate(parameter.values)
        ]
    descriptor = {
        "object": name,
        "element_type": "u16",
        "rank": 2,
        "global_shape": parameter.shape,
        "global_strides_bytes": [2 * parameter.shape[0]],
        "box_shape": parameter.box,
        "element_strides": [1, 1],
        "swizzle": "128B",
        "interleave": "none",
        "oob_fill": "zero",
    }
    return [("declarations", {"type": "tensor_map", "object": name}), ("tma_descriptors", descriptor)]


def verdict(ptx: str, launch: Launch) -> str:
    """CLEAN, one of FINDINGS, or the reason why SentryWard stopped."""
    with tempfile.TemporaryDirectory() as name:
        kernel, description = Path(name, "kernel.ptx"), Path(name, "input.json")
        kernel.write_text(ptx)
        description.write_text(json.dumps(launch.described(ptx)))
        return str(sentryward.verify(kernel, input=description)["result"])


def mutation_launch(subject: str, entry: str = "kernel") -> Launch:
    """The launch of a tcgen05 kernel in tests/mutation/kernels."""
    if subject == "tcgen05_chain":
        return Launch(entry, 128, [Pointer()], grid=(2, 1), cluster=2)
    return Launch(entry, 192, [TensorMap((192, 128), (64, 64)), TensorMap((192, 16), (64, 16)), Pointer()])
