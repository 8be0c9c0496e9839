"""The machine, driven by small pieces of PTX."""

import pytest

from shmoo.emulator.device import Device, LaunchConfig
from shmoo.emulator.machine.errors import InvalidAddress, OutOfMemory
from support.snippets import kinds, run


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("tex.1d.v4.s32.s32 {%r0,%r1,%r2,%r3}, [%d0, {%r4}];", "the instruction is not modelled"),
        ("ld.global.invented.u32 %r0, [%out];", "the modifier .invented"),
        ("mov.u32 %r0, %pm0;", "%pm0 is not modelled"),
        ("call missing, ();", "the function missing"),
    ],
)
def test_what_is_not_modelled_stops_the_launch_by_name_and_line(text, reason):
    result, _ = run(text)
    assert result.status == "unsupported"
    assert reason in result.message
    assert "PTX line 6" in result.message


def test_all_that_a_kernel_lacks_is_listed_once_and_as_the_emulators_gap():
    result, _ = run(
        "invented %r0; invented %r1; bra END; mov.u32 %r0, %pm0; call missing, (); add.u32 %r0, %r1; "
        "add.u32 %r0, %r1, 1 ? 2 : 3; mbarrier.init.shared.b64 %r0, 1; "
        "cp.async.ca.global [%r0], [%d0], 4; END:"
    )
    (finding,) = result.findings
    listed = finding.notes[0].splitlines()[1:]
    opcodes = [line.split("`")[1] for line in listed]
    assert opcodes == [
        "mov.u32",
        "call",
        "add.u32",
        "add.u32",
        "mbarrier.init.shared.b64",
        "cp.async.ca.global",
    ]
    assert all("modelled" in line and "expected" not in line and "parse" not in line for line in listed)


def test_an_unsupported_instruction_that_never_runs_costs_nothing():
    result, _ = run("bra END; invented %r0; END:")
    assert (result.status, result.findings) == ("ok", [])


def test_fresh_registers_are_not_zero():
    assert run("st.global.u32 [%out], %r5;")[1][:32].all()


def test_narrow_loads_extend_by_their_type():
    _, out = run(
        "st.global.u32 [%out], 0x80; ld.global.s8 %r0, [%out]; ld.global.u8 %r1, [%out]; "
        "st.global.u32 [%out], %r0; st.global.u32 [%out+128], %r1;"
    )
    assert (out[0], out[32]) == (0xFFFFFF80, 0x80)


def test_an_indexed_branch_splits_the_warp_and_it_meets_again():
    result, out = run("""
        rem.u32 %r0, %t, 3; TABLE: .branchtargets A, B, C; brx.idx %r0, TABLE;
        A: mov.u32 %r1, 10; bra JOIN;
        JOIN: activemask.b32 %r2; st.global.u32 [%out], %r1; st.global.u32 [%out+128], %r2; ret;
        B: mov.u32 %r1, 20; bra JOIN;
        C: mov.u32 %r1, 30; bra JOIN;""")
    assert result.findings == []
    assert list(out[:4]) == [10, 20, 30, 10]
    assert (out[32:] == 0xFFFFFFFF).all()


def test_an_endless_loop_ends_at_the_deadline_with_where_each_warp_is():
    result, _ = run(
        "setp.lt.u32 %p0, %t, 32; @%p0 bra LOOP; bar.sync 0;\nLOOP: bra LOOP;", block=64, timeout=0
    )
    (finding,) = result.findings
    assert (result.status, finding.kind) == ("timeout", "timeout")
    assert [(place.line, place.label) for place in finding.locations] == [
        (7, "warp 0 of CTA 0: running"),
        (6, "warp 1 of CTA 0: waiting for barrier 0 (__syncthreads)"),
    ]


