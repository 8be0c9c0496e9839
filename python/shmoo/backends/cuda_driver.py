"""Everything that asks the CUDA driver. Run as a program, it prints the machine's GPUs as JSON."""

import json
import re
from pathlib import Path
from typing import Any

from cuda.bindings import driver

_CANARY_WORDS = 1024
_CANARY_VALUE = 0x5A3C96E1


class DriverError(RuntimeError):
    pass


def _call(function: Any, *arguments: Any) -> Any:
    status, *values = function(*arguments)
    if status:
        raise DriverError(f"{function.__name__} gave {status.name}")
    return values[0] if values else None


def _describe(ordinal: int) -> dict[str, Any]:
    device = _call(driver.cuDeviceGet, ordinal)

    def attribute(name: str) -> int:
        which = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call(driver.cuDeviceGetAttribute, which, device))

    return {
        "name": _call(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode().strip(),
        "arch": f"sm_{attribute('COMPUTE_CAPABILITY_MAJOR')}{attribute('COMPUTE_CAPABILITY_MINOR')}a",
        "multiprocessors": attribute("MULTIPROCESSOR_COUNT"),
        "memory_bytes": int(_call(driver.cuDeviceTotalMem, device)),
    }


def _version_in(file: str, pattern: str) -> str | None:
    try:
        found = re.search(pattern, Path(file).read_text(errors="replace"))
    except OSError:
        return None
    return found[1] if found else None


def loaded_driver() -> dict[str, Any]:
    """The user-mode driver that this process really got."""
    api_version = _call(driver.cuDriverGetVersion)
    return {
        "user_driver": _version_in("/proc/self/maps", r"libcuda\.so\.(\d+(?:\.\d+)+)"),
        "driver_api": api_version,
    }


def query() -> dict[str, Any]:
    _call(driver.cuInit, 0)
    return {
        "gpus": [_describe(ordinal) for ordinal in range(_call(driver.cuDeviceGetCount))],
        "kernel_driver": _version_in("/proc/driver/nvidia/version", r"NVRM version:.*?\s(\d+(?:\.\d+)+)\s"),
        **loaded_driver(),
    }


def canary() -> None:
    """Have the GPU write a pattern, and read it back."""
    _call(driver.cuInit, 0)
    _call(driver.cuCtxSetCurrent, _call(driver.cuDevicePrimaryCtxRetain, _call(driver.cuDeviceGet, 0)))
    read_back = bytearray(4 * _CANARY_WORDS)
    memory = _call(driver.cuMemAlloc, len(read_back))
    _call(driver.cuMemsetD32, memory, _CANARY_VALUE, _CANARY_WORDS)
    _call(driver.cuMemcpyDtoH, read_back, memory, len(read_back))
    _call(driver.cuMemFree, memory)
    if read_back != _CANARY_VALUE.to_bytes(4, "little") * _CANARY_WORDS:
        raise DriverError("the GPU returned other data than it was told to write")


def main() -> None:
    try:
        answer = query()
    except DriverError as error:
        answer = {"problem": f"no usable NVIDIA GPU: {error}"}
    except Exception:  # cuda-bindings' releases each raise something else when there is no libcuda
        answer = {"problem": "no NVIDIA GPU: the driver's libcuda.so.1 does not load"}
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
