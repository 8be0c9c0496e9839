import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shmoo.errors import ShmooError
from shmoo.probe import Axis, Diagnostic, probe
from shmoo.runner.axes import override, parse_settings, points
from shmoo.runner.catalog import load_probes
from shmoo.runner.plan import Request, make_plan

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
words = st.text("abcXYZ019_.", min_size=1, max_size=5)


def probe_with(*axes, **options):
    return probe(axes=axes, **options)(lambda case: ())


@quick
@given(st.dictionaries(words, st.lists(words, min_size=1, max_size=4), max_size=4))
def test_settings_parse_back_to_what_was_written(given_settings):
    assert (
        parse_settings(f"{name}= {' , '.join(values)}" for name, values in given_settings.items())
        == given_settings
    )


@quick
@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), max_size=5), st.integers(2, 7))
def test_the_default_sweep_holds_every_crossing_and_every_rotating_value(shape, modulus):
    axes = [Axis(f"a{index}", range(size), rotate=rotate) for index, (size, rotate) in enumerate(shape)]
    swept = probe_with(*axes, where=lambda point: sum(point.values()) % modulus != 1)
    default, full = (points(swept, axes, full=full) for full in (False, True))
    assert len(full) == sum(
        sum(values) % modulus != 1 for values in itertools.product(*(a.values for a in axes))
    )

    def crossings(sweep):
        return {tuple(point[axis.name] for axis in axes if not axis.rotate) for point in sweep}

    assert crossings(default) == crossings(full)
    assert {pair for point in default for pair in point.items()} == {
        pair for point in full for pair in point.items()
    }
    assert all(default.count(point) == 1 and point in full for point in default)
    assert len(default) <= len(crossings(full)) + sum(len(axis.values) for axis in axes if axis.rotate)


def test_an_axis_can_depend_on_earlier_ones_and_be_narrowed():
    size, divisor = Axis("n", (4, 6)), Axis("d", lambda axes: [d for d in (2, 3, 4) if axes["n"] % d == 0])
    swept = probe_with(size, divisor)
    assert len(points(swept, swept.axes, full=False)) == 4
    assert points(swept, [size, override(swept, divisor, ["3"])], full=False) == [{"n": 6, "d": 3}]


def test_tma_load_sweeps_16_variants_and_every_other_value():
    default, full = (
        [task.axes for task in make_plan(Request(["tma_load"], full=full)).tasks if not task.control]
        for full in (False, True)
    )
    assert len({Diagnostic("tma_load").variant(axes) for axes in default}) == len(default) == 16
    assert {pair for axes in default for pair in axes.items()} == {
        pair for axes in full for pair in axes.items()
    }
    assert len(full) == 2048


def test_every_built_in_probe_has_a_question_a_suite_and_a_control():
    assert [
        name
        for name, e in load_probes().items()
        if not (e.probe.question and e.probe.suite and e.probe.controls)
    ] == []


def test_declarations_are_read_from_windows_files(tmp_path):
    source = tmp_path / "my kernel.cu"
    source.write_bytes(
        b"\xef\xbb\xbf// shmoo-axis: N 1  2\r\n// shmoo-axis: T half float\r\n// shmoo-arch: sm_100a\r\n"
    )
    diagnostic = Diagnostic(source)
    assert (diagnostic.axes, diagnostic.archs) == ({"N": (1, 2), "T": ("half", "float")}, ("sm_100a",))
    assert diagnostic.variant({"N": 2}) == "my_kernel_2_half"


@pytest.mark.parametrize("line", ["axis: N", "axis: N 1, 2", "arch: sm_90", "arch:"])
def test_a_malformed_declaration_is_refused(tmp_path, line):
    (tmp_path / "k.cu").write_text(f"// shmoo-{line}\n")
    with pytest.raises(ShmooError, match=r"k\.cu"):
        Diagnostic(tmp_path / "k.cu")
