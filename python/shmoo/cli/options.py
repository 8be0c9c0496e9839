"""Argument types and options that several commands share."""

import argparse
import math
from collections.abc import Mapping
from pathlib import Path


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number above 0, not {text!r}")
    return int(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def seconds(text: str) -> float:
    if not 0 < _number(text) < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number of seconds above 0, not {text!r}")
    return float(text)


def non_negative(text: str) -> float:
    if not 0 <= _number(text) < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number, 0 or above, not {text!r}")
    return float(text)


def add_report_formats(parser: argparse.ArgumentParser, formats: Mapping[str, str]) -> None:
    for name, description in formats.items():
        parser.add_argument(f"--{name}", metavar="FILE", type=Path, help=f"write {description}")


def chosen_formats(args: argparse.Namespace, formats: Mapping[str, str]) -> dict[str, Path]:
    return {name: path for name in formats if (path := getattr(args, name))}


def add_probe_folders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--probes",
        dest="probe_dirs",
        metavar="DIR",
        type=Path,
        action="append",
        default=[],
        help="also load the probes in this folder",
    )
