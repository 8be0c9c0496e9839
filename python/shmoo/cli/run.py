"""`shmoo run`."""

import argparse
import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from shmoo.cli.options import add_probe_folders, positive_integer, seconds
from shmoo.errors import ShmooError, unknown
from shmoo.files import ensure_writable, write_text
from shmoo.model import CaseResult, Evidence, RunResult, exit_status
from shmoo.report.junit import render_junit
from shmoo.report.terminal import make_console, show_probe, show_total
from shmoo.report.text import by_probe, printable, verdict
from shmoo.runner.axes import MOST_CASES, parse_settings
from shmoo.runner.catalog import Entry, blame_line
from shmoo.runner.ledger import Ledger
from shmoo.runner.plan import Plan, Request, make_plan
from shmoo.runner.supervisor import Supervisor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"A sweep of more than {MOST_CASES:,} cases is refused."
    add = parser.add_argument
    add("probes", metavar="PROBE", nargs="*", help="default: those of --probes, else of --suite, else all")
    add("--set", metavar="AXIS=V[,V...]", action="append", default=[], help="sweep an axis over these values")
    add("--full", action="store_true", help="cross every axis with every other")
    add("--suite", metavar="NAME", help="blackwell or tenstorrent: the probes to run when none is named")
    add_probe_folders(parser)
    add("--backend", metavar="NAME", help="use only this back end (`shmoo doctor` lists them)")
    add("--require", metavar="EVIDENCE", help=f"accept nothing weaker: {', '.join(Evidence)}")
    add("--jobs", metavar="N", type=positive_integer, help="most workers (default: one a core, or one a GPU)")
    add("--timeout", metavar="S", type=seconds, help="each case's deadline, compiling excluded")
    add("--resume", action="store_true", help="keep what an interrupted run finished, and run the rest")
    add("--verbose", action="store_true", help="show what the workers print")
    add("--json", metavar="FILE", type=Path, help="write the results, as they come")
    add("--junit", metavar="FILE", type=Path, help="write JUnit XML")
    add("--html", metavar="FILE", type=Path, help="write a self-contained page")


def _request(args: argparse.Namespace) -> Request:
    if args.require is not None and args.require not in list(Evidence):
        raise unknown("evidence level", args.require, Evidence)
    return Request(
        probes=args.probes,
        settings=parse_settings(args.set),
        probe_dirs=args.probe_dirs,
        suite=args.suite,
        backend=args.backend,
        require=Evidence(args.require) if args.require else None,
        full=args.full,
        timeout=args.timeout,
    )


def _check_outputs(paths: Sequence[Path]) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise ShmooError("--json, --junit and --html need a file each")
    for path in paths:
        ensure_writable(path)


def _execute(plan: Plan, ledger: Ledger, args: argparse.Namespace) -> None:
    status = make_console(stderr=True)
    for backend in plan.backends:
        status.print(f"back end {backend.name} [{backend.evidence}]: {backend.presence.detail}")
    pending = [task for task in plan.tasks if not task.is_answered_by(ledger.finished(task.key))]
    done = len(plan.tasks) - len(pending)
    if args.resume:
        status.print(f"resuming: {done} of {len(plan.tasks)} cases are already finished")
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=status, transient=True, disable=not status.is_terminal) as progress:
        bar = progress.add_task("starting", total=len(plan.tasks), completed=done)

        def on_result(case: CaseResult) -> None:
            ledger.record(case)
            progress.update(bar, advance=1, description=case.probe)
            if case.unexpected:
                status.print(printable(f"{verdict(case)} [{case.evidence}]: {case.title}"), style="red")

        Supervisor(on_result, ledger.refresh, jobs=args.jobs, verbose=args.verbose).run(pending)


def _show_summary(console: Console, entry: Entry, cases: Sequence[CaseResult]) -> None:
    if entry.probe.summary is None:
        return
    try:
        summary = entry.probe.summary(cases)
    except Exception as error:
        summary = f"the probe's summary failed: {blame_line(error, entry.file)}"
    if summary:
        console.print()
        console.print(summary, soft_wrap=isinstance(summary, str))


def _show(plan: Plan, result: RunResult) -> None:
    console = make_console()
    entries = {entry.probe.name: entry for entry in plan.entries}
    for name, cases in by_probe(result.cases).items():
        show_probe(console, name, entries[name].probe.question if name in entries else "", cases)
        if name in entries:
            _show_summary(console, entries[name], cases)
    show_total(console, result.cases)


def _render_html(result: RunResult) -> str:
    from shmoo.report.html import render_html

    return render_html(result)


def run(args: argparse.Namespace) -> int:
    plan = make_plan(_request(args))
    reports: list[tuple[Path | None, Callable[[RunResult], str]]] = [
        (args.junit, render_junit),
        (args.html, _render_html),
    ]
    _check_outputs([path for path in (args.json, args.junit, args.html) if path])
    # Schedulers and `docker stop` send SIGTERM; it should save as much as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ledger = Ledger([task.key for task in plan.tasks], plan.environment(), args.json, resume=args.resume)
    try:
        with ledger:
            _execute(plan, ledger, args)
    except KeyboardInterrupt:
        kept = len(ledger.run.cases)
        make_console(stderr=True).print(f"{kept} finished cases are kept; add --resume to run the rest")
        raise
    finally:
        for path, render in reports:
            if path:
                write_text(path, render(ledger.run))
    _show(plan, ledger.run)
    return exit_status(ledger.run.cases)
