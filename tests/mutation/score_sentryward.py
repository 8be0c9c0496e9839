"""Print SentryWard's verdict on each tcgen05 mutant, and its score.

Usage, with SentryWard installed: PYTHONPATH=.:tests python tests/mutation/score_sentryward.py
"""

import tempfile
from collections import Counter
from pathlib import Path

from benchmarks._sentryward import CLEAN, FINDINGS, mutation_launch, verdict, with_plain_waits
from shmoo.check import build_program
from support.mutants_blackwell import SUBJECTS
from support.mutation import ORIGINAL


def main():
    score = Counter()
    for subject in SUBJECTS:
        with tempfile.TemporaryDirectory() as folder:
            program = build_program([subject.write(Path(folder))], arch=subject.arch, flags=subject.flags)
        ptx = with_plain_waits(program.ptx[0])
        for mutant in (ORIGINAL, *subject.mutants):
            entry = f"_ZN{len(mutant.name)}{mutant.name}6kernel"
            theirs = verdict(ptx, mutation_launch(subject.name, entry))
            ours = mutant.severity if mutant.kinds else "correct"
            print(f"{subject.name} {mutant.name}: ours {ours}, SentryWard {theirs}", flush=True)
            score[
                ours, "flagged" if theirs in FINDINGS else "passed" if theirs == CLEAN else "no verdict"
            ] += 1
    for (ours, theirs), count in sorted(score.items()):
        print(f"ours {ours}, SentryWard {theirs}: {count}")


if __name__ == "__main__":
    main()
