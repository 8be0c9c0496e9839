"""Argument types and options that several commands share."""

import argparse
import math
from pathlib import Path


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number above 0, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number of seconds above 0, not {text!r}")
    return value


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
