"""Runs and times one workload, on whichever compiler `import triton` gives."""

import collections
import contextlib
import math
import re
import statistics
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
import triton
import triton.testing
from results import TOLERANCE, Result, pack
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction
from workloads import WORKLOADS, inputs
from workloads.registry import Step

IS_TILEWRIGHT = hasattr(triton, "__tilewright__")
HAS_GPU = inputs.DEVICE == "cuda"
SAMPLE_SIZE = 2048
CALLS = 11
MOST_CONFIGS = 6
# By a part of the module's name. These have many kernels that are slow to compile.
FEWER_CONFIGS = {".kda": 4, ".mamba": 3}


def shorten_tuning() -> None:
    """Leaves both compilers the same few configurations: without extreme numbers of warps, then evenly spaced."""
    prune = Autotuner.prune_configs

    def few(tuner: Any, kwargs: dict[str, Any]) -> list[Any]:
        limits = [most for part, most in FEWER_CONFIGS.items() if part in tuner.base_fn.__module__]
        configs, most = list(prune(tuner, kwargs)), inputs.size(min([MOST_CONFIGS, *limits]), 1)
        for sensible in ((2, 4, 8, 16), (2, 4, 8)):
            rest = [config for config in configs if config.num_warps in sensible]
            if len(configs) > most and len(rest) >= min(most, 3):
                configs = rest
        if len(configs) <= most:
            return configs
        return [configs[(2 * i + 1) * len(configs) // (2 * most)] for i in range(most)]

    def briefly(tuner: Any, launch: Any, quantiles: Any) -> Any:
        return triton.testing.do_bench(launch, warmup=5, rep=20, quantiles=quantiles)

    mock.patch.object(Autotuner, "prune_configs", few).start()
    if not IS_TILEWRIGHT:
        mock.patch.object(Autotuner, "do_bench", briefly).start()


def wait() -> None:
    if HAS_GPU:
        torch.cuda.synchronize()


def _sample(output: torch.Tensor) -> torch.Tensor:
    """Evenly spaced elements, by a stride that visits every column."""
    flat = (output.float() if output.element_size() == 1 else output).detach().reshape(-1)
    stride = len(flat) // SAMPLE_SIZE + 1
    while math.gcd(stride, len(flat)) > 1:
        stride += 1
    return flat[::stride].float()


@contextlib.contextmanager
def _noting_launches(result: Result) -> Iterator[None]:
    """Notes the configurations that tuners choose, and from Triton's IR which kernels have a dot."""
    run, tuned_run = JITFunction.run, Autotuner.run

    def noted(kernel: Any, *args: Any, **named: Any) -> Any:
        compiled = run(kernel, *args, **named)
        if not IS_TILEWRIGHT and "tt.dot" in compiled.asm["ttir"]:
            result.with_dot = sorted({*result.with_dot, compiled.name.lstrip("_")})
        return compiled

    def noted_tuning(tuner: Any, *args: Any, **named: Any) -> Any:
        compiled, best = tuned_run(tuner, *args, **named), tuner.best_config
        values = best.kwargs | {"warps": int(best.num_warps), "stages": int(best.num_stages)}
        result.configs[tuner.base_fn.__name__.lstrip("_")] = " ".join(f"{k}={v}" for k, v in values.items())
        return compiled

    with mock.patch.object(JITFunction, "run", noted), mock.patch.object(Autotuner, "run", noted_tuning):
        yield


def _is_compiled_here(name: str) -> bool:
    """PyTorch's own kernels and copies have the names of C++ templates, or spaces."""
    return re.fullmatch(r"(?!nvjet|sm\d+_|ampere_|cudnn|cutlass)\w+", name) is not None


def _kernel_times(step: Step) -> dict[str, float]:
    """For each kernel, the median of the microseconds that its launches take in one step."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(CALLS):
            step()
            wait()
    launches = collections.defaultdict(list)
    for event in sorted(profile.events(), key=lambda event: event.time_range.start):
        if event.device_type.name == "CUDA" and _is_compiled_here(event.name):
            launches[event.name.removeprefix("tw_").lstrip("_")].append(event.time_range.elapsed_us())
    times = {}
    for name, each in launches.items():
        # The profiler may miss a launch.
        count = max(round(len(each) / CALLS), 1)
        times[name] = statistics.median(sum(each[i : i + count]) for i in range(0, len(each) - count + 1, count))
    return times


def measure(name: str, only_compile: bool, result: Result) -> None:
    torch.manual_seed(0)
    step, expected = WORKLOADS[name]()
    wait()
    start = time.perf_counter()
    outputs = step()
    wait()
    if only_compile:
        result.cold_seconds = time.perf_counter() - start
        return
    if expected is not None:
        distance = float((outputs[0].double() - expected.double()).norm() / expected.double().norm())
        if not distance < TOLERANCE / 2:
            result.error = f"it differs from PyTorch by {distance:.2g}"
    # Not the first step's, since Triton's tuner runs every candidate on the caller's data.
    with _noting_launches(result):
        samples = [_sample(output) for output in step()]
    result.samples = [pack(sample.tolist()) for sample in samples]
    if not all(sample.isfinite().all() for sample in samples):
        result.error = "a result is not finite"
    if HAS_GPU:
        result.kernel_us = _kernel_times(step) or _kernel_times(step)
        if not result.kernel_us:
            result.error = "the profiler saw no kernel"
