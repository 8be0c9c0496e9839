"""Which differences from the emulator are failures. One that PTX allows never is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from shmoo.blame.kit import KeptLaunch
from shmoo.blame.launches.cell import Cell
from shmoo.blame.launches.outputs import Liberty
from shmoo.blame.launches.replay import Replayed, State
from shmoo.results.model import Outcome

_Results = Mapping[Cell, Mapping[int, Replayed]]  # of one launch, by the index of the cell's pass
_Notes = dict[tuple[int, int | None], str]

_BY_CHANCE = 8  # so many elements may lie at a threshold that a last bit decides
_MARGIN = 4  # times the elements that last bits were seen to change


@dataclass(frozen=True)
class Failure:
    launch: KeptLaunch
    result: Replayed
    buffer: int | None = None  # None for a fault or a hang
    most_wrong: int = 0  # the elements of that buffer that may be

    @property
    def words(self) -> str:
        if self.buffer is None:
            return f"{self.launch.title} {self.result.state}: {self.result.words}"
        return f"{self.launch.title} differs: {self.result.mismatches[self.buffer].words}"


@dataclass
class Comparison:
    """`nudged` replays a launch in a cell, once for each direction in which its last bits can be off."""

    cells: Sequence[Cell]
    nudged: Callable[[Cell, KeptLaunch], Sequence[Replayed]]
    failures: dict[Cell, dict[int, Failure]] = field(default_factory=dict)  # the first of each pass
    # Notes go by the launch's number and the buffer, so that each toolkit's PTX does not add its own.
    allowed: _Notes = field(default_factory=dict)
    unsettled: _Notes = field(default_factory=dict)
    not_replayed: _Notes = field(default_factory=dict)

    def weigh(self, launch: KeptLaunch) -> None:
        """Launches must come in their order."""
        seen = {
            cell: {index: each[launch.name] for index, each in enumerate(cell.passes) if launch.name in each}
            for cell in self.cells
        }
        results = [result for runs in seen.values() for result in runs.values()]
        ran = [result for result in results if result.state is not State.CANNOT_RUN]
        if not ran:
            if any(cell.passes for cell in self.cells if launch.toolkit in ("", cell.toolkit)):
                reason = results[0].words if results else "an earlier one ended every run"
                self.not_replayed[launch.number, None] = f"{launch.title}: {reason}"
        elif all(result.is_broken for result in ran) and self._program_passes():
            # Either it needs more than was captured, or the program does not notice.
            words = Failure(launch, ran[0]).words
            self.unsettled[launch.number, None] = f"by itself {words}; the whole program exits with 0"
        else:
            for cell, runs in seen.items():
                for index, result in runs.items():
                    if result.is_broken:
                        self._fail(cell, index, Failure(launch, result))
            self._weigh_buffers(launch, _ended(seen))

    def _program_passes(self) -> bool:
        return {run.outcome for cell in self.cells for run in cell.runs} - {Outcome.SKIP} == {Outcome.PASS}

    def _weigh_buffers(self, launch: KeptLaunch, ended: _Results) -> None:
        suspects = {index for runs in ended.values() for each in runs.values() for index in each.mismatches}
        for buffer in sorted(suspects, key=lambda index: (bool(launch.buffers[index].liberties), index)):
            limits = self._limits(launch, buffer, ended)
            for cell, limit in limits.items():
                for index, result in ended[cell].items():
                    if result.wrong(buffer) > limit:
                        self._fail(cell, index, Failure(launch, result, buffer, limit))

    def _limits(self, launch: KeptLaunch, buffer: int, ended: _Results) -> dict[Cell, int]:
        """How many elements may be wrong, in the cells where a run has more. With no such cell, notes why."""
        liberties = launch.buffers[buffer].liberties
        if not liberties:
            return dict.fromkeys(ended, 0)
        counts = {cell: [result.wrong(buffer) for result in runs.values()] for cell, runs in ended.items()}
        results = (result for runs in ended.values() for result in runs.values())
        worst = max(results, key=lambda result: result.wrong(buffer)).mismatches[buffer]
        note = f"{launch.title}: {worst.words}, which depends on {' and '.join(liberties)}"
        place = launch.number, buffer
        best = min(counts, key=lambda cell: max(counts[cell]))
        least = max(counts[best])

        if Liberty.ORDER in liberties:
            limit = _most_wrong(least, worst.changed)
            sides = {frozenset(count > limit for count in each) for each in counts.values()}
            # By chance, some cell would have both.
            is_apart = sides == {frozenset([False]), frozenset([True])}
            (self.unsettled if is_apart else self.allowed)[place] = note
            return {}
        # The other liberties are settled when ptxas has run, so one binary has one result.
        if unsteady := {cell: min(each) for cell, each in counts.items() if len(set(each)) > 1}:
            return unsteady
        if worst.wrong == least:
            has_witness = len({cell.level for cell in counts}) > 1
            (self.allowed if has_witness else self.unsettled)[place] = note
            return {}
        nudged = self.nudged(best, launch)
        if any(result.state is not State.ENDS for result in nudged):
            self.unsettled[place] = note
            return {}
        noise = max(least, *(result.wrong(buffer) for result in nudged))
        if worst.wrong > (limit := _most_wrong(noise, worst.changed)):
            return dict.fromkeys(ended, limit)
        (self.allowed if noise else self.unsettled)[place] = note
        return {}

    def _fail(self, cell: Cell, index: int, failure: Failure) -> None:
        self.failures.setdefault(cell, {}).setdefault(index, failure)


def _ended(seen: _Results) -> _Results:
    ended = {
        cell: {index: result for index, result in runs.items() if result.state is State.ENDS}
        for cell, runs in seen.items()
    }
    return {cell: runs for cell, runs in ended.items() if runs}


def _most_wrong(noise: int, changed: int) -> int:
    return _MARGIN * noise + _BY_CHANCE if noise else min(_BY_CHANCE, changed // 2)
