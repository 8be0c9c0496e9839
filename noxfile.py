"""The project's commands; `nox -l` lists them. The longer ones are programs in ci/sessions."""

import os
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
FETCHING = ("filelock", "packaging", "pip", "platformdirs", "py-rattler")

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"


def has_venv(session: nox.Session) -> bool:
    return session.venv_backend != "none"


def run_program(session: nox.Session, name: str, *arguments: str) -> None:
    """Run ci/sessions/NAME.py with what it needs to fetch locked packages."""
    if has_venv(session):
        session.install(*(line for line in PROJECT["project"]["dependencies"] if line.startswith(FETCHING)))
    path = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    command = ("python", "-m", f"ci.sessions.{name}", *arguments, *session.posargs)
    session.run(*command, env={"PYTHONPATH": path})


def run_suite(session: nox.Session) -> None:
    run_program(session, "probes", session.name, *([] if has_venv(session) else ["--no-venv"]))


@nox.session
def blackwell(session: nox.Session) -> None:
    """Run the NVIDIA probes. After `--`: --container, --local, or arguments of `shmoo run`."""
    run_suite(session)


@nox.session
def tenstorrent(session: nox.Session) -> None:
    """Run the Tenstorrent probes. After `--`: --container, --local, or arguments of `shmoo run`."""
    run_suite(session)


@nox.session(name="tenstorrent-tests")
def tenstorrent_tests(session: nox.Session) -> None:
    """Run the tests that need ttnn, in its locked environment."""
    run_program(session, "environment", "tenstorrent", "python", "-m", "pytest", "tests/tenstorrent")


@nox.session
def image(session: nox.Session) -> None:
    """Build the container images, unless they are up to date."""
    run_program(session, "image")


@nox.session
def nix(session: nox.Session) -> None:
    """Build the CUDA diagnostics with Nix, from the same locks."""
    run_program(session, "nix")


@nox.session
def reproducible(session: nox.Session) -> None:
    """Build several ways and fail unless every byte is the same."""
    run_program(session, "reproducible")


@nox.session
def lock(session: nox.Session) -> None:
    """Refresh docker/locks."""
    if has_venv(session):
        session.install("uv")
    run_program(session, "lock")
