"""How long `shmoo --help` and `shmoo list` take, beside a bare interpreter. Goal: under 0.3 s."""

import statistics
import subprocess
import sys
import time

GOAL_SECONDS = 0.3
ROUNDS = 11
COMMANDS = {
    "python -c pass": ["-c", "pass"],
    "shmoo --help": ["-m", "shmoo", "--help"],
    "shmoo list": ["-m", "shmoo", "list"],
}


def seconds(arguments: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> int:
    rounds = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(samples) for samples in zip(*rounds, strict=True)]
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"{name:<15} {median:.3f} s, {median / medians[0]:.1f}x the bare interpreter")
    return 0 if max(medians) < GOAL_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
