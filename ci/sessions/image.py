"""Build the container images: `nox -s image [-- NAME... --engine ENGINE --base IMAGE]`."""

import argparse
import hashlib
import os
from pathlib import Path

from ci.sessions.common import ROOT, run, run_main, say
from ci.sessions.engine import ENGINES, Engine, find_engine
from ci.sessions.environment import scratch_folder, stage_packages
from ci.sessions.source import copy_source, source_digest
from shmoo.errors import ShmooError, unknown
from shmoo.toolchains.locks import load_lock

IMAGES = ("nvidia", "tenstorrent")


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=ENGINES, help="default: the first that answers")
    parser.add_argument(
        "--base",
        metavar="IMAGE",
        default=os.environ.get("SHMOO_BASE_IMAGE"),
        help="a Debian-like base image instead of the pinned one (default: $SHMOO_BASE_IMAGE)",
    )


def require_engine(wanted: str | None) -> Engine:
    if engine := find_engine(wanted):
        return engine
    raise ShmooError(f"no container engine answers; install or start {wanted or ' or '.join(ENGINES)}")


def image_tag(engine: Engine, name: str, base: str | None, root: Path = ROOT) -> str:
    """A tag that changes with the image's inputs: the source, locks and Dockerfile, and the base."""
    base_identity = base and (base if "@sha256:" in base else engine.image_id(base) or base)
    inputs = hashlib.sha256(f"{source_digest(root)} {base_identity}".encode())
    return f"shmoo-{name}:{inputs.hexdigest()[:16]}"


def ensure_image(engine: Engine, name: str, base: str | None) -> str:
    """The id of the image, which is built only if the engine has none from these inputs."""
    if base and engine.image_id(base) is None:
        run(engine.command, "pull", base)
    tag = image_tag(engine, name, base)
    if engine.image_id(tag):
        say(f"{tag} is up to date")
    else:
        _build(engine, name, base, tag)
    run(engine.command, "tag", tag, f"shmoo-{name}:latest")
    image_id = engine.image_id(tag)
    if image_id is None:
        raise ShmooError(f"{engine.command} built {tag}, but did not load it; use its default builder")
    return image_id


def _build(engine: Engine, name: str, base: str | None, tag: str) -> None:
    say(f"building {tag} with {engine.command}")
    with scratch_folder() as folder:
        context = Path(folder)
        copy_source(ROOT, context / "source")
        stage_packages(load_lock(name), context / "packages")
        run(
            *(engine.command, "build", "--network=none", f"--target={name}", f"--tag={tag}"),
            f"--build-arg=SHMOO_CUDA={'ON' if name == 'nvidia' else 'OFF'}",
            *([f"--build-arg=BASE={base}"] if base else []),
            *("--file", context / "source" / "docker" / "Dockerfile", context),
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s image --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' and '.join(IMAGES)}")
    add_engine_arguments(parser)
    args = parser.parse_args()
    if wrong := set(args.names) - set(IMAGES):
        raise unknown("image", min(wrong), IMAGES)
    engine = require_engine(args.engine)
    for name in args.names or IMAGES:
        print(f"shmoo-{name} {ensure_image(engine, name, args.base)}")
    return 0


if __name__ == "__main__":
    run_main(main)
