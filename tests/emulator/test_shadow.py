"""The native clocks and race detector, against plain Python models of them."""

import random

import numpy as np
import pytest

from shmoo.emulator._shadow import AddressMap, Clock, Detector, Epoch, Site, Threads, Trouble
from shmoo.emulator.lanes import FULL, lane_list
from shmoo.emulator.memory import Region, Space

BYTE = np.dtype(np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_a_clock_is_a_map_from_threads_to_times(seed):
    rng = random.Random(seed)
    agents = [0, 1, 15, 16, 255, 256, 70_000, 2**31]
    clocks = [(Clock(), {})]
    for _ in range(300):
        clock, model = rng.choice(clocks)
        if rng.random() < 0.5:
            agent, lane, time = rng.choice(agents), rng.randrange(3), rng.randrange(1, 4)
            clock, other = clock.including(Epoch(agent, 1 << lane, time)), {(agent, lane): time}
        else:
            other_clock, other = rng.choice(clocks)
            assert clock.covers(other_clock) == all(model.get(key, 0) >= time for key, time in other.items())
            clock = clock.join(other_clock)
        clocks.append((clock, {key: max(model.get(key, 0), other.get(key, 0)) for key in model | other}))
    for clock, model in clocks:
        for agent in agents:
            behind = sum(1 << lane for lane in range(3) if model.get((agent, lane), 0) < 2)
            assert clock.unknown(Epoch(agent, 0b111, 2)) == behind


@pytest.mark.parametrize("seed", range(200))
def test_the_first_race_is_found_exactly_when_it_happens(seed):
    """Random accesses and synchronisation; the model keeps every access, and each thread's whole past."""
    rng, detector = random.Random(seed), Detector(1)
    region = Region(32, label="test", space=Space.SHARED)
    warps = [Threads(detector, 0, AddressMap(), [region]) for _ in range(3)]
    past = {(warp, lane): set() for warp in range(3) for lane in range(2)}
    accesses = []
    for step in range(120):
        warp, mask = rng.randrange(3), rng.randrange(1, 4)
        if rng.random() < 0.8:
            target, lanes = rng.randrange(3), rng.randrange(1, 4)
            warps[target].acquire(lanes, warps[warp].release(mask))
            released = set().union(*(past[warp, lane] for lane in lane_list(mask)))
            for lane in lane_list(lanes):
                past[target, lane] |= released
            continue
        lane, size, write = rng.randrange(2), rng.choice([1, 2, 4, 8, 16]), rng.random() < 0.3
        start = rng.randrange(32 // size) * size
        site, addresses = (
            Site(step, Space.SHARED, 1 if size == 1 else size // 2, min(size, 2)),
            np.full(32, start),
        )
        if write:
            warps[warp].store(site, addresses, 1 << lane, [np.full(32, step, np.uint64)] * site.count)
        else:
            warps[warp].load(site, addresses, 1 << lane, np.dtype(np.uint64))
        touched = set(range(start, start + size))
        races = {at for at, other, wrote in accesses if (write or wrote) and other & touched} - past[
            warp, lane
        ]
        found = {
            event.earlier.site for event in detector.take_events() if event.trouble != Trouble.UNINITIALISED
        }
        assert found <= races
        assert bool(found) == bool(races)
        if races:
            return
        accesses.append((step, touched, write))
        past[warp, lane].add(step)


@pytest.mark.parametrize("address", [0x1000 - 1, 0x1000 + 64, 2**64 - 1])
def test_an_address_just_outside_a_region_touches_nothing(address):
    detector, memory = Detector(1), AddressMap()
    memory.add(region := Region(64, label="test", base=0x1000, space=Space.GLOBAL))
    warp = Threads(detector, 0, memory, [])
    assert warp.store(Site(0, Space.GLOBAL, 1), np.full(32, address, np.uint64), FULL, [np.zeros(32, BYTE)])
    assert [event.trouble for event in detector.take_events()] == [Trouble.STRAY]
    assert not region.initialised.any()
