"""Runs cases on the emulator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shmoo.conformance.case import ENTRY, LAUNCH_TIMEOUT, Argument, Case, Pointer, Result, TensorMap
from shmoo.emulator.device import Device, LaunchConfig
from shmoo.emulator.tma.encoder import EncodeRequest, Refusal, encode_tiled

INVALID_VALUE = 1
NOT_SUPPORTED = 801
_ARCHS = {9: "sm_90a", 10: "sm_100a"}


class EmulatedExecutor:
    """`major` is the compute capability to imitate."""

    def __init__(self, major: int = 9) -> None:
        self._major = major

    def run(self, case: Case) -> Result:
        device = Device(arch=_ARCHS[self._major])
        addresses = {}
        for name, contents in case.buffers.items():
            addresses[name] = device.memory.allocate(max(contents.nbytes, 1), label=name)
            device.memory.write(addresses[name], np.ascontiguousarray(contents).tobytes())
        try:
            arguments = [self._pack(argument, addresses) for argument in case.arguments]
        except Refusal as refusal:
            return Result(INVALID_VALUE, detail=str(refusal))
        if case.ptx and (failure := _launch(device, case, arguments)):
            return failure
        sizes = {name: case.buffers[name].nbytes for name in case.outputs}
        return Result(
            outputs={name: device.memory.read(addresses[name], size) for name, size in sizes.items()}
        )

    def _pack(self, argument: Argument, addresses: Mapping[str, int]) -> bytes:
        if isinstance(argument, Pointer):
            return argument.resolve(addresses).to_bytes(8, "little")
        if isinstance(argument, TensorMap):
            fields: dict[str, Any] = vars(argument) | {"address": argument.address.resolve(addresses)}
            return encode_tiled(EncodeRequest(rank=len(argument.dims), **fields), self._major)
        return argument


def _launch(device: Device, case: Case, arguments: list[bytes]) -> Result | None:
    """The failure, if there is one."""
    kernel = device.load(case.ptx, name=case.name).kernels[ENTRY]
    packed = bytearray(kernel.parameter_size)
    for parameter, value in zip(kernel.parameters, arguments, strict=True):
        packed[parameter.offset : parameter.offset + len(value)] = value
    config = LaunchConfig(grid=case.grid, block=case.block, dynamic_shared=case.shared_bytes)
    launch = device.launch(kernel, config, bytes(packed))
    statuses = {"unsupported": NOT_SUPPORTED, "deadlock": LAUNCH_TIMEOUT, "timeout": LAUNCH_TIMEOUT}
    status = statuses.get(launch.status, launch.error_code)
    return Result(int(status), detail=launch.message) if status else None
