"""Timing on a card, by replaying a trace, which keeps Python and ttnn's host code out of the figure.

This has not met a card. It keeps the rules of ttnn's trace API: every program is in the program cache
before the capture, nothing is read or written by the host during it, and nothing is allocated between
the capture and the last replay, which reuses the addresses that the capture saw.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack

import ttnn

_CALLS_PER_TRACE = 20
_WARM_REPLAYS = 3
_TIMED_REPLAYS = 15


def replay_times_us(device: ttnn.MeshDevice, operation: Callable[[], ttnn.Tensor]) -> list[float]:
    """The time of one call of `operation`, from each of several replays."""
    ttnn.deallocate(operation())
    ttnn.synchronize_device(device)
    with ExitStack() as cleanup:
        trace = ttnn.begin_trace_capture(device, cq_id=0)
        cleanup.callback(ttnn.release_trace, device, trace)
        try:
            # Many calls a trace dilute the host's cost of starting a replay and waiting for it.
            for _ in range(_CALLS_PER_TRACE):
                ttnn.deallocate(operation())
        finally:
            ttnn.end_trace_capture(device, trace, cq_id=0)
        seconds = [_replay(device, trace) for _ in range(_WARM_REPLAYS + _TIMED_REPLAYS)]
    return [1e6 * replay / _CALLS_PER_TRACE for replay in seconds[_WARM_REPLAYS:]]


def _replay(device: ttnn.MeshDevice, trace: ttnn.MeshTraceId) -> float:
    start = time.perf_counter()
    ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
    return time.perf_counter() - start
