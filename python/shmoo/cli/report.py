"""`shmoo report`."""

import argparse
from pathlib import Path

from shmoo import results
from shmoo.cli.options import add_report_formats, chosen_formats
from shmoo.report.formats import FORMATS, check_outputs, render, write_reports


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no format, Markdown goes to standard output."
    parser.add_argument("file", metavar="RESULTS.json", type=Path)
    add_report_formats(parser, FORMATS)


def run(args: argparse.Namespace) -> int:
    loaded = results.read(args.file)
    outputs = chosen_formats(args, FORMATS)
    check_outputs(outputs.values(), [args.file])
    write_reports(outputs, loaded)
    if not outputs:
        print(render("markdown", loaded), end="")
    return 0
