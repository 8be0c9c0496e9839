from pathlib import Path

import pytest

from shmoo.check import build_program, run_program
from shmoo.check.render import render_result

SOURCE = Path(__file__).parent / "programs/libraries.cu"
KERNELS = ["tile_reduce", "coalesced_append", "barrier_copy", "two_stage_pipeline", "spin_lock"]


def assert_right(program, case):
    result = run_program(program, args=[case], timeout=800)
    assert (result.outcome, result.stdout) == ("pass", f"{case} is right\n"), render_result(result)


@pytest.fixture(scope="module")
def program():
    return build_program([SOURCE], flags=["-O0"])


@pytest.mark.parametrize("case", [*KERNELS, "reduce", "scan"])
def test_correct_library_code_gets_no_error(program, case):
    assert_right(program, case)


@pytest.mark.slow
def test_thrusts_radix_sort_gets_no_error():
    assert_right(build_program([SOURCE], flags=["-O0", "-DWITH_SORT"]), "sort")
