"""Runs jobs, and knows which of them the host has waited for.

A job runs as soon as all before it are over, which is mostly within the call that submits it. Its accesses
are then checked against those of the jobs that nothing orders before it. Two things are left unfinished: a
kernel that waits for memory to change, and a host function, which runs as late as it can. What follows them
waits too.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator

from shmoo.driver._emulator import Outlook
from shmoo.driver.errors import Again
from shmoo.driver.guards import Guards
from shmoo.driver.host import Bystander
from shmoo.driver.order import Deed, Job, Origin, Point, Ticks, covers, joined
from shmoo.driver.session import Session
from shmoo.driver.work import HostFunction, KernelWork, Transfer, Work

# A waiting kernel is taken to wait for ever after this long, though the program could still release it.
_PATIENCE_SECONDS = 5.0
_LAST_SECONDS = 0.3  # before the deadline, when it is diagnosed in any case
# Idle moments before a host function runs unasked, for a program that waits by its own means.
_FIRST_DELAY = 64


class Queue:
    """With no `program`, nothing can happen between two calls, and host functions run at once."""

    perform: Callable[[Job], Iterator[bool]]

    def __init__(self, guards: Guards, session: Session, program: Bystander | None) -> None:
        self._guards = guards
        self._session = session
        self.program = program
        self.has_many_streams = False
        self.function: Job | None = None  # the host function that is running
        self._ticks = itertools.count(2, 2)
        self._track_numbers = itertools.count()
        self._unfinished: dict[int, deque[Job]] = {}  # by track
        self._submitted: Ticks = {}  # of the tracks that the host has not waited for to their end
        self._started: Ticks = {}
        self._host: Ticks = {}
        self._asked: Ticks = {}
        self._wanted: Ticks = {}  # host functions up to here may run
        self._late_news: list[Deed] = []  # deferred jobs that heard of others, after their clocks were copied
        self._postponed: list[Callable[[], None]] = []
        self._moved_at = time.monotonic()
        self._delay = self._moments_left = _FIRST_DELAY

    def new_track(self) -> int:
        return next(self._track_numbers)

    @property
    def everything(self) -> Ticks:
        return dict(self._submitted)

    @property
    def is_idle(self) -> bool:
        return not self._unfinished

    def trimmed(self, ticks: Ticks) -> Ticks:
        """Without the tracks of which every job is known to be over."""
        return {track: tick for track, tick in ticks.items() if track in self._submitted}

    def is_free(self, track: int, ticks: Ticks) -> bool:
        """Whether a job that comes after these ticks can be the next on a track."""
        return ticks.get(track, 0) >= self._submitted.get(track, 0)

    def submit(self, work: Work, after: Point, track: int, origin: Origin) -> Point:
        tick, is_kernel = next(self._ticks), isinstance(work, KernelWork)
        deed = Deed(work.name, work.site, type(work), origin, track, tick, self.trimmed(after.ticks))
        deed.ticks[track] = tick
        may_wait = self.program is not None or self.has_many_streams or self._guards.has_memory
        outlook = Outlook(deed, track, tick, not is_kernel)
        job = Job(work, deed, after, self.known_to_host(), self._submitted.get(track, 0), outlook, may_wait)
        job.is_due = not (self.program and isinstance(work, HostFunction))
        self._submitted[track] = tick
        self._unfinished.setdefault(track, deque()).append(job)
        self._advance()
        job.is_deferred = track in self._unfinished
        if job.is_deferred and self.program:
            self.program.wake()
        self.guard()
        return Point(deed.ticks, {}, (job,)) if is_kernel else Point.after(deed.ticks)

    def when_idle(self, action: Callable[[], None]) -> None:
        if self._unfinished:
            self._postponed.append(action)
        else:
            action()

    # Waiting

    def is_over(self, ticks: Ticks) -> bool:
        return not any(jobs[0].deed.tick <= ticks.get(track, 0) for track, jobs in self._unfinished.items())

    def finish(self, ticks: Ticks) -> None:
        """Run these jobs to their end. Raises Again where another thread of the program must have a turn."""
        while not self._push(ticks, is_blocked=True):
            if self.program and (self._due_functions() or self.program.has_other_threads()):
                raise Again

    def wait(self, ticks: Ticks) -> None:
        self.finish(ticks)
        self.learn(ticks)

    def query(self, ticks: Ticks) -> bool:
        """Whether they are over. A program that is told so has waited for them.

        The first answer about new work is no, as on a GPU, so that a program which ignores it is found out.
        """
        is_first = not covers(joined(self._host, self._asked), ticks)
        self._asked = self.trimmed(joined(self._asked, ticks))
        if not self._push(ticks, is_blocked=False) or (self.program and is_first):
            return False
        self.learn(ticks)
        return True

    def learn(self, ticks: Ticks) -> None:
        """The host knows that these are over."""
        if not self._submitted:
            return
        host = self._host
        for track, tick in self._with_late_news(ticks).items():
            host[track] = max(host.get(track, 0), tick)
        if not self._unfinished:
            self._submitted = {
                track: tick for track, tick in self._submitted.items() if host.get(track, 0) < tick
            }
            self._late_news = [deed for deed in self._late_news if host.get(deed.track, 0) < deed.tick]
        self.guard()

    def pass_time(self) -> None:
        """A moment has gone by in the program."""
        if any(isinstance(job.work, HostFunction) and not self._is_wanted(job) for job in self._ready()):
            self._moments_left -= 1
        if self._moments_left <= 0:
            self._delay = self._moments_left = max(self._delay // 2, 1)
            self._wanted = self.everything
        self._look_again()
        if self._session.seconds_left() < _LAST_SECONDS:
            self._insist([job for job in self._ready() if job.turns])
        self.guard()

    def abandon(self) -> None:
        """The program has gone. The kernels that still wait never end."""
        self._look_again()
        while waiting := [job for job in self._ready() if job.turns]:
            self._insist(waiting)

    def _ready(self) -> list[Job]:
        """The unfinished jobs that have none before them, oldest first."""
        heads = [jobs[0] for jobs in self._unfinished.values()]
        if len(heads) == 1:
            return heads
        return sorted((job for job in heads if self.is_over(job.after.ticks)), key=lambda job: job.deed.tick)

    def _push(self, ticks: Ticks, is_blocked: bool) -> bool:
        """Take one step towards the end of these jobs. True once they are over."""
        if self.is_over(ticks):
            return True
        self.want(ticks)
        moved = self._look_again()
        if waiting := [
            job for job in self._ready() if job.turns and job.deed.tick <= ticks.get(job.deed.track, 0)
        ]:
            self.want(self.everything)  # Any host function might release them, and so might the program.
            is_alone = is_blocked and not (self.program and self.program.has_other_threads())
            is_overdue = time.monotonic() > self._moved_at + _PATIENCE_SECONDS
            if not moved and not self._due_functions() and (is_alone or is_overdue):
                self._insist(waiting)
        self.guard()
        return self.is_over(ticks)

    def _look_again(self) -> bool:
        for job in self._ready():
            if job.watches_host or job.is_busy:
                job.is_due = job.has_news = True
        return self._advance()

    def _insist(self, waiting: list[Job]) -> None:
        """Nothing will end the first kernel's wait."""
        for job in waiting[:1]:
            job.may_wait, job.is_due = False, True
            self._advance()

    # Running

    def _advance(self) -> bool:
        """Give each job that can use one a turn, and again whenever one ends. True if any did something."""
        moved, any_ended = False, True
        while any_ended and self._unfinished:
            any_ended = False
            for job in self._ready():
                if job.is_due:
                    if self._give_turn(job):
                        moved = True
                        self._spread_news(job)
                    any_ended |= job.turns is None
        while self._postponed and not self._unfinished:
            self._postponed.pop()()
        return moved

    def _spread_news(self, source: Job) -> None:
        self._moved_at = time.monotonic()
        for jobs in self._unfinished.values():
            if jobs[0].turns and jobs[0] is not source:
                jobs[0].is_due = jobs[0].has_news = True

    def _give_turn(self, job: Job) -> bool:
        self._update_outlook(job)
        job.turns, job.is_due, moved = job.turns or self.perform(job), False, None
        try:
            moved = next(job.turns, None)
        finally:
            job.has_news = False
            if moved is None:
                self._end(job)
        return moved is not False

    def _update_outlook(self, job: Job) -> None:
        deed, after, work = job.deed, job.after, job.work
        self._started[deed.track] = deed.tick
        is_early = isinstance(work, KernelWork) and (work.is_programmatic or after.triggers)
        if len(self._submitted) == 1 and not is_early and not job.turns:
            job.at_trigger = {deed.track: job.previous}  # All that the host has not waited for is before it.
            job.outlook.know({}, {}, job.at_trigger)
            return
        if job.watches_host:  # By a flag, the host may have told it all that the host knows.
            job.host = self.known_to_host()
        known = full = self._with_late_news(joined(job.host, after.ticks, job.outlook.heard))
        if isinstance(work, KernelWork) and is_early:
            starts = [
                each.at_trigger if work.is_programmatic else each.deed.ticks for each in after.primaries
            ]
            starts += [each.at_trigger for each in after.triggers]
            known = self._with_late_news(joined(job.host, after.firm, job.outlook.heard, *starts))
        job.known = {}
        for track in self._submitted:
            tick = max(known.get(track, 0), 0 if track in job.host else deed.tick)
            if tick < (job.previous if track == deed.track else self._started.get(track, 0)):
                job.known[track] = tick
        job.awaited = {track: full[track] for track, tick in job.known.items() if full.get(track, 0) > tick}
        job.outlook.know(job.known, job.awaited, full)
        job.at_trigger = known
        job.hear([full])

    def _end(self, job: Job) -> None:
        deed = job.deed
        if job.awaited and job.outlook.waits_before_trigger():
            job.at_trigger = joined(job.at_trigger, job.awaited)
        if heard := job.outlook.heard:
            job.hear([heard])
        if job.is_deferred and (job.has_met_others or job.watches_host or heard):
            self._late_news.append(deed)
        job.turns, job.after = None, Point({}, {})
        self._unfinished[deed.track].popleft()
        if not self._unfinished[deed.track]:
            del self._unfinished[deed.track]

    def _with_late_news(self, ticks: Ticks) -> Ticks:
        for deed in reversed(self._late_news):
            if ticks.get(deed.track, 0) >= deed.tick:
                ticks = joined(ticks, deed.ticks)
        return ticks

    # Host functions, for a program that runs them in a thread of its own

    def want(self, ticks: Ticks) -> None:
        """Let the host functions among these run, when their turn comes."""
        self._wanted = self.trimmed(joined(self._wanted, ticks))

    def _is_wanted(self, job: Job) -> bool:
        return job.deed.tick <= self._wanted.get(job.deed.track, 0)

    def _due_functions(self) -> list[Job]:
        return [job for job in self._ready() if isinstance(job.work, HostFunction) and self._is_wanted(job)]

    def start_function(self) -> HostFunction | None:
        """The next to be called. From now on the program may hear from it, and so of all before it."""
        if not (due := self._due_functions()):
            return None
        job = self.function = due[0]
        assert isinstance(job.work, HostFunction)
        self._update_outlook(job)
        self.learn(job.deed.handed_on)
        return job.work

    def end_function(self) -> None:
        if (job := self.function) is None:
            return
        self.function = None
        self._end(job)
        self._spread_news(job)
        self._advance()
        self.learn(job.deed.ticks)

    # The host's own accesses

    def known_to_host(self) -> Ticks:
        """Of the tracks that go further."""
        return {track: self._host.get(track, 0) for track in self._submitted}

    def known_to(self, function: Job | None) -> Ticks:
        """To a host function, or else to the rest of the program."""
        return function.known if function else self.known_to_host()

    def held_transfers(self) -> Iterator[tuple[Job, Transfer]]:
        """Those that have not run only because a host function before them in their stream has not."""
        for jobs in self._unfinished.values():
            if isinstance(jobs[0].work, HostFunction) and jobs[0] is not self.function:
                yield from ((job, job.work) for job in jobs if isinstance(job.work, Transfer))

    def guard(self) -> None:
        if self.program and self._guards.has_memory:
            held = [] if self.function else [work for _, work in self.held_transfers()]
            self._guards.refresh(self.known_to(self.function), held, is_settled=not self._unfinished)
