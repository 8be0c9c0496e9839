from pathlib import Path

from shmoo.probe import Axis, Control, Diagnostic, got_and_want, probe


@probe(
    diagnostic=Diagnostic(Path(__file__).with_suffix(".cu")),
    axes=[Axis("first", (1, 1000), parse=int)],
    # A GPU often hides this race, so only the emulator is asked to catch it.
    controls=[Control({"THREADS": 128, "fault": "no_barrier"}, backends=["emulator"])],
)
def reverse(case):
    """Does a block reverse an array through shared memory?"""
    yield from got_and_want(case.launch())
