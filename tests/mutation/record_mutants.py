"""Run Hopper mutants on a GPU, bare and under compute-sanitizer, and record what each run showed.

PYTHONPATH=tests python tests/mutation/record_mutants.py build FOLDER      (needs nvcc only)
PYTHONPATH=tests python tests/mutation/record_mutants.py run FOLDER         (needs the GPU)

`run` records each program that it finds in FOLDER.
"""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path

from support.mutants_hopper import SUBJECTS
from support.mutation import ORIGINAL

TOOLS = ("bare", "memcheck", "racecheck", "synccheck")
BARE_LAUNCHES = 100
WAIT_LIMIT_NS = 30_000_000
PROCESS_LIMIT_S = 20
SANITIZER = (
    "compute-sanitizer",
    "--print-limit=0",
    "--show-backtrace=device",
    "--destroy-on-device-error=kernel",
)


def build(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for subject in SUBJECTS:
        flags = [
            *subject.flags,
            "-w",
            "-gencode=arch=compute_90a,code=sm_90a",
            f"-DWAIT_LIMIT_NS={WAIT_LIMIT_NS}",
        ]
        subprocess.run(["nvcc", *flags, subject.write(folder), "-o", folder / subject.name], check=True)


def execute(program, names, tool):
    """The output of one process, which runs these mutants until one faults. Starting CUDA is what is slow."""
    command = [program, str(BARE_LAUNCHES)]
    if tool != "bare":
        command = [*SANITIZER, "--report-api-errors=no", f"--tool={tool}", program]
    return subprocess.run(
        ["timeout", "--signal=KILL", str(PROCESS_LIMIT_S), *command],
        env={**os.environ, "MUTANT": ",".join(names)},
        capture_output=True,
        text=True,
        check=False,
    ).stdout


def observations(output):
    """For each mutant that the process started: its last answer, and the reports that name its kernel."""
    reports = re.split(r"^========= *\n", output, flags=re.M)
    for name, text in re.findall(r"^mutant (\w+)$(.*?)(?=^mutant |\Z)", output, re.M | re.S):
        answers = re.findall(r"^(?:wrong values: \d+|cuda error \d+|hang)$", text, re.M) or ["no answer"]
        own = (report for report in reports if re.search(rf"\b{name}::kernel", report))
        headlines = {re.search(r"^========= (?!COMPUTE-)(\S.*?)( at |$)", report, re.M)[1] for report in own}
        yield name, {"answer": answers[-1].replace("wrong values: 0", "right"), "reports": sorted(headlines)}


def describe_machine():
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    return {
        "gpu": output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"),
        "sanitizer": output("compute-sanitizer", "--version").splitlines()[-1],
        "bare_launches": BARE_LAUNCHES,
    }


def record(subject, program):
    entries = {mutant.name: {"digest": subject.digest(mutant)} for mutant in (ORIGINAL, *subject.mutants)}
    for tool in TOOLS:
        while missing := [name for name, entry in entries.items() if tool not in entry]:
            output = execute(program, missing, tool)
            if not (seen := dict(observations(output))):
                raise SystemExit(f"{subject.name} did not start under {tool}:\n{output}")
            for name, observation in seen.items():
                entries[name][tool] = observation
    return {**describe_machine(), "mutants": entries}


def dumps(recording):
    """JSON with one line for each observation."""
    text = json.dumps(recording, indent=1)
    return (
        re.sub(r'\{\s*"answer".*?\]\s*\}', lambda found: " ".join(found[0].split()), text, flags=re.S) + "\n"
    )


def run(folder, out):
    out.mkdir(parents=True, exist_ok=True)
    for subject in SUBJECTS:
        if (program := folder.resolve() / subject.name).exists():
            (out / f"{subject.name}.json").write_text(dumps(record(subject, program)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["build", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "recordings")
    args = parser.parse_args()
    if args.step == "build":
        build(args.folder)
    else:
        run(args.folder, args.out)


if __name__ == "__main__":
    main()
