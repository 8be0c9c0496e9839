"""The emulator gives what a real GPU gave, for every recorded case."""

from pathlib import Path

import pytest

from shmoo.conformance import families
from shmoo.conformance.recording import SUFFIX, Recording
from shmoo.conformance.replay import replay

RECORDINGS = Path(__file__).parent / "recordings"
HOPPER_FAMILIES = [name for name, family in families.by_name().items() if family.runs_on(9)]


@pytest.mark.parametrize("family", HOPPER_FAMILIES)
def test_the_emulator_agrees_with_the_recording(family):
    recording = Recording.load(RECORDINGS / f"{family}{SUFFIX}")
    verdicts = dict(replay(recording))
    assert {name: difference for name, difference in verdicts.items() if difference} == {}
    assert verdicts.keys() == recording.entries.keys()
