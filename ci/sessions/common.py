"""What the sessions' programs share."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

from shmoo.errors import ShmooError

ROOT = Path(__file__).resolve().parents[2]


def say(message: str) -> None:
    print(f"shmoo: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> None:
    """Run a command that must succeed; `env` is added to the environment."""
    status = subprocess.run(command, env={**os.environ, **(env or {})}, cwd=cwd, check=False).returncode
    if status:
        raise ShmooError(f"`{shlex.join(map(str, command))}` ended with status {status}")


def run_main(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except ShmooError as error:
        say(f"error: {error}")
        sys.exit(2)