def test_a_deadlock_gives_the_barriers_state_and_what_would_have_released_it():
    result, _ = run(
        """mbarrier.init.shared.b64 [bar], 2; mbarrier.arrive.expect_tx.shared.b64 _, [bar], 2048;
        mbarrier.complete_tx.shared.b64 [bar], 512;
        WAIT: mbarrier.test_wait.parity.shared.b64 %p0, [bar], 0; @!%p0 bra WAIT;""",
        block=1,
    )
    (finding,) = result.findings
    assert result.status == "deadlock"
    assert "1 of its 2 arrivals, with 2048 bytes expected and 512 bytes delivered" in finding.notes[0]
    assert finding.notes[1] == "1 more arrival and 1536 more bytes would have released it"
    assert [event["state"] for event in finding.timeline] == ["done"] * 4 + ["blocked"]


def test_a_wait_that_counts_its_tries_for_ever_is_still_a_deadlock():
    result, _ = run(
        "LOOP: ld.volatile.global.u32 %r0, [%base]; add.u32 %r1, %r1, 1; "
        "setp.eq.u32 %p0, %r0, 0; @%p0 bra LOOP;"
    )
    assert kinds(result) == ["deadlock"]


def test_a_brief_look_at_a_flag_is_not_a_wait():
    result, out = run("""mov.u32 %r1, 0;
        LOOP: ld.volatile.global.u32 %r0, [%base+252]; add.u32 %r1, %r1, 1;
        setp.eq.u32 %p0, %r0, 0; setp.lt.and.u32 %p0, %r1, 20, %p0; @%p0 bra LOOP;
        st.global.u32 [%out], %r1;""")
    assert (result.findings, out[0]) == ([], 20)


def test_a_loop_with_a_volatile_bound_is_not_a_wait():
    result, out = run(
        """st.global.u32 [%base], 500; mov.u32 %r1, 0;
        LOOP: ld.volatile.global.u32 %r0, [%base]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, %r0;
        @%p0 bra LOOP;
        st.global.u32 [%base+4], %r1;""",
        block=1,
    )
    assert (result.findings, out[1]) == ([], 500)


def test_a_wait_that_counts_its_tries_and_gives_up_is_diagnosed_and_the_kernel_goes_on():
    result, out = run("""mov.u32 %r1, 0;
        LOOP: ld.volatile.global.u32 %r0, [%base+252]; add.u32 %r1, %r1, 1;
        setp.eq.u32 %p0, %r0, 0; setp.lt.and.u32 %p0, %r1, 200, %p0; @%p0 bra LOOP;
        st.global.u32 [%out], %r1;""")
    assert (kinds(result), out[0]) == (["wait-gave-up"], 200)


def test_a_try_wait_that_only_peeks_does_not_block_the_work_that_follows():
    result, out = run(
        """mbarrier.init.shared.b64 [bar], 1;
        mbarrier.try_wait.parity.shared.b64 %p0, [bar], 0; mbarrier.arrive.shared.b64 %d0, [bar];
        mbarrier.try_wait.shared.b64 %p1, [bar], %d0;
        selp.u32 %r0, 1, 0, %p0; selp.u32 %r1, 1, 0, %p1; st.global.v2.u32 [%base], {%r0, %r1};""",
        block=1,
    )
    assert (result.findings, list(out[:2])) == ([], [0, 1])


def test_a_grid_barrier_deadlocks_once_the_grid_is_larger_than_the_gpu():
    body = """red.global.add.u32 [%base], 1; mov.u32 %r1, %nctaid.x;
        LOOP: ld.acquire.gpu.u32 %r0, [%base]; setp.lt.u32 %p0, %r0, %r1; @%p0 bra LOOP;"""
    assert run(body, grid=132, block=1, resident=132)[0].findings == []
    (finding,) = run(body, grid=133, block=1, resident=132)[0].findings
    assert "the GPU is full: 1 more cluster" in finding.notes[-1]


@pytest.mark.parametrize(
    ("ending", "found"),
    [("barrier.cluster.arrive.relaxed; barrier.cluster.wait;", []), ("", ["exited-peer"])],
)
def test_a_relaxed_cluster_barrier_is_enough_to_keep_a_peer_alive(ending, found):
    result, _ = run(
        f"""barrier.cluster.arrive.relaxed; barrier.cluster.wait; mov.u32 %r0, %cluster_ctarank;
        xor.b32 %r0, %r0, 1; mapa.shared::cluster.u32 %r1, bar, %r0; st.shared::cluster.u32 [%r1], 1;
        {ending}""",
        grid=2,
        block=1,
        cluster=2,
    )
    assert kinds(result) == found


