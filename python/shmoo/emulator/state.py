"""Lets each instruction family keep its own state on a warp, a CTA or a cluster."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, Self, TypeVar

State = TypeVar("State")


class HasState:
    def __init__(self) -> None:
        self._states: dict[Any, Any] = {}

    def state(self, make: Callable[[Self], State]) -> State:
        """The one `make(self)` that belongs to this owner, made on first use."""
        found: State | None = self._states.get(make)
        if found is None:
            found = self._states[make] = make(self)
        return found

    def notify(self, hook: Literal["on_exit", "on_lanes_exit"]) -> None:
        """Call the method of this name on each state that has it."""
        for state in list(self._states.values()):
            if method := getattr(state, hook, None):
                method()

    def drop_state(self) -> None:
        self._states.clear()
