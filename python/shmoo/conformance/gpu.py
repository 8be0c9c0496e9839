"""Runs cases on a real GPU. A fault poisons a process for good, so the driver lives in a child."""

from __future__ import annotations

import dataclasses
import pickle
import select
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from shmoo.conformance.case import LAUNCH_TIMEOUT, Case, Result

_DRIVER = (sys.executable, "-m", "shmoo.conformance.driver")
_START_SECONDS = 120.0


class GpuUnavailableError(Exception):
    """No GPU answered; the message says why."""


class GpuExecutor:
    def __init__(self, command: Sequence[str] = _DRIVER, case_seconds: float = 20.0) -> None:
        self._command = command
        self._case_seconds = case_seconds
        self._child: subprocess.Popen[bytes] | None = None
        self.identity = self._start()

    def run(self, case: Case) -> Result:
        if self._child is None:
            self._start()
        assert self._child and self._child.stdin
        pickle.dump(dataclasses.replace(case, compare=None), self._child.stdin)
        self._child.stdin.flush()
        result: Result
        try:
            result, healthy = self._receive(self._case_seconds)
        except TimeoutError as error:
            result, healthy = Result(LAUNCH_TIMEOUT, detail=str(error)), False
        if not healthy:
            self.close()
        return result

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(BrokenPipeError), child:
                child.kill()

    def _start(self) -> dict[str, Any]:
        self._child = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            greeting = self._receive(_START_SECONDS)
        except TimeoutError as error:
            greeting = str(error)
        if not isinstance(greeting, dict):
            self.close()
            raise GpuUnavailableError(f"the CUDA driver did not start: {greeting}")
        return greeting

    def _receive(self, seconds: float) -> Any:
        assert self._child and self._child.stdout
        if not select.select([self._child.stdout], [], [], seconds)[0]:
            raise TimeoutError(f"no answer in {seconds:g} s")
        try:
            return pickle.load(self._child.stdout)
        except EOFError:
            self.close()
            raise GpuUnavailableError("the process that holds the CUDA driver died") from None


def run_all(gpus: Sequence[GpuExecutor], cases: Sequence[Case]) -> list[Result]:
    """Shares the cases out among several processes, since compiling their PTX takes most of the time."""
    count = len(gpus)
    with ThreadPoolExecutor(count) as pool:
        shares = list(pool.map(lambda first: list(map(gpus[first].run, cases[first::count])), range(count)))
    return [shares[index % count][index // count] for index in range(len(cases))]
