"""What the emulator's benchmarks share: PTX from nvcc, and a timed launch with every check on."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shmoo.emulator.device import Device, LaunchConfig, Status
from shmoo.paths import cuda_dir
from shmoo.toolchains.nvcc import compile_object

KERNELS = Path(__file__).with_name("kernels.cu")
THREADS = 128


class Timing(NamedTuple):
    cpu_seconds: float
    instructions: int


def ptx_of(source: Path, *flags: str) -> str:
    options = ["-std=c++17", "-lineinfo", f"-I{cuda_dir() / 'include'}", *flags]
    ptx = compile_object(source, archs=["sm_100a"], flags=options).ptx
    assert ptx is not None
    return ptx.read_text()


def check(ptx: str, name: str, config: LaunchConfig, arguments: Sequence[int | bytes]) -> Timing:
    """Parse, decode and run one kernel. An integer argument is a zeroed buffer of that many bytes."""
    started = time.process_time()
    device = Device("sm_100a")
    kernel = device.load(ptx).kernels[name]
    parameters = bytearray(kernel.parameter_size)
    for parameter, argument in zip(kernel.parameters, arguments, strict=True):
        if isinstance(argument, int):
            argument = device.memory.allocate(argument, buffer=bytearray(argument)).to_bytes(8, "little")
        parameters[parameter.offset : parameter.offset + len(argument)] = argument
    result = device.launch(kernel, config, bytes(parameters), timeout=None)
    if result.status != Status.OK or result.findings:
        raise SystemExit(f"{name} did not run cleanly: {[finding.message for finding in result.findings]}")
    return Timing(time.process_time() - started, result.instructions)


def check_small(ptx: str, name: str, blocks: int) -> Timing:
    size = 4 * THREADS * max(blocks, 8)
    return check(ptx, name, LaunchConfig((blocks, 1, 1), (THREADS, 1, 1)), [size, size])
