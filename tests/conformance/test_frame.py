"""The machinery around the cases: random numbers, recordings, and the process that holds the driver."""

import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from shmoo.conformance import replay
from shmoo.conformance.case import LAUNCH_TIMEOUT, Case, Pointer, Result
from shmoo.conformance.gpu import GpuExecutor, GpuUnavailableError, run_all
from shmoo.conformance.recording import Recording
from shmoo.conformance.rng import Rng

CASE = Case("copy", "ptx", {"out": np.zeros(8, np.uint8)}, (Pointer("out"),), ("out",))
RESULT = Result(outputs={"out": bytes(range(8))})

# Speaks the driver process's protocol; it answers with its process id, and misbehaves when told to.
FAKE_DRIVER = """
import os, pickle, sys, time
from shmoo.conformance.case import Result
def reply(message):
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.flush()
reply({"gpu": "fake"})
while True:
    name = pickle.load(sys.stdin.buffer).name
    if name == "hang":
        time.sleep(600)
    reply((Result(700 * (name == "fault"), {name: b""}, str(os.getpid())), name != "fault"))
"""


def fake_gpu(**options):
    return closing(GpuExecutor([sys.executable, "-c", FAKE_DRIVER], **options))


def recorded(tmp_path, case=CASE, **options):
    path = tmp_path / "family.json.xz"
    Recording.of("family", 0, {"gpu": "fake"}, [(case, RESULT)], **options).save(path)
    return Recording.load(path)


def test_streams_depend_on_their_key_alone():
    assert Rng(1, "a").raw(16) == Rng(1, "a").raw(16) != Rng(1, "b").raw(16)
    assert set(Rng(0).integers(-2, 3, 200).tolist()) == {-2, -1, 0, 1, 2}


def test_a_recording_notices_one_wrong_bit_or_status(tmp_path):
    recording = recorded(tmp_path)
    assert recording.difference(CASE, RESULT) is None
    assert recording.difference(CASE, Result(outputs={"out": bytes([1, *range(1, 8)])}))
    assert "status 700, but the GPU gave 0" in recording.difference(CASE, Result(700))


def test_a_full_recording_shows_the_first_wrong_word(tmp_path):
    wrong = Result(outputs={"out": bytes([*range(7), 9])})
    difference = recorded(tmp_path, keep_outputs=True).difference(CASE, wrong)
    assert "at byte 4 is 0x09060504, but the GPU gave 0x07060504" in difference


def test_a_recording_of_other_inputs_is_refused(tmp_path):
    changed = replace(CASE, buffers={"out": np.ones(8, np.uint8)})
    assert "record it again" in recorded(tmp_path).difference(changed, RESULT)


def test_a_case_may_bring_its_own_comparison(tmp_path):
    case = replace(CASE, compare=lambda got, want: f"{got['out'][1]} against {want['out'][1]}")
    assert recorded(tmp_path, case).difference(case, Result(outputs={"out": bytes(8)})) == "0 against 1"


def test_a_damaged_recording_is_named(tmp_path, capsys):
    (tmp_path / "bad.json.xz").write_text("not xz")
    with pytest.raises(SystemExit, match="2"):
        replay.main([str(tmp_path / "bad.json.xz")])
    assert "cannot read the recording" in capsys.readouterr().err


def test_the_driver_process_is_reused_until_it_faults():
    with fake_gpu() as gpu:
        first, fault, after = (gpu.run(replace(CASE, name=name)) for name in ("ok", "fault", "ok"))
    assert (first.status, fault.status, after.status) == (0, 700, 0)
    assert first.detail == fault.detail != after.detail


def test_a_hang_ends_at_the_deadline():
    with fake_gpu(case_seconds=0.2) as gpu:
        assert gpu.run(replace(CASE, name="hang")).status == LAUNCH_TIMEOUT


def test_shared_work_comes_back_in_order():
    with fake_gpu() as first, fake_gpu() as second:
        results = run_all([first, second], [replace(CASE, name=name) for name in "abcde"])
    assert [name for result in results for name in result.outputs] == list("abcde")


def test_a_driver_that_does_not_start_says_why():
    refusal = "import pickle, sys; pickle.dump('no device', sys.stdout.buffer)"
    with pytest.raises(GpuUnavailableError, match="no device"):
        GpuExecutor([sys.executable, "-c", refusal])
