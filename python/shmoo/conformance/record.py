"""`python -m shmoo.conformance.record`: runs the generators on this machine's GPU and saves the results."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from shmoo.conformance import families
from shmoo.conformance.case import Family
from shmoo.conformance.gpu import GpuExecutor, GpuUnavailableError, run_all
from shmoo.conformance.recording import SUFFIX, Recording

_EXAMPLES_SHOWN = 3


def record(family: Family, gpus: Sequence[GpuExecutor], args: argparse.Namespace) -> None:
    device = gpus[0].identity
    if not family.runs_on(device["capability"][0]):
        print(f"{family.name}: skipped, since {device['gpu']} cannot run it")
        return
    cases = list(family.generate(args.seed))
    if len({case.name for case in cases}) != len(cases):
        raise ValueError(f"family {family.name} gives two cases the same name")
    runs = list(zip(cases, run_all(gpus, cases), strict=True))
    Recording.of(family.name, args.seed, device, runs).save(args.out / f"{family.name}{SUFFIX}")
    if args.full:
        whole = Recording.of(family.name, args.seed, device, runs, keep_outputs=True)
        whole.save(args.out / "full" / f"{family.name}{SUFFIX}", preset=0)
    for status, count in sorted(Counter(result.status for _, result in runs).items()):
        print(f"{family.name}: {count} cases with status {status}", flush=True)
        failures = [(case, result) for case, result in runs if status and result.status == status]
        for case, result in failures[:_EXAMPLES_SHOWN]:
            print(f"  {case.name}: {result.detail}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m shmoo.conformance.record", description=__doc__)
    parser.add_argument("modules", nargs="+", choices=families.modules(), help="generators to run")
    parser.add_argument("--out", type=Path, required=True, help="directory for the recordings")
    parser.add_argument("--only", action="append", metavar="FAMILY", help="record only this family")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="processes that share the GPU")
    parser.add_argument("--full", action="store_true", help="also keep every output byte, under OUT/full")
    args = parser.parse_args(argv)
    try:
        with ExitStack() as stack:
            gpus = [stack.enter_context(closing(GpuExecutor())) for _ in range(max(args.jobs, 1))]
            for family in (family for module in args.modules for family in families.load(module)):
                if not args.only or family.name in args.only:
                    record(family, gpus, args)
    except GpuUnavailableError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
