"""Where in the code, and by whom, something is done. These outlive the warps that they name."""

from __future__ import annotations

import msgspec

from shmoo.ptx.function import Function
from shmoo.ptx.ir import Statement


class Site(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """One instruction."""

    code: int  # the number of its function on the device
    index: int
    function: Function
    name: str = ""  # the start of its opcode, by which it was decoded

    @property
    def statement(self) -> Statement:
        return self.function.statements[self.index]

    @property
    def opcode(self) -> str:
        return self.statement.opcode


class Act(msgspec.Struct, frozen=True, gc=False):
    """Some lanes of a warp, at an instruction."""

    site: Site
    calls: tuple[Site, ...]  # that led to its function, innermost first
    cta: int  # in order of launch
    warp: int
    lanes: int

    def by(self, lanes: int) -> Act:
        return Act(self.site, self.calls, self.cta, self.warp, lanes)

    def at(self, site: Site) -> Act:
        return Act(site, self.calls, self.cta, self.warp, self.lanes)
