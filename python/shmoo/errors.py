"""Errors that are the user's to fix."""

import difflib
import re
from collections.abc import Iterable

_MOST_LISTED = 16
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class ShmooError(Exception):
    """Bad usage or a broken environment: shown as one message, with exit status 2."""


def unknown(what: str, given: object, valid: Iterable[object]) -> ShmooError:
    """The error for a name or number that is not among the valid ones, naming the nearest that is."""
    names = [str(name) for name in valid]
    if not names:
        return ShmooError(f"unknown {what} {str(given)!r}: there are none")
    listed = f" (valid: {', '.join(names)})" if len(names) <= _MOST_LISTED else ""
    return ShmooError(f"unknown {what} {str(given)!r}; did you mean {_nearest(str(given), names)!r}?{listed}")


def _nearest(given: str, names: list[str]) -> str:
    numbers = list(filter(_NUMBER.fullmatch, names))
    if numbers and _NUMBER.fullmatch(given):
        return min(numbers, key=lambda name: abs(float(name) - float(given)))
    return max(names, key=lambda name: difflib.SequenceMatcher(None, given.lower(), name.lower()).ratio())
