"""Holds the emulator to the GPU in this machine, with the generators that made our own recordings."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from shmoo.probe import Axes, Axis, Case, Check, Control, Needs, Skip, probe

if TYPE_CHECKING:
    from shmoo.conformance.case import Family

ARCHS = {9: "sm_90a", 10: "sm_100a"}
EXAMPLES_SHOWN = 5
CONTROL_CASES = 24


def families() -> "dict[str, Family]":
    from shmoo.conformance.families import by_name

    return by_name()


def needs(axes: Axes) -> Needs:
    family = families()[str(axes["family"])]
    return Needs(("cuda",), archs=[arch for major, arch in ARCHS.items() if family.runs_on(major)])


@probe(
    axes=[
        Axis("family", lambda axes: sorted(families())),
        Axis("seed", (0,), parse=int),
        Axis("share", (100,), extra=(1, 2, 5, 10, 20, 25, 50)),  # per cent of each family's cases
    ],
    needs=needs,
    controls=[Control({"family": "float", "share": 100, "fault": "wrong_rounding"})],
    suite="blackwell",
    timeout=900,
)
def conformance(case: Case) -> Iterator[Check]:
    """Does the emulator compute what this GPU computes, bit for bit?"""
    from shmoo.conformance.case import difference
    from shmoo.conformance.emulated import EmulatedExecutor
    from shmoo.conformance.gpu import GpuExecutor, GpuUnavailableError

    launches = list(families()[case["family"]].generate(case["seed"]))[:: 100 // case["share"]]
    twins = launches
    if case.control:  # the emulator rounds to nearest where the GPU rounds towards zero
        launches = [launch for launch in launches if ".rz" in launch.ptx][:CONTROL_CASES]
        twins = [replace(launch, ptx=launch.ptx.replace(".rz", ".rn")) for launch in launches]
    try:
        gpu = GpuExecutor()
    except GpuUnavailableError as error:
        raise Skip(str(error)) from None
    emulator = EmulatedExecutor(gpu.identity["capability"][0])
    with closing(gpu):
        differences = [
            f"{launch.name}: {found}"
            for launch, twin in zip(launches, twins, strict=True)
            if (found := difference(launch, emulator.run(twin), gpu.run(launch)))
        ]
    case.measure(cases=len(launches), differing=len(differences))
    summary = f"{len(differences)} of {len(launches)} cases differ"
    message = "\n".join([summary, *differences[:EXAMPLES_SHOWN]]) if differences else ""
    yield Check("the emulator agrees with the GPU", not differences, message)
