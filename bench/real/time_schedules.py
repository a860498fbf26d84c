#!/usr/bin/env python3
"""Times every candidate schedule of the workloads' kernels, in each of their configurations, for fit_schedules.py.

Run it on a GPU, with `python -m tilewright`.
"""

import argparse
import csv
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import measure
import prepare
import tilings  # noqa: F401
import torch
from results import is_picked
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction
from workloads import WORKLOADS

CANDIDATE = re.compile(r"// candidate (\d+): (.*)")
TUNED_NAME = re.compile(r"num_warps|num_stages|B[KVTMN]|.*BLOCK.*")
RUN, TUNED_RUN = JITFunction.run, Autotuner.run
LAUNCHES = 6


def microseconds(launch: Callable[[], object], tensors: list[torch.Tensor]) -> float:
    """Each launch finds the tensors as they are now, and they are left so."""
    saved = [tensor.untyped_storage().clone() for tensor in tensors]
    times = []
    for _ in range(LAUNCHES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(300_000)  # Lets the host get ahead.
        start.record()
        launch()
        end.record()
        for tensor, contents in zip(tensors, saved, strict=True):
            tensor.untyped_storage().copy_(contents)
        end.synchronize()
        times.append(1e3 * float(start.elapsed_time(end)))
    return statistics.median(times[1:])


def time_candidates(kernel: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """The number, the time and the traits of each."""
    tensors = [value for value in (*args, *named.values()) if torch.is_tensor(value)]
    schedule = RUN(kernel, *args, **named | {"warmup": True}).asm["schedule"]
    for number, traits in CANDIDATE.findall(schedule):
        options = named | {"schedule": int(number)}
        yield number, f"{microseconds(lambda: RUN(kernel, *args, **options), tensors):.1f}", traits  # noqa: B023


def time_workload(name: str) -> list[list[str]]:
    rows: dict[tuple[str, str], list[tuple[str, str, str]]] = {}

    def timed(kernel: Any, *args: Any, **named: Any) -> Any:
        settings = [f"{key.removeprefix('num_')}={value}" for key, value in named.items() if TUNED_NAME.fullmatch(key)]
        case = kernel.__name__.lstrip("_"), " ".join(settings)
        if case not in rows:
            rows[case] = list(time_candidates(kernel, args, named))
        return RUN(kernel, *args, **named)

    def each_config(tuner: Any, *args: Any, **named: Any) -> None:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        for config in tuner.prune_configs(named):
            tuner.fn.run(*args, **named, **config.all_kwargs())

    step = WORKLOADS[name]().step
    with mock.patch.object(JITFunction, "run", timed), mock.patch.object(Autotuner, "run", each_config):
        step()
    return [[name, *case, *candidate] for case, candidates in rows.items() for candidate in candidates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("words", nargs="*", help="only the workloads whose names contain one of these")
    parser.add_argument("--site", type=Path, default=prepare.DEFAULT_SITE, help="prepare.py's folder")
    options = parser.parse_args()
    sys.path.insert(0, str(options.site))
    measure.shorten_tuning()
    with options.out.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["workload", "kernel", "configuration", "schedule", "us", "traits"])
        for name in WORKLOADS:
            if is_picked(name, options.words):
                writer.writerows(time_workload(name))


if __name__ == "__main__":
    main()
