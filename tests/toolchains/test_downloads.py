"""Fetching, against a channel on the loopback interface and a folder of wheels."""

import hashlib
import io
import os
import random
import subprocess
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shmoo.errors import ShmooError
from shmoo.toolchains.cache import build_once
from shmoo.toolchains.download import cached_path, fetch
from shmoo.toolchains.locked import unpacked
from shmoo.toolchains.locks import parse_lock

PAYLOAD = random.Random(0).randbytes(50_000)
WHEEL = "tool-1.0-py3-none-any.whl"


def conda_package():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:bz2") as tar:
        for name, contents in (("info/index.json", b"{}"), ("bin/tool", PAYLOAD)):
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(contents), 0o755
            tar.addfile(member, io.BytesIO(contents))
    return data.getvalue()


def lock_of(path, data):
    return parse_lock("tool", f"{hashlib.sha256(data).hexdigest()}  {path}")


PACKAGE = conda_package()
LOCK = lock_of("conda/linux-64/tool-1.0-0.tar.bz2", PACKAGE)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.server.mode == "absent" else 200)
        self.send_header("Content-Length", str(len(PACKAGE)))
        self.end_headers()
        bodies = {"corrupt": PACKAGE[:-1] + b"?", "cut": PACKAGE[:20_000], "stall": PACKAGE[:20_000]}
        self.wfile.write(bodies.get(self.server.mode, PACKAGE))
        if self.server.mode == "stall":
            self.server.stalled.set()
            self.rfile.read()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHMOO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def channel(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.mode, server.requests, server.stalled = "good", 0, threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("SHMOO_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def test_a_package_is_fetched_once_however_many_ask(channel):
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(unpacked, [LOCK] * 4))
    assert (folder / "bin/tool").read_bytes() == PAYLOAD
    assert os.access(folder / "bin/tool", os.X_OK)
    assert channel.requests == 1


@pytest.mark.parametrize(
    ("mode", "message"),
    [("corrupt", "locked sha256"), ("cut", "cannot download"), ("absent", "cannot download")],
)
def test_a_bad_download_leaves_nothing_and_the_next_succeeds(channel, cache, mode, message):
    channel.mode = mode
    with pytest.raises(ShmooError, match=message):
        unpacked(LOCK)
    assert [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"] == []
    channel.mode = "good"
    assert (unpacked(LOCK) / "bin/tool").read_bytes() == PAYLOAD


def test_a_killed_download_never_becomes_a_toolchain(channel, cache):
    channel.mode = "stall"
    script = (
        "import sys; from shmoo.toolchains import locked, locks;"
        "locked.unpacked(locks.parse_lock('tool', sys.argv[1]))"
    )
    with subprocess.Popen([sys.executable, "-c", script, LOCK.text]) as child:
        assert channel.stalled.wait(300)
        child.kill()
    assert not (cache / "toolchains" / LOCK.key).exists()
    assert not cached_path(LOCK.packages[0]).exists()
    channel.mode = "good"
    assert (unpacked(LOCK) / "bin/tool").read_bytes() == PAYLOAD


def test_a_file_damaged_in_the_cache_is_fetched_again(channel):
    (file,) = fetch(LOCK).values()
    file.write_bytes(b"rot")
    fetch(LOCK)
    assert file.read_bytes() == PACKAGE


def test_an_interrupted_unpacking_is_not_kept(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_once(tmp_path / "target", interrupted)
    whole = build_once(tmp_path / "target", lambda folder: (folder / "whole").touch())
    assert [path.name for path in whole.iterdir()] == ["whole"]


def test_wheels_come_from_the_users_index_and_must_match(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / WHEEL, "w") as wheel:
        program = zipfile.ZipInfo("bin/tool")
        program.external_attr = 0o100755 << 16
        wheel.writestr(program, PAYLOAD)
        wheel.writestr("tool-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tool\nVersion: 1.0\n")
        wheel.writestr("tool-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(ShmooError, match="nothing was cached"):
        unpacked(lock_of(f"pypi/{WHEEL}", b"another file"))
    folder = unpacked(lock_of(f"pypi/{WHEEL}", (tmp_path / WHEEL).read_bytes()))
    assert os.access(folder / "bin/tool", os.X_OK)
