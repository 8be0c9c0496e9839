"""The PTX parser, on what nvcc writes and on what it never would."""

import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shmoo.emulator.device import Device
from shmoo.ptx.function import Function
from shmoo.ptx.ir import Address, Immediate, Name, Negated, Pair, PtxSyntaxError, Register, Symbol, Vector
from shmoo.ptx.operand_parser import parse_operands
from shmoo.ptx.parser import parse_module
from shmoo.ptx.types import TYPES

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)

MODULE = """
.version 8.7
.target sm_90a, debug
.address_size 64
.extern .func (.param .b32 result) vprintf(.param .b64 a, .param .b64 b);
.global .align 4 .u32 words[4] = {1, 0x20, -1};  // the rest is zero
.const .f32 reals[2] = {0f3FC00000, 2.5};
.global .align 8 .u64 pointers[2] = {generic(words)+4, helper};
.global .align 1 .u8 pieces[2] = {0xFF(generic(words)+7), 0xFF0000000000(generic(words))};
.extern .shared .align 128 .b8 dynamic[];
.func helper() { ret; }
.visible .entry main(.param .u8 flag, .param .u64 .ptr .global .align 1 out, .param .align 64 .b8 map[128])
.maxntid 64, 2, 1 .reqnctapercluster 2
{
    .reg .b32 %r<12>, %r1x; /* a brace in a comment:
    } */
    .shared .align 2 .b8 fixed[6];
    .loc 1 10 3
    .loc 2 20 5, function_name $L__info_string0, inlined_at 1 10 3
    .loc 2 30 7, function_name $L__info_string1, inlined_at 2 20 5
    { .reg .pred p; AGAIN: @!p bra AGAIN; }
    { .reg .pred p; AGAIN: .pragma "nounroll"; mov.b32{%r1},dynamic; }
}
.file 1 "/src/a//b \\303\\251.cu"
.file 2 "inner.cuh", 17, 99
.section .debug_str { $L__info_string0: .b8 102,0
$L__info_string1: .b8 103
.b8 104,0 }
"""

names = st.integers(0, 999).map(lambda number: Register(number, TYPES["b32"]))
integers = st.integers(-(2**63), 2**64 - 1)
vectors = st.lists(names, min_size=1, max_size=4).map(lambda items: Vector(tuple(items)))
operands = st.one_of(
    names,
    names.map(Negated),
    integers.map(Immediate),
    st.integers(0, 2**32 - 1).map(lambda bits: Immediate(bits, 4)),
    vectors,
    st.builds(Pair, names, names),
    st.builds(Address, names, st.integers(-(2**31), 2**31), st.lists(vectors, max_size=1).map(tuple)),
)
expressions = st.recursive(
    st.integers(0, 999).map(str) | st.integers(0, 999).map(hex),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*&|^"), inner).map(" ".join)
        | inner.map("({})".format)
        | inner.map("~({})".format)
    ),
    max_leaves=6,
)


def written(operand, gap):
    match operand:
        case Register(number):
            return f"%r{number}"
        case Negated(register):
            return f"!{written(register, gap)}"
        case Immediate(value, size):
            return f"0f{value:08X}" if size else str(value)
        case Vector(items):
            return "{" + f",{gap}".join(written(item, gap) for item in items) + "}"
        case Pair(first, second):
            return f"{written(first, gap)}{gap}|{written(second, gap)}"
    extras = "".join(f",{gap}{written(extra, gap)}" for extra in operand.extras)
    return f"[{gap}{written(operand.base, gap)}+{operand.offset}{extras}]"


@quick
@given(st.lists(operands, max_size=4), st.sampled_from(["", " ", "\t\n"]))
def test_operands_survive_writing_and_parsing(items, gap):
    text = f",{gap}".join(written(item, gap) for item in items)
    assert parse_operands(text, lambda name, offset: Register(int(name[2:]), TYPES["b32"])) == tuple(items)


