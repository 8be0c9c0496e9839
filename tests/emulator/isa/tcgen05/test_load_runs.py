"""Loads of one source line go by a quick way, which must change no value and no verdict."""

import random

import pytest

from shmoo.emulator.machine.host import Host
from support import golden
from support import tcgen05 as tc

ADD = "add.u32 %x2, %x2, %x0; mul.lo.u32 %x2, %x2, 3;"
START, KEEP = "mov.u32 %x2, 0;", "st.global.b32 [%out], %x2;"


@pytest.fixture
def runs(monkeypatch):
    """How many loads each run stood for."""
    lengths, tell = [], Host.columns_loaded

    def counted(host, warp, columns, loads):
        lengths.append(loads)
        tell(host, warp, columns, loads)

    monkeypatch.setattr(Host, "columns_loaded", counted)
    return lengths


def outcome(steps, unrolled):
    """A step is some PTX, or the warp and the column of a load."""
    lines = [
        f".loc 1 {line} 0 {step}"
        if isinstance(step, str)
        else f".loc 1 {1000 if unrolled else line} 0 {tc.load(step[1], f'%w{step[0]}')} .loc 1 {line} 0 {ADD}"
        for line, step in enumerate([START, *steps, KEEP], 1)
    ]
    done = tc.run(*lines)
    golden.pending.clear()
    return done.status, {(each.kind, each.severity) for each in done.findings}, done.out.tobytes()


def agreed(steps):
    quick = outcome(steps, unrolled=True)
    assert quick == outcome(steps, unrolled=False)
    return {kind for kind, severity in quick[1] if severity == "error"}


def loads(columns, warp=0):
    return [(warp, column) for column in columns]


def numbered(columns):
    stores = (f"mad.lo.u32 %x0, %thread, 99, {each}; {tc.store(each, columns=1)}" for each in columns)
    return [*stores, tc.WAIT_ST]


def test_each_load_of_a_run_gets_its_own_column(runs):
    assert not agreed([*numbered(range(8)), *loads([5, 0, 7, 1, 1]), tc.WAIT_LD])
    assert runs == [4]


def test_a_run_ends_at_a_column_that_nothing_has_written(runs):
    assert agreed([*numbered(range(3)), *loads(range(4)), tc.WAIT_LD]) == {"tmem-uninitialised"}
    assert runs == [2]


def test_a_run_ends_at_a_column_that_an_mma_is_writing(runs):
    steps = [*numbered(range(14, 16)), tc.mma(16), *loads(range(14, 18)), tc.WAIT_LD, tc.finish()]
    assert "read-before-wait" in agreed(steps)
    assert runs == [1]


def test_a_run_ends_at_the_end_of_its_allocation(runs):
    assert "tmem-out-of-bounds" in agreed([*numbered([62, 63]), *loads([62, 63, 64]), tc.WAIT_LD])
    assert runs == [1]


@pytest.mark.parametrize(("overwritten", "errors"), [(1, set()), (3, {"tmem-race"})])
def test_a_barrier_hands_on_only_the_loads_before_it(runs, overwritten, errors):
    """The barrier runs in the core, so nothing else would end the run there."""
    overwrite = ["@%w4 bar.sync 1, 64;", tc.FENCE_AFTER, tc.store(overwritten, "%w4", columns=1), tc.WAIT_ST]
    steps = [*numbered(range(4)), tc.HAND_OVER, *loads([0, 1]), "@%w0 bar.arrive 1, 64;", *loads([2, 3])]
    assert agreed([*steps, tc.WAIT_LD, *overwrite]) == errors
    assert runs == [1, 1]


def test_random_programs_get_the_same_verdicts_either_way(runs):
    rng = random.Random(0)
    others = [tc.HAND_OVER, tc.WAIT_LD, tc.WAIT_ST, "bar.sync 0;", "bar.warp.sync -1;", tc.FENCE_AFTER]
    verdicts = set()
    for _ in range(40):
        steps = [*numbered(range(rng.choice([6, 8]))), rng.choice([tc.HAND_OVER, "bar.sync 0;"])]
        for _ in range(rng.randint(2, 5)):
            warp = rng.choice([0, 0, 4])
            store = tc.store(rng.randrange(8), f"%w{warp}", columns=1)
            steps += loads(rng.sample(range(8), rng.randint(1, 4)), warp)
            steps += rng.sample([*others, store], rng.randint(0, 3))
        verdicts.add(bool(agreed([*steps, tc.WAIT_LD, tc.WAIT_ST])))
    assert verdicts == {True, False}
    assert sum(runs) > 100
