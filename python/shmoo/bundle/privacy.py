"""Keeps the user's name, the host's name and secrets from the environment out of a bundle."""

import contextlib
import getpass
import os
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|CREDENTIAL|COOKIE|AUTH|(^|_|API)KEY(_|$)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_SHORTEST_SECRET = 6
# Names that identify nobody, and that are common words in source code.
_GENERIC = frozenset(
    (
        "root",
        "user",
        "admin",
        "nobody",
        "shmoo",
        "ubuntu",
        "debian",
        "runner",
        "test",
        "localhost",
        "cuda",
        "gpu",
    )
)
_SHORTEST_NAME = 3


@dataclass(frozen=True)
class _Private:
    """Patterns for one private string. One that is None never matches."""

    what: str
    placeholder: str
    in_results: str
    in_text: str | None
    in_binary: str | None  # stricter: among a binary's bytes, a short word turns up by chance


class Privacy:
    def __init__(self, user: str, host: str, home: str, variables: Mapping[str, str]) -> None:
        self._items = [
            *_secrets(variables),
            *_home(home),
            *_name(host, "this machine's name", "<host>"),
            *_name(host.partition(".")[0], "this machine's name", "<host>"),
            *_name(user, "your user name", "<user>"),
        ]

    @classmethod
    def of_this_machine(cls) -> "Privacy":
        user = ""
        with contextlib.suppress(KeyError, OSError):  # an id with no account has no name
            user = getpass.getuser()
        return cls(user, socket.gethostname(), str(Path.home()), os.environ)

    def redact(self, text: str) -> str:
        for private in self._items:
            text = re.sub(private.in_results, private.placeholder, text)
        return text

    def found_in(self, data: bytes) -> str | None:
        """What is private in a file that must not be changed, said without repeating it."""
        for private in self._items:
            pattern = private.in_binary if b"\0" in data else private.in_text
            if pattern and re.search(os.fsencode(pattern), data):
                return private.what
        return None


def is_dsl_file(path: Path) -> bool:
    """The CuTe DSL's licence forbids passing its files on."""
    return any(part.startswith("nvidia_cutlass_dsl") for part in path.resolve().parts)


def _secrets(variables: Mapping[str, str]) -> Iterator[_Private]:
    for name, value in variables.items():
        # A value that is a path, as in SSH_AUTH_SOCK, only says where the secret is.
        named = [value] if _SECRET_NAME.search(name) and not os.path.lexists(value) else []
        for secret in (*named, *_URL_PASSWORD.findall(value)):
            if len(secret) >= _SHORTEST_SECRET:
                pattern = re.escape(secret)
                in_binary = pattern if len(secret) >= 2 * _SHORTEST_SECRET else None
                yield _Private(f"the secret in ${name}", "<secret>", pattern, pattern, in_binary)


def _home(home: str) -> Iterator[_Private]:
    if home not in ("/", "/tmp"):
        folder = rf"{re.escape(home)}(?![\w.-])"
        telling = folder if _identifies(Path(home).name) else None
        yield _Private("your home folder", "~", folder, telling, telling)


def _name(name: str, what: str, placeholder: str) -> Iterator[_Private]:
    if _identifies(name):
        word = rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])"
        yield _Private(what, placeholder, word, word, re.escape(f"/{name}/"))


def _identifies(name: str) -> bool:
    return len(name) >= _SHORTEST_NAME and name.lower() not in _GENERIC
