"""The forms of the integer, logic and video instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from shmoo.conformance.families.scalar.form import Form, forms, spellings

INTEGER = "{u|s}{16|32|64}"
BITS = "b{16|32|64}"
WORD = "{u32|s32}"


def arithmetic() -> Iterator[Form]:
    yield from forms(f"{{add|sub|min|max|div|rem|mul.lo|mul.hi}}.{INTEGER}", "T", "T", "T")
    yield from forms(f"{{mad.lo|mad.hi|sad}}.{INTEGER}", "T", "T", "T", "T")
    yield from forms("{add.sat|sub.sat|min.relu|max.relu}.s32", "T", "T", "T")
    yield from forms("{add|min|max}.{u|s}16x2", "T", "T", "T")
    yield from forms("{min|max}.relu.s16x2", "T", "T", "T")
    yield from forms("{abs|neg}.s{16|32|64}", "T", "T")
    for bits in (16, 32):
        yield from forms(f"mul.wide.{{u|s}}{bits}", f"b{2 * bits}", "T", "T")
        yield from forms(f"mad.wide.{{u|s}}{bits}", f"b{2 * bits}", "T", "T", f"b{2 * bits}")
    yield from forms(f"mul24.{{lo|hi}}.{WORD}", "T", "T", "T")
    yield from forms(f"mad24.{{lo|hi}}.{WORD}", "T", "T", "T", "T")
    yield from forms("{mad|mad24}.hi.sat.s32", "T", "T", "T", "T")
    yield from forms(f"{{dp4a|dp2a.lo|dp2a.hi}}.{WORD}.{WORD}", "T", "T", "T", "T")
    yield from forms(f"{{add|mul.hi|div|rem|min}}.{INTEGER}", "T", "T", operands="%d, %a, {-7|100}")


def carry_chains() -> Iterator[Form]:
    """Each operation takes a carry in from an addition or subtraction, and hands one on."""
    for kind in spellings("{u|s}{32|64}"):
        for family in ("add", "sub"):
            seed, collect = f"{family}.cc.{kind} %f, %e, %c;", f"{family}c.{kind} %f, 0, 0;"
            steps = [f"{step}.{kind} %d, %a, %b;" for step in spellings(f"{family}{{.cc|c|c.cc}}")]
            if family == "add":
                multiplies = spellings("mad{.lo.cc|.hi.cc|c.lo|c.hi|c.lo.cc|c.hi.cc}")
                steps += [f"{step}.{kind} %d, %a, %b, %c;" for step in multiplies]
            for step in steps:
                yield Form(f"{seed} {step} {collect}", dict.fromkeys("df", kind), dict.fromkeys("abce", kind))
    for first, second in (("add", "subc"), ("sub", "addc")):
        body = f"{first}.cc.u32 %f, %e, %c; {second}.u32 %d, %a, %b;"
        yield Form(body, dict.fromkeys("df", "u32"), dict.fromkeys("abce", "u32"))


def logic() -> Iterator[Form]:
    yield from forms("{and|or|xor}.{pred|b16|b32|b64}", "T", "T", "T")
    yield from forms("{not.pred|not.b16|not.b32|not.b64|cnot.b16|cnot.b32|cnot.b64}", "T", "T")
    yield from forms("{shl.b|shr.b|shr.u|shr.s}{16|32|64}", "T", "T", "count")
    yield from forms("{shl.b|shr.u|shr.s}{16|32|64}", "T", "T", operands="%d, %a, {5|31|70}")
    yield from forms("shf.{l|r}.{wrap|clamp}.b32", "T", "T", "T", "count")
    yield from forms(
        "lop3.b32", "T", "T", "T", "T", operands="%d, %a, %b, %c, {0|1|26|128|150|202|232|234|255}"
    )
    yield from forms("lop3.{and|or}.b32", "T", "T", "T", "T", "pred", operands="%d|%p, %a, %b, %c, 128, %e")
    yield from forms("prmt.b32{|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16}", "b32", "b32", "b32", "b32")
    yield from forms("prmt.b32", "T", "T", "T", operands="%d, %a, %b, {0x5410|0x7632|0x8880|0xB3C4}")
    yield from forms("{popc|clz}.b{32|64}", "u32", "T")
    yield from forms("bfind{|.shiftamt}.{u|s}{32|64}", "u32", "T")
    yield from forms("brev.b{32|64}", "T", "T")
    yield from forms("bfe.{u|s}{32|64}", "T", "T", "byte", "byte")
    yield from forms("bfi.b{32|64}", "T", "T", "T", "byte", "byte")
    yield from forms(f"szext.{{clamp|wrap}}.{WORD}", "T", "T", "count")
    yield from forms("bmsk.{clamp|wrap}.b32", "T", "count", "count")
    body = "sub.s32 %d, %c, 16; fns.b32 %d, %a, %b, %d;"
    yield Form(body, {"d": "b32"}, {"a": "b32", "b": "lane", "c": "lane"})


def video() -> Iterator[Form]:
    types = "{u32.u32.u32|s32.s32.s32|s32.u32.u32|u32.s32.u32}"
    words = ("b32",) * 4
    yield from forms(f"v{{add|sub|avrg|absdiff|min|max}}{{2|4}}.{types}{{|.sat|.add}}", *words)
    yield from forms("vset{2|4}.{u32.u32|s32.s32|s32.u32}.{eq|ne|lt|le|gt|ge}{|.add}", *words)
    selected = "{vadd%.s32.s32.u32.sat|vabsdiff%.u32.u32.s32.add|vset%.s32.u32.lt}"
    yield from forms(selected.replace("%", "2"), *words, operands="%d.{h0|h1|h10}, %a.h21, %b.h03, %c")
    yield from forms(selected.replace("%", "4"), *words, operands="%d.{b0|b31|b210}, %a.b0426, %b.b7711, %c")
    scalar = spellings(f"v{{add|sub|absdiff|min|max}}.{types}{{|.sat}}")
    # Left out here and below: the forms that Hopper computes otherwise than the specification says.
    for opcode in (name for name in scalar if not re.fullmatch(r"v(add|absdiff)\.u32.*sat", name)):
        yield from forms(opcode, *words[:3], operands="%d, {%a, %b|%a.b2, %b.h1}")
        if not opcode.endswith("sat"):
            yield from forms(opcode + ".add", *words, operands="%d, {%a, %b|%a.h0, %b.b3}, %c")
    for shift in spellings("{vshl.T.u32|vshr.T.u32|vshr.T.u32.sat}.{clamp|wrap}"):
        shift = shift.replace("T", "{u32.u32|s32.s32}")
        yield from forms(shift, "b32", "b32", "count", operands="%d, %a{|.b1}, %b")
        yield from forms(shift + ".add", "b32", "b32", "count", "b32", operands="%d, %a.h1, %b.b0, %c")
    yield from forms(f"vset.{WORD}.{WORD}.{{eq|lt|ge}}", *words[:3], operands="%d, %a{|.b1}, %b")
    yield from forms("vset.s32.u32.{ne|le|gt}.add", *words, operands="%d, %a.h1, %b.b2, %c")
    for multiply in ("vmad.s32.s32.{s32|u32}{|.po}{|.sat}{|.shr7|.shr15}", "vmad.u32.u32.u32{|.po}"):
        yield from forms(multiply, *words, operands="%d, %a.h1, %b.b1, %c")
