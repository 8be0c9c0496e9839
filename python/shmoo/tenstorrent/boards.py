"""The boards we know: their published limits, and the descriptors that ttnn's mock device reads.

A board's core grid and DRAM bank count are not here. ttnn derives them, and we ask the open device.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType


@dataclass(frozen=True)
class Chip:
    """Tenstorrent's published figures for one architecture."""

    name: str
    clock_hz: float
    dram_bytes_per_s_per_bank: float
    l1_bytes: int


WORMHOLE = Chip("wormhole_b0", clock_hz=1.0e9, dram_bytes_per_s_per_bank=288e9 / 12, l1_bytes=1_499_136)
BLACKHOLE = Chip("blackhole", clock_hz=1.35e9, dram_bytes_per_s_per_bank=512e9 / 8, l1_bytes=1_572_864)
CHIPS: Mapping[str, Chip] = MappingProxyType({chip.name: chip for chip in (WORMHOLE, BLACKHOLE)})


@dataclass(frozen=True)
class Board:
    """A product: a chip, less the units that were fused off ("harvested"), given by their indices."""

    name: str
    chip: Chip
    product_code: int
    harvested_tensix_lines: tuple[int, ...]
    harvested_dram_banks: tuple[int, ...] = ()
    harvested_ethernet_cores: tuple[int, ...] = ()
    harvested_pcie_cores: tuple[int, ...] = ()

    def descriptor(self) -> str:
        """The cluster descriptor of a host with this one board, in YAML's JSON subset."""
        harvesting = {
            "noc_translation": True,
            "harvest_mask": _mask(self.harvested_tensix_lines),
            "dram_harvesting_mask": _mask(self.harvested_dram_banks),
            "eth_harvesting_mask": _mask(self.harvested_ethernet_cores),
            "pcie_harvesting_mask": _mask(self.harvested_pcie_cores),
        }
        # The driver reads the product from the board id, above the 36 bits of the serial number.
        identity = [{"board_id": self.product_code << 36}, {"board_type": self.name}, {"chips": [0]}]
        cluster = {
            "arch": {0: self.chip.name},
            "chips": {0: [0, 0, 0, 0]} if self.chip is WORMHOLE else {},
            "chips_with_mmio": [{0: 0}],
            "ethernet_connections": [],
            "harvesting": {0: harvesting},
            "boards": [identity],
        }
        return json.dumps(cluster, indent=1)


def _mask(indices: tuple[int, ...]) -> int:
    return sum(1 << index for index in indices)


_N150 = Board("n150", WORMHOLE, product_code=0x18, harvested_tensix_lines=(5,))
_P100 = Board(
    "p100",
    BLACKHOLE,
    product_code=0x43,
    harvested_tensix_lines=(6, 7),
    harvested_dram_banks=(3,),
    harvested_ethernet_cores=tuple(range(14)),
    harvested_pcie_cores=(1,),
)
_P150 = Board(
    "p150",
    BLACKHOLE,
    product_code=0x41,
    harvested_tensix_lines=(6, 7),
    harvested_ethernet_cores=(5, 8),
    harvested_pcie_cores=(1,),
)
BOARDS: Mapping[str, Board] = MappingProxyType({board.name: board for board in (_N150, _P100, _P150)})
