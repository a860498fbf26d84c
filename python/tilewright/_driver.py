"""`triton.runtime.driver`: what host code asks about the device before it launches."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _frameworks
from ._core import devices as _native


class GPUTarget(NamedTuple):
    backend: str
    arch: int | str
    warp_size: int


_has_gpu = functools.cache(lambda: _native.gpu_count() > 0)
_describe = functools.cache(_native.describe)


class Utils:
    def get_device_properties(self, device: int | None = None) -> dict[str, Any]:
        """The CPU answers with its threads and an H100's limits, which suit the formulas that code applies to them."""
        limits = {"max_shared_mem": 232448, "max_num_regs": 65536, "warpSize": 32}
        clocks = {"sm_clock_rate": 0, "mem_clock_rate": 0, "mem_bus_width": 0}
        return limits | clocks | (_describe(f"cuda:{device or 0}") if _has_gpu() else _native.describe("host"))


class Driver:
    utils = Utils()

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_device(self) -> int:
        return int(_frameworks.current_device().partition(":")[2] or 0)

    def set_current_device(self, device: int) -> None:
        if _has_gpu():
            self.get_device_interface().set_device(device)

    def get_current_stream(self, device: int | None = None) -> int:
        return _frameworks.current_stream(self.get_current_device() if device is None else device)

    def get_current_target(self) -> GPUTarget:
        if not _has_gpu():
            return GPUTarget("cpu", 0, 32)
        return GPUTarget("cuda", _describe(f"cuda:{self.get_current_device()}")["compute_capability"], 32)

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(int(self.utils.get_device_properties(device)["compute_capability"]), 10)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", self.get_current_device()) if _has_gpu() else torch.device("cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda if _has_gpu() else torch.cpu

    def get_benchmarker(self) -> Callable[..., Any]:
        from ._timing import do_bench

        return do_bench


class CpuDriver(Driver):
    """Libraries take more than one active driver for a broken installation."""

    @staticmethod
    def is_active() -> bool:
        return False


class Drivers:
    active = default = Driver()

    def set_active(self, driver: Driver) -> None:
        """One driver serves every device."""

    def reset_active(self) -> None:
        """Likewise."""


driver = Drivers()


def devices() -> list[str]:
    """The names of the devices that can run kernels, the best first."""
    return _native.available()


def synchronize(device: object = None) -> None:
    """Waits for a device, by default the current one, and delivers what its kernels have printed or asserted."""
    _native.synchronize(None if device is None else str(device))


def nvrtc_folders() -> list[str]:
    """Where NVIDIA's wheels for CUDA 13 and 12 would have put it."""
    roots = [root for root in sys.path if os.path.isdir(f"{root}/nvidia")]
    return [
        f"{root}/nvidia/{package}/lib" for root in roots if os.path.isabs(root) for package in ("cu13", "cuda_nvrtc")
    ]


for _folder in nvrtc_folders():
    _native.add_nvrtc_folder(_folder)
