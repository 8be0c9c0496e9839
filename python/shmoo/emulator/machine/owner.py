"""Lets each unit keep its own state on a warp, a CTA or a cluster."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

State = TypeVar("State")


class _States(dict[Callable[[Any], Any], Any]):
    def __init__(self, owner: Owner) -> None:
        self._owner = weakref.ref(owner)

    def __missing__(self, make: Callable[[Any], Any]) -> Any:
        state = self[make] = make(self._owner())
        return state


class Owner:
    if TYPE_CHECKING:

        def state(self, make: Callable[[Self], State], /) -> State:
            """The one `make(self)` that belongs to this owner, made on first use."""

    def __init__(self) -> None:
        self._states = _States(self)
        if not TYPE_CHECKING:  # An asynchronous instruction asks several times, so this runs no Python.
            self.state = self._states.__getitem__
        self.exit_hooks: list[Callable[[], None]] = []  # called when its last thread has exited

    def run_exit_hooks(self) -> None:
        while self.exit_hooks:
            self.exit_hooks.pop(0)()

    def drop_state(self) -> None:
        self._states.clear()
        self.exit_hooks.clear()
