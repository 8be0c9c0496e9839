"""A case's inputs on the host, and their fp32 product."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import torch
import ttnn

from shmoo.probe import Skip
from shmoo.tenstorrent.plan import DTYPE_NAMES, Config, Shape

# An fp32 value, its bf16 copy, and ttnn's working copies while it tiles them.
_HOST_BYTES_PER_VALUE = 16


def to_tiles(values: torch.Tensor, number_format: str) -> ttnn.Tensor:
    """A host tensor in the device's layout. Like `from_torch(device=...)`, it rounds to bf16 first."""
    dtype = getattr(ttnn, DTYPE_NAMES[number_format])
    return ttnn.from_torch(values.bfloat16(), dtype=dtype, layout=ttnn.TILE_LAYOUT)


@dataclass(frozen=True)
class Operands:
    x: torch.Tensor
    w: torch.Tensor
    w_tiles: ttnn.Tensor

    @cached_property
    def x_tiles(self) -> ttnn.Tensor:
        return to_tiles(self.x, "bf16")

    @cached_property
    def reference(self) -> torch.Tensor:
        return self.x[0, 0] @ self.w


def operands_of(config: Config) -> Operands:
    """Each configuration has its own order of rows, so that a product left in memory by another is wrong."""
    shared = _random_operands(config.shape, config.weights)
    generator = torch.Generator().manual_seed(zlib.crc32(repr(config).encode()))
    x = shared.x[:, :, torch.randperm(config.shape.m, generator=generator)]
    return replace(shared, x=x)


# Tiling the weights costs more than the rest of a mock case, and consecutive cases share them.
@lru_cache(maxsize=1)
def _random_operands(shape: Shape, weights: str) -> Operands:
    """x = randn and w = randn / sqrt(K), so that the product has unit variance."""
    needed = _HOST_BYTES_PER_VALUE * (shape.m * shape.k + shape.k * shape.n + shape.m * shape.n)
    if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise Skip(f"the operands of {shape} need about {needed >> 30} GiB, more than this host's memory")
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(1, 1, shape.m, shape.k, generator=generator)
    w = torch.randn(shape.k, shape.n, generator=generator).div_(shape.k**0.5)
    return Operands(x, w, to_tiles(w, weights))
