"""What a real GPU and compute-sanitizer made of the Hopper mutants, and the scores in the docs."""

import json
from pathlib import Path

import pytest

from support.mutants_hopper import SUBJECTS
from support.mutation import ORIGINAL

HERE = Path(__file__).parent
SANITIZERS = ("memcheck", "racecheck", "synccheck")


def recorded(subject):
    return json.loads((HERE / "recordings" / f"{subject.name}.json").read_text())["mutants"]


def is_named(entry):
    """Any report counts but the one that only says that the kernel died."""
    return any(report != "Unknown Error" for tool in SANITIZERS for report in entry[tool]["reports"])


def scores(subjects):
    faults = [(m, recorded(subject)[m.name]) for subject in subjects for m in subject.mutants if m.kinds]
    silent = [entry for _, entry in faults if entry["bare"]["answer"] == "right"]
    return [
        sum(len(subject.mutants) for subject in subjects),
        len(faults),
        sum(mutant.severity == "error" for mutant, _ in faults),
        sum(mutant.severity == "warning" for mutant, _ in faults),
        sum(is_named(entry) for _, entry in faults),
        len(silent),
        sum(map(is_named, silent)),
    ]


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)
def test_the_recording_is_of_these_mutants_and_the_harmless_ones_were_clean(subject):
    mutants, entries = (ORIGINAL, *subject.mutants), recorded(subject)
    assert {name: entry["digest"] for name, entry in entries.items()} == {
        m.name: subject.digest(m) for m in mutants
    }
    for mutant in mutants:
        if not mutant.kinds:
            for tool in ("bare", *SANITIZERS):
                assert entries[mutant.name][tool] == {"answer": "right", "reports": []}, mutant.name


def test_the_docs_give_the_recorded_scores():
    rows = {f"`{subject.name}`": [subject] for subject in SUBJECTS} | {"All": SUBJECTS}
    table = "\n".join(
        f"| {name} | {' | '.join(map(str, scores(subjects)))} |" for name, subjects in rows.items()
    )
    assert table in (HERE.parents[1] / "docs" / "mutation.md").read_text()
