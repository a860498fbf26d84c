"""A GPU's nominal limits, which the performance models of some code bases ask for."""

import subprocess
from collections.abc import Iterable

from .._driver import driver
from .._dtypes import short_name
from ..errors import CallError

# Operations in a cycle of one multiprocessor. They are an A100's on every GPU, as in Triton.
_TENSOR_CORE_RATES = {"f32": 1024, "i32": 1024, "f16": 2048, "bf16": 2048, "i16": 2048}
_TENSOR_CORE_RATES |= dict.fromkeys(("i8", "e4m3", "e5m2"), 4096)
_SIMD_RATES = {"f32": 128, "f16": 256, "bf16": 256}


def _tflops(rates: dict[str, int], dtype: object, kilohertz: float, device: int | None) -> float:
    name = short_name(dtype)
    if name not in rates:
        raise CallError(f"'dtype' is {dtype}, but must be one of {', '.join(rates)}")
    multiprocessors: int = driver.active.utils.get_device_properties(device)["multiprocessor_count"]
    return multiprocessors * rates[name] * kilohertz / 1e9


def get_max_tensorcore_tflops(dtype: object, clock_rate: float, device: int | None = None) -> float:
    """At a clock of so many kHz."""
    return _tflops(_TENSOR_CORE_RATES, dtype, clock_rate, device)


def get_max_simd_tflops(dtype: object, clock_rate: float, device: int | None = None) -> float:
    """At a clock of so many kHz."""
    return _tflops(_SIMD_RATES, dtype, clock_rate, device)


def get_dram_gbps(device: int | None = None) -> float:
    """From the memory's clock and the width of its bus."""
    properties = driver.active.utils.get_device_properties(device)
    return float(2 * 1e3 * properties["mem_clock_rate"] * properties["mem_bus_width"] / 8 / 1e9)


def nvsmi(attrs: Iterable[str]) -> list[int]:
    """What nvidia-smi says of the first GPU, for names such as "clocks.max.sm"."""
    query = ["nvidia-smi", "--id=0", "--format=csv,noheader,nounits", f"--query-gpu={','.join(attrs)}"]
    return [int(field) for field in subprocess.check_output(query, text=True).split(",")]