@pytest.mark.parametrize(
    ("first", "kind"),
    [("ld.global.u32 %r2, [%base+4];", "missing-acquire"), ("st.global.u32 [%base+4], 1;", "global-race")],
)
def test_an_unfenced_flag_excuses_an_earlier_read_but_not_a_write(first, kind):
    result, _ = run(
        f"""mov.u32 %r0, %ctaid.x; setp.ne.u32 %p0, %r0, 0; @%p0 bra WAIT;
        {first} st.relaxed.gpu.global.u32 [%base], 1; ret;
        WAIT: ld.relaxed.gpu.global.u32 %r1, [%base]; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;
        st.global.u32 [%base+4], 2;""",
        grid=2,
        block=1,
    )
    assert kinds(result) == [kind]


def test_bulk_zeroing_and_discarding_set_what_is_initialised():
    result, out = run(
        """st.bulk.shared::cta [bar], 16, 0; ld.shared.u32 %r0, [bar+12]; add.u32 %r0, %r0, 5;
        discard.global.L2 [%base], 128; st.global.u32 [%base+128], %r0;
        ld.global.u32 %r1, [%base]; st.global.u32 [%base+132], %r1;""",
        block=1,
    )
    assert (kinds(result), out[32]) == (["uninitialised-read"], 5)


def test_async_copies_do_not_complete_at_issue():
    result, out = run(
        """st.global.u32 [%base], 7; cp.async.ca.shared.global [bar], [%base], 4; ld.shared.u32 %r0, [bar];
        cp.async.wait_all; ld.shared.u32 %r1, [bar]; st.global.v2.u32 [%base+8], {%r0, %r1};""",
        block=1,
    )
    assert (kinds(result), list(out[2:4])) == (["read-before-wait"], [0xFFFFFFFF, 7])


def test_repeats_fold_into_one_finding_and_do_not_stop_the_kernel():
    result, out = run("mov.u32 %r0, %ctaid.x; st.global.u32 [%out], %r0;", grid=5)
    assert [(finding.kind, finding.count) for finding in result.findings] == [("global-race", 4)]
    assert (result.status, out[0]) == ("ok", 4)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("st.global.u32 [%out+256], 0;", 0),
        ("st.global.u32 [%out+0x40000000], 0;", 700),
        ("st.shared.u32 [bar+4096], 0;", 700),
        ("st.global.u32 [%out+2], 0;", 716),
        ("trap;", 719),
        ("call again, ();", 700),
    ],
)
def test_only_what_traps_on_a_gpu_gives_an_error_code(body, code):
    result, _ = run(body, ".func again() { call again, (); }")
    assert (result.error_code, len(result.findings)) == (code, 1)


def test_a_fault_is_sticky():
    device = Device()
    module = device.load(".entry bad() { trap; } .entry good() { ret; }")
    codes = [
        device.launch(module.kernels[name], LaunchConfig()).error_code for name in ("good", "bad", "good")
    ]
    assert codes == [0, 719, 719]


def test_the_host_cannot_pass_the_limit_or_an_allocations_end():
    memory = Device(memory_limit=100).memory
    first, second = memory.allocate(40), memory.allocate(40)
    with pytest.raises(OutOfMemory):
        memory.allocate(21)
    with pytest.raises(InvalidAddress):
        memory.write(first + 30, bytes(11))
    memory.write(first, b"abcd")
    memory.copy(second, first + 2, 4)
    assert [memory.find(second).storage.is_any_written(at, 1) for at in range(4)] == [
        True,
        True,
        False,
        False,
    ]
    memory.free(first)
    assert memory.used == 40
    with pytest.raises(InvalidAddress):
        memory.free(first)


def test_memory_that_was_just_found_is_gone_once_freed():
    memory = Device().memory
    address = memory.allocate(64)
    assert memory.find(address + 63).base == address
    assert memory.find(address + 64) is None
    assert memory.find(address)
    memory.free(address)
    assert memory.find(address) is None
