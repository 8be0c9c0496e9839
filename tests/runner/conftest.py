from pathlib import Path

import pytest


@pytest.fixture
def run_args(tmp_path, monkeypatch):
    """The start of a `shmoo run` command line for the misbehaving probes, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHMOO_CACHE_DIR", str(tmp_path / "cache"))
    return ["run", "--probes", Path(__file__).with_name("probes"), "--jobs", "1"]
