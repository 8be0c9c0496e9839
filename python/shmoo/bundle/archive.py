"""A bundle as one .tar.gz file."""

import gzip
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath

from shmoo.errors import ShmooError

SUFFIXES = (".tar.gz", ".tgz")
_MOST_BYTES = 8 << 30
_MOST_MEMBERS = 100_000


def bundle_name(archive: Path) -> str:
    """The name of the one folder in the archive."""
    return archive.name.removesuffix(".tar.gz").removesuffix(".tgz") or "bundle"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def pack(folder: Path, archive: Path) -> None:
    """Members carry no owner and no time, and the archive appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".shmoo-") as scratch:
        partial = Path(scratch, "partial")
        with (
            partial.open("wb") as raw,
            gzip.GzipFile("", "wb", compresslevel=6, fileobj=raw, mtime=0) as zipped,
            tarfile.open(mode="w", fileobj=zipped) as tar,
        ):
            for path in files_in(folder):
                member = tarfile.TarInfo(f"{bundle_name(archive)}/{path.relative_to(folder)}")
                member.size, member.mode = path.stat().st_size, _plain_mode(path.stat().st_mode)
                with path.open("rb") as contents:
                    tar.addfile(member, contents)
        partial.replace(archive)


def unpack(archive: Path, folder: Path) -> None:
    """Make the new folder `folder` of the archive's one folder. Nothing but plain files is ever made."""
    if folder.is_symlink() or folder.exists():
        raise ShmooError(f"{folder} exists; a bundle is opened only into a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".shmoo-") as scratch:
        partial = Path(scratch, "partial")
        partial.mkdir()
        try:
            with tarfile.open(archive, "r:gz") as tar:
                _extract(tar, partial)
        except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError) as error:
            raise ShmooError(f"cannot open the bundle {archive}: {error}") from error
        partial.rename(folder)


def _extract(tar: tarfile.TarFile, folder: Path) -> None:
    total = 0
    for count, member in enumerate(tar):
        total += member.size
        if total > _MOST_BYTES or count > _MOST_MEMBERS:
            raise ValueError(f"it holds over {_MOST_BYTES >> 30} GiB or {_MOST_MEMBERS:,} files")
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts:
            raise ValueError(f"{member.name!r} leads outside the bundle's folder")
        if member.isdir():
            continue
        contents = tar.extractfile(member) if member.isreg() else None
        if contents is None or len(name.parts) < 2:
            raise ValueError(f"{member.name!r} is not a plain file inside the bundle's folder")
        path = folder.joinpath(*name.parts[1:])
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            shutil.copyfileobj(contents, file)
        path.chmod(_plain_mode(member.mode))


def _plain_mode(mode: int) -> int:
    return 0o755 if mode & 0o100 else 0o644
