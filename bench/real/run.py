#!/usr/bin/env python3
"""Times real Triton code on Triton and on Tilewright, saves the results, and prints report.py's tables.

All workloads are compiled side by side, with empty caches. Then they are timed one at a time.
"""

import argparse
import contextlib
import os
import queue
import sys
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import prepare
import report
import torch
import triton
from results import TILEWRIGHT, TRITON, Result, Run, is_picked
from supervisor import OUT_OF_TIME, Supervisor
from workloads import WORKLOADS

Task = tuple[str, str]
"""A compiler and a workload."""


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options = options
        self._scratch = scratch

    @contextlib.contextmanager
    def _supervisor(self, side: str, *flags: str) -> Iterator[Supervisor]:
        options = self._options
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(options.site.resolve()), os.environ.get("PYTHONPATH")])),
            "FLA_CACHE_RESULTS": "0",
            "FLA_DISABLE_BACKEND_DISPATCH": "1",
            "TRITON_CACHE_AUTOTUNING": "0",
            # What was timed while other processes shared the GPU must not be remembered.
            "TILEWRIGHT_TUNING_FILE": str(self._scratch / f"{uuid.uuid4()}.json"),
        }
        if not options.tiny:
            caches = {f"{name.upper()}_CACHE_DIR": str(self._scratch / name) for name in (TRITON, TILEWRIGHT)}
            environment |= caches | {"CUDA_CACHE_DISABLE": "1"}
        python = [sys.executable, "-m", "tilewright"] if side == TILEWRIGHT else [sys.executable]
        command = [*python, str(Path(__file__).with_name("worker.py")), *flags, *["--tiny"] * options.tiny]
        supervisor = Supervisor(command, environment, options.limit)
        try:
            yield supervisor
        finally:
            supervisor.stop()

    def compile(self, names: dict[str, list[str]]) -> dict[Task, Result]:
        waiting: dict[str, queue.SimpleQueue[str]] = {side: queue.SimpleQueue() for side in names}
        for side, its_names in names.items():
            for name in its_names:
                waiting[side].put(name)
        done = {}

        def work(_: int) -> None:
            for side, left in waiting.items():
                with self._supervisor(side, "--only-compile") as supervisor, contextlib.suppress(queue.Empty):
                    while name := left.get_nowait():
                        done[side, name] = supervisor.measure(name)

        with ThreadPoolExecutor(self._options.jobs) as pool:
            list(pool.map(work, range(self._options.jobs)))
        return done

    def time(self, side: str, names: list[str], cold: dict[Task, Result], run: Run) -> None:
        """Saves after each workload, so that a run that is cut short loses little."""
        path = self._options.out / f"{side}.json"
        run.save(path)
        with self._supervisor(side) as supervisor:
            for name in names:
                first = cold.get((side, name), Result())
                result = run.results[name] = first if first.error == OUT_OF_TIME else supervisor.measure(name)
                result.cold_seconds = first.cold_seconds
                run.save(path)
                if result.error:
                    print(f"{name} failed on {side}: {result.error.splitlines()[-1][:200]}", file=sys.stderr)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the workloads whose names contain one of these")
    parser.add_argument("--list", action="store_true", help="prints the names, and runs nothing")
    parser.add_argument("--site", type=Path, default=prepare.DEFAULT_SITE, help="prepare.py's folder; made if missing")
    parser.add_argument("--out", type=Path, default=report.DEFAULT_RESULTS, help="gets triton.json and tilewright.json")
    parser.add_argument("--reuse", type=Path, metavar="TRITON_JSON", help="Triton runs only what this file lacks")
    parser.add_argument(
        "--tiny", action="store_true", help="tiny sizes; without a GPU, Tilewright alone on CPU tensors"
    )
    parser.add_argument("--limit", type=float, default=200, metavar="SECONDS", help="for each workload")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many compile side by side")
    return parser.parse_args()


def reusable(path: Path | None, setting: str) -> dict[str, Result]:
    saved = Run.load(path) if path else Run(setting)
    if saved.setting != setting:
        print(f"Triton runs again: {path} is from {saved.setting}, and this is {setting}", file=sys.stderr)
        return {}
    return {name: result for name, result in saved.results.items() if not result.error}


def main() -> int:
    options = parse_options()
    if unknown := [word for word in options.words if not any(word in name for name in WORKLOADS)]:
        sys.exit(f"error: no workload has {unknown[0]!r} in its name; --list names them")
    names = [name for name in WORKLOADS if is_picked(name, options.words)]
    if options.list:
        print("\n".join(names))
        return 0
    has_gpu = torch.cuda.is_available()
    if not (has_gpu or options.tiny):
        sys.exit("error: PyTorch finds no GPU; --tiny runs the workloads on CPU tensors")
    if not options.site.exists() and not all(name.startswith("idiom_") for name in names):
        prepare.prepare(options.site)
    options.out.mkdir(parents=True, exist_ok=True)

    card = torch.cuda.get_device_name() if has_gpu else "the CPU"
    setting = f"{card}, Triton {triton.__version__}" + ", tiny sizes" * options.tiny
    runs = {TRITON: Run(setting, reusable(options.reuse, setting)), TILEWRIGHT: Run(setting)}
    wanted = {TRITON: [name for name in names if has_gpu and name not in runs[TRITON].results], TILEWRIGHT: names}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        cold = bench.compile(wanted) if has_gpu else {}
        for side, run in runs.items():
            bench.time(side, wanted[side], cold, run)
    return report.show(runs[TRITON], runs[TILEWRIGHT])


if __name__ == "__main__":
    sys.exit(main())