@quick
@given(st.lists(st.sampled_from([*"[]+-0189xU.$_ ", "%r1", "%tid.x", "a"]), max_size=6).map("".join))
def test_a_plain_operand_is_read_as_the_whole_grammar_reads_it(text):
    def parsed(source):
        try:
            return parse_operands(source)
        except PtxSyntaxError:
            return None

    assert parsed(text) == parsed(f" {text}")  # no plain operand has a space


@quick
@given(expressions)
def test_constant_expressions_have_the_precedence_of_c(text):
    assert parse_operands(text) == (Immediate(eval(text)),)


@settings(quick, max_examples=300)
@given(st.integers(0, len(MODULE)), st.integers(0, 30), st.text("{}[]();,.:@%0<>= \n", max_size=3))
def test_damaged_text_is_parsed_or_refused_but_never_crashes(start, length, junk):
    with contextlib.suppress(PtxSyntaxError):
        module = Device().load(MODULE[:start] + junk + MODULE[start + length :])
        for kernel in module.kernels.values():
            assert kernel.statements[-1].opcode == "ret"


def test_initialisers_reach_device_memory():
    symbols = (module := Device().load(MODULE)).symbols
    words = symbols["words"].base
    assert symbols["words"].data.tobytes() == struct.pack("<4i", 1, 32, -1, 0)
    assert symbols["reals"].data.tobytes() == struct.pack("<2f", 1.5, 2.5)
    assert symbols["pointers"].data.tobytes() == struct.pack(
        "<2Q", words + 4, module.function_address("helper")
    )
    assert list(symbols["pieces"].data) == [7, words >> 40]


def test_a_kernels_parameters_bounds_and_shared_memory_are_laid_out():
    kernel = Device().load(MODULE).kernels["main"]
    assert [(parameter.offset, parameter.size) for parameter in kernel.parameters] == [
        (0, 1),
        (8, 8),
        (64, 128),
    ]
    assert (kernel.max_threads, kernel.required_cluster, kernel.static_shared) == (128, (2, 1, 1), 128)


def main():
    module = parse_module(MODULE)
    return Function(module.functions["main"], module), module


def test_each_pair_of_braces_has_its_own_labels_and_registers():
    function, module = main()
    branch, move, _ = function.statements
    assert (branch.targets, branch.guard.number, branch.guard_negated) == ((0,), 13, True)
    assert move.operands == (Vector((Register(1, TYPES["b32"]),)), Symbol(module.variables["dynamic"]))


def test_operands_are_typed_and_sorted_into_definitions_and_uses():
    module = parse_module(
        """.entry k() { .reg .pred p, q; .reg .b32 %r<3>; .reg .v2 .b32 v;
        setp.lt.and.u32 p|q, %r0, %r3, !q; st.shared.v2.b32 [%r1+4], v;
        bar.sync %r2; mov.b32 v.y, %tid.x; }"""
    )
    test, store, barrier, move, _ = Function(module.functions["k"], module).statements
    numbers = [
        [[each.number for each in group] for group in (at.defines, at.uses)]
        for at in (test, store, barrier, move)
    ]
    assert numbers == [[[0, 1], [2, 1]], [[], [3, 5, 6]], [[], [4]], [[6], []]]
    assert (test.operands[2], move.operands[1]) == (Name("%r3"), Name("%tid.x"))


def test_a_location_holds_the_whole_chain_of_inlining():
    function, _ = main()
    first = function.statements[0]
    assert function.source_lines(first) == [
        ("inner.cuh", 30, 7),
        ("inner.cuh", 20, 5),
        ("/src/a//b é.cu", 10, 3),
    ]
    assert "@!p bra" in MODULE.splitlines()[first.ptx_line - 1]


def test_a_syntax_error_names_its_line():
    with pytest.raises(PtxSyntaxError, match=r"line 3: `\.nonsense 1;` is not modelled"):
        parse_module(".version 8.0\n\n.nonsense 1;")
