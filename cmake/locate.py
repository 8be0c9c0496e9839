"""Prints the folder of a build dependency: `locate.py pybind11|toolkit DOWNLOADS`.

pip's build environment already holds both. For a plain CMake build, they are installed under DOWNLOADS
at the versions that pyproject.toml asks for.
"""

import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

# The distribution, and a file that is installed beside it.
DEPENDENCIES = {
    "pybind11": ("pybind11", "pybind11/share/cmake/pybind11/pybind11Config.cmake"),
    "toolkit": ("cuda-toolkit", "nvidia/cu13/bin/nvcc"),
}


def requirement_for(distribution: str) -> str:
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    requirements: list[str] = project["build-system"]["requires"] + project["project"]["dependencies"]
    return next(requirement for requirement in requirements if requirement.startswith(distribution))


def find(distribution: str, marker: str, folders: list[str]) -> Path | None:
    pin = requirement_for(distribution).partition("==")[2]
    for installed in metadata.distributions(name=distribution, path=folders):
        path = Path(str(installed.locate_file(marker)))
        if pin in ("", installed.version) and path.exists():
            return path.parent
    return None


def install(requirement: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as staging:
        command = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--target",
            f"{staging}/new",
            requirement,
        ]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            sys.exit(
                f"cannot install {requirement}; install it for {sys.executable}, or set SHMOO_CUDA_TOOLKIT"
            )
        if target.exists():
            target.rename(f"{staging}/old")
        Path(staging, "new").rename(target)


def main(name: str, downloads: str) -> None:
    distribution, marker = DEPENDENCIES[name]
    target = Path(downloads, name)
    folder = find(distribution, marker, [*sys.path, str(target)])
    if folder is None:
        install(requirement_for(distribution), target)
        folder = (target / marker).parent
    print(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
