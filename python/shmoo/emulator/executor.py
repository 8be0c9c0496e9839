"""Runs one warp for one turn."""

from __future__ import annotations

from collections.abc import Callable

from shmoo.emulator import convergence
from shmoo.emulator.marks import run_marked
from shmoo.emulator.paths import Path
from shmoo.emulator.warp import Warp

_TURN = 512  # instructions
# After this many whole turns, lanes that are ahead stop waiting for lanes that are still in a loop.
_PATIENCE = 64


def take_turn(warp: Warp) -> bool:
    """Run the warp until it blocks, gives way or uses up its turn. False if it could do nothing."""
    left, moved = _TURN, False
    while left > 0:
        while _wake(warp):
            moved = True
        path = _choose(warp)
        if path:
            left -= _run(warp, path, left)
        elif len(warp.paths) < 2 or not convergence.break_standoff(warp):
            break
        moved = True
    for path in warp.paths:
        moved |= path.yielded and path.wait is None
        path.yielded = False
    if left <= 0 and len(warp.paths) > 1:
        warp.long_turns += 1
        if warp.long_turns % _PATIENCE == 0 and (path := _choose(warp)):
            path.yielded = True
    warp.grid.instructions += _TURN - left
    return moved


def end_wait(warp: Warp, path: Path, action: Callable[[], None]) -> None:
    path.wait = path.waits_at = None
    warp.enter(path.frame)
    warp.active = path.mask
    action()
    if warp.epilogue:
        _run_epilogue(warp, warp.epilogue)


def _run_epilogue(warp: Warp, epilogue: Callable[[], None]) -> None:
    warp.epilogue = None
    epilogue()


def _wake(warp: Warp) -> bool:
    for path in warp.paths:
        if path.wait and path.wait.ready():
            end_wait(warp, path, path.wait.then)
            return True
    return False


def _choose(warp: Warp) -> Path | None:
    """The runnable lanes that are furthest behind, with all others that are at the same place."""
    if len(warp.paths) == 1:
        only = warp.paths[0]
        return None if only.wait or only.yielded else only
    runnable = [path for path in warp.paths if not path.wait and not path.yielded]
    if not runnable:
        return None
    chosen = (
        min(runnable, key=lambda path: path.frame.progress(path.pc)) if len(runnable) > 1 else runnable[0]
    )
    for path in runnable:
        if path is not chosen and path.pc == chosen.pc and path.frame is chosen.frame:
            chosen.mask |= path.mask
            warp.paths.remove(path)
    if len(runnable) < len(warp.paths):
        convergence.check_skipped(warp, chosen)
    return chosen


def _run(warp: Warp, path: Path, budget: int) -> int:
    """Run a path until control changes; return the number of instructions. This is the hot loop."""
    frame = path.frame
    warp.enter(frame)
    function, marks = frame.function, frame.marks
    steps, marked = function.steps, marks.keys()
    # While other paths exist, stop at each basic block: they may be waiting there.
    stops = function.flow.leaders if len(warp.paths) > 1 else ()
    pc = path.pc
    mask = warp.active = path.mask
    warp.interrupted = False
    count = 0
    try:
        for count in range(1, budget + 1):  # noqa: B007 - read after the loop
            step = steps[pc] or function.decode(pc)
            _, guard, run, target, touched = step
            pc += 1
            active = mask & guard(warp) if guard else mask
            if marks and not marked.isdisjoint(touched):
                run_marked(warp, step, mask, active)
            elif target is not None and active == mask and (target >= pc or not warp.polls):
                pc = target
            elif active:
                run(warp, active)
            if warp.interrupted or pc in stops:
                break
    finally:
        path.pc = pc
    if warp.epilogue:
        _run_epilogue(warp, warp.epilogue)
    return count
