#!/usr/bin/env python3
"""What Python pays to launch a kernel, warm and for the first time, on Tilewright and on Triton."""

import importlib
import multiprocessing
import os
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

PACKAGES = ("tilewright", "triton")
SIZE = 1024
LAUNCHES = 500
TURNS = 40
COLD_RUNS = 3

Launch = Callable[[], object]


def load(package: str) -> dict[str, Any]:
    names = {"triton": importlib.import_module(package), "tl": importlib.import_module(f"{package}.language")}
    return runpy.run_path(str(Path(__file__).with_name("add_kernel.py")), names)


class Operands:
    def __init__(self) -> None:
        self.x, self.y = torch.randn(2, SIZE, device="cuda")
        self.z = torch.full_like(self.x, torch.nan)

    def launches(self, kernels: dict[str, Any]) -> dict[str, Launch]:
        z, x, y, add, tuned = self.z, self.x, self.y, kernels["add"], kernels["tuned_add"]
        return {
            "a tuple as the grid": lambda: add[(1,)](z, x, y, SIZE, BLOCK=SIZE),
            "a grid function": lambda: add[lambda meta: (SIZE // meta["BLOCK"],)](z, x, y, SIZE, BLOCK=SIZE),
            "autotuned": lambda: tuned[lambda meta: (SIZE // meta["BLOCK"],)](z, x, y, SIZE),
        }

    def check(self) -> None:
        assert torch.equal(self.z, self.x + self.y)
        self.z.fill_(torch.nan)


def seconds_to_first_add(package: str) -> float:
    """In a process that has started CUDA, and has imported neither package."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TILEWRIGHT_CACHE_DIR=cache, TRITON_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
        operands = Operands()
        torch.cuda.synchronize()
        start = time.perf_counter()
        operands.launches(load(package))["a tuple as the grid"]()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
    operands.check()
    return seconds


def seconds_per_launch(launches: dict[str, dict[str, Launch]], case: str, package: str) -> float:
    launch = launches[package][case]
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        launch()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / LAUNCHES


def in_a_new_process(package: str) -> float:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(seconds_to_first_add, [package])


def in_turns(measure: Callable[[str], float], turns: int) -> list[float]:
    times: dict[str, list[float]] = {package: [] for package in PACKAGES}
    for turn in range(turns):
        for package in PACKAGES[:: -1 if turn % 2 else 1]:
            times[package].append(measure(package))
    return [statistics.median(times[package]) for package in PACKAGES]


def main() -> None:
    print("| From Python | Tilewright | Triton | Ratio | Target |\n|---|---|---|---|---|")
    ours, theirs = in_turns(in_a_new_process, COLD_RUNS)
    print(
        f"| From `import` to a first add | {1e3 * ours:.0f} ms | {1e3 * theirs:.0f} ms | {ours / theirs:.2f} | at most 0.20 |"
    )
    operands = Operands()
    launches = {package: operands.launches(load(package)) for package in PACKAGES}
    for case in launches["triton"]:
        for package in PACKAGES:
            launches[package][case]()
            operands.check()
        ours, theirs = in_turns(partial(seconds_per_launch, launches, case), TURNS)
        print(
            f"| A warm launch, {case} | {1e6 * ours:.1f} us | {1e6 * theirs:.1f} us | {ours / theirs:.2f} | at most 0.50 |"
        )


if __name__ == "__main__":
    main()
