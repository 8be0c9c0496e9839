import os
import zipfile

import pytest

from ci.sessions.nix import nar_sha256
from ci.sessions.reproducible import compare
from ci.sessions.source import copy_source, source_digest, source_files

FILES = {"shmoo/bin/probe": b"\x7fELF built", "shmoo/__init__.py": b""}


def wheel(path, files=FILES, year=1980, mode=0o644):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0))
            member.external_attr = mode << 16
            archive.writestr(member, data)
    return path


def test_identical_wheels_pass(tmp_path, capsys):
    assert compare({name: wheel(tmp_path / name) for name in ("first", "second")}) == 0
    report = capsys.readouterr().out
    assert "1 binaries" in report
    assert "second: identical" in report


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"files": FILES | {"shmoo/bin/probe": b"\x7fELF later"}}, "shmoo/bin/probe: differs from byte 5"),
        ({"files": FILES | {"shmoo/bin/probe": b"\x7fELF built!"}}, "shmoo/bin/probe: differs from byte 10"),
        ({"files": FILES | {"stray": b""}}, "stray: in one wheel only"),
        ({"year": 2026}, "shmoo/__init__.py: its time differs"),
        ({"mode": 0o664}, "shmoo/__init__.py: its mode differs"),
        ({"files": dict(reversed(FILES.items()))}, "in another order"),
    ],
)
def test_any_difference_fails_and_is_named(tmp_path, capsys, change, line):
    wheels = {
        "first": wheel(tmp_path / "1"),
        "nix": wheel(tmp_path / "2", **change),
        "last": wheel(tmp_path / "3"),
    }
    assert compare(wheels) == 1
    assert line in capsys.readouterr().out


def test_only_the_builds_inputs_count(tmp_path):
    for name in ("python/a.py", "python/a.so", "python/__pycache__/a.pyc", "docs/page.md", "cuda/k.cu"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    assert list(map(str, source_files(tmp_path))) == ["cuda/k.cu", "python/a.py"]
    before = source_digest(tmp_path)
    os.utime(tmp_path / "cuda/k.cu", (0, 0))
    copy_source(tmp_path, tmp_path / "copy")
    assert source_digest(tmp_path) == source_digest(tmp_path / "copy") == before
    (tmp_path / "cuda/k.cu").write_text("2")
    assert source_digest(tmp_path) != before


def test_the_nar_hash_is_nixs_own(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tool").write_text("run")
    (tmp_path / "bin/tool").chmod(0o755)
    (tmp_path / "Data").write_text("12345678")
    (tmp_path / "link").symlink_to("bin/tool")
    # From `nix-hash --type sha256` of Nix 2.8.
    assert nar_sha256(tmp_path) == "dc00af14b8283fdaded6d0dfe9fdbb0bd8f167d6c0aa7be2fe784935966a5bab"
