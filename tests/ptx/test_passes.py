"""The passes over the IR, each on a few lines of PTX."""

import pytest

from shmoo.ptx.function import Function
from shmoo.ptx.parser import parse_module


def function(body):
    module = parse_module(
        f""".entry k() {{ .reg .pred p; .reg .b32 %r<9>; .reg .f32 %f<9>; .reg .b64 %d<4>;
        .shared .b32 a[8], b[8], c[8]; {body} }}"""
    )
    return Function(module.functions["k"], module)


def array_of_last_access(body):
    parsed = function(body)
    access = parsed.statements[-2]
    array = parsed.provenance(parsed.body.variables).array_of(access.address.base)
    return array and array.name


DISTANCE = "mov.u32 %r5, b; mov.u32 %r6, c; sub.u32 %r7, %r6, %r5;"
INTO_A = "mov.u32 %r0, a; add.u32 %r1, %r0, %r8; st.shared.u32 [%r1], 0;"


@pytest.mark.parametrize(
    ("body", "array"),
    [
        (INTO_A, "a"),
        ("st.shared.u32 [b+4], 0;", "b"),
        ("mov.u32 %r0, a; @p mov.u32 %r0, b; st.shared.u32 [%r0], 0;", None),
        ("mov.u32 %r0, a; @p ld.shared.u32 %r0, [c]; st.shared.u32 [%r0], 0;", None),
        (f"{DISTANCE} st.global.u32 [%d0], %r7; {INTO_A}", "a"),
        (f"{DISTANCE} st.shared.u32 [c], %r7; {INTO_A}", "a"),
        (f"{DISTANCE} shl.b32 %r8, %r7, 1; {INTO_A}", None),
        (f"{DISTANCE} st.shared.u32 [c], %r7; ld.shared.u32 %r8, [c]; {INTO_A}", None),
    ],
)
def test_an_address_has_an_array_unless_another_could_have_reached_it(body, array):
    assert array_of_last_access(body) == array


def test_dependents_follow_values_and_end_at_guards():
    parsed = function(
        "ld.global.u32 %r0, [%d0]; add.u32 %r1, %r0, 1; setp.eq.u32 p, %r1, 0; @p mov.u32 %r2, 1; "
        "st.global.u32 [%d0], %r2;"
    )
    assert [each.index for each in parsed.def_use.dependents(parsed.statements[0])] == [1, 2, 3]


@pytest.mark.parametrize(
    ("body", "is_used"),
    [
        ("atom.global.add.u32 %r0, [%d0], 1; // %r0 again, in a comment\n", False),
        ("atom.global.add.u32 %r0, [%d0], 1; st.global.u32 [%d1], %r0;", True),
        (".reg .v2 .f32 v; atom.global.add.v2.f32 v, [%d0], {%f0, %f1}; st.global.f32 [%d1], v.y;", True),
    ],
)
def test_a_result_is_used_only_if_an_instruction_reads_it(body, is_used):
    parsed = function(body)
    assert parsed.def_use.is_result_used(parsed.statements[0]) == is_used


def test_a_pointer_is_recognised_through_copies():
    parsed = function(
        "cvta.to.global.u64 %d1, %d0; mov.u64 %d2, %d0; ld.global.u32 %r0, [%d1+4]; ld.u32 %r0, [%d2+4]; "
        "ld.u32 %r0, [%d2+8]; ld.u32 %r0, [%d3+4];"
    )
    first, *others = (each.address for each in parsed.statements[2:6])
    assert [parsed.def_use.is_same_address(first, other) for other in others] == [True, False, False]


def test_only_a_register_that_cannot_outlive_its_block_is_short_lived():
    parsed = function(
        """add.u32 %r0, %r8, 1; add.u32 %r1, %r0, 1; @p add.u32 %r2, %r1, 1;
        LOOP: add.u32 %r3, %r4, %r1; add.u32 %r4, %r3, 1; @p bra LOOP;"""
    )
    assert [(each.register.number - 1, each.first, each.last) for each in parsed.short_lifetimes] == [
        (0, 0, 1),
        (3, 3, 4),
    ]


def test_a_register_needs_a_first_value_unless_a_write_surely_comes_before_each_read():
    parsed = function(
        """mov.u32 %r0, 1; @p mov.u32 %r1, 1; add.u32 %r2, %r2, 1; @p bra END;
        mov.u32 %r3, %r0; mov.u32 %r4, %r3; mov.u32 %r5, 2; shfl.sync.up.b32 %r6, %r5, 1, 0, -1;
        END: add.u32 %r7, %r4, %r1;"""
    )
    assert {each.number - 1 for each in parsed.written_first} == {0, 3, 6, 7}


def test_statements_are_kin_only_with_one_opcode_and_one_place():
    parsed = function(
        """mov.u32 %r0, 1; mov.u32 %r0, 1; .loc 1 7 1 mov.u32 %r1, 1; mov.s32 %r2, 1;
        .loc 1 8 1 mov.u32 %r3, 1; .loc 1 7 1 mov.u32 %r4, 1;"""
    )
    assert [parsed.kin_of(each) for each in parsed.statements[:6]] == [[0], [1], [2, 5], [3], [4], [2, 5]]
