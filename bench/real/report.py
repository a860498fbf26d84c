#!/usr/bin/env python3
"""Prints the tables of the results that run.py has saved. A ratio is Triton's time over ours: above 1, we are faster.

The exit status is 1 if a workload failed on Tilewright, or gave other results than on Triton.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from results import TILEWRIGHT, TOLERANCE, TRITON, Result, Run, difference, is_picked

DEFAULT_RESULTS = Path(__file__).resolve().parents[2] / "build/real-results"
# Shorter kernels are timed too coarsely for a ratio to mean much.
SHORTEST_US = 10
BEHIND = 0.95


class Pair(NamedTuple):
    name: str
    theirs: Result
    ours: Result

    @property
    def is_idiom(self) -> bool:
        return self.name.startswith("idiom_")

    @property
    def difference(self) -> float | None:
        """The largest among its outputs."""
        if not (self.theirs.samples and self.ours.samples):
            return None
        if len(self.theirs.samples) != len(self.ours.samples):
            return math.inf
        return max(map(difference, self.theirs.samples, self.ours.samples))

    @property
    def fault(self) -> str | None:
        if not self.ours.error and (self.difference or 0) > TOLERANCE:
            each = ", ".join(f"{value:.1e}" for value in map(difference, self.theirs.samples, self.ours.samples))
            return f"its outputs differ from Triton's by {each}"
        return self.ours.error

    @property
    def ratio(self) -> float | None:
        """A wrong result has none."""
        is_timed = self.theirs.us and self.ours.us and not self.theirs.error and not self.fault
        return self.theirs.us / self.ours.us if is_timed else None


class Kernel(NamedTuple):
    ratio: float
    name: str
    pair: Pair

    @property
    def has_dot(self) -> bool:
        return self.name in self.pair.theirs.with_dot

    @property
    def is_long(self) -> bool:
        return max(self.pair.theirs.kernel_us[self.name], self.pair.ours.kernel_us[self.name]) >= SHORTEST_US


def _kernels_of(pairs: Iterable[Pair]) -> list[Kernel]:
    found = [
        Kernel(us / pair.ours.kernel_us[name], name, pair)
        for pair in pairs
        for name, us in pair.theirs.kernel_us.items()
        if pair.ours.kernel_us.get(name)
    ]
    return sorted(found, key=lambda kernel: kernel.ratio)


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        lines = ["| " + " | ".join(row) + " |" for row in (heading, *rows)]
        print(lines[0], "|---" * len(heading) + "|", *lines[1:], "", sep="\n")


def _print_summary(pairs: list[Pair]) -> None:
    kernels = [k for k in _kernels_of(pair for pair in pairs if pair.ratio and not pair.is_idiom) if k.is_long]
    idioms = [(ratio, bool(pair.theirs.with_dot)) for pair in pairs if pair.is_idiom and (ratio := pair.ratio)]
    groups = {
        "Workloads": [ratio for pair in pairs if not pair.is_idiom and (ratio := pair.ratio)],
        f"Their kernels of {SHORTEST_US} us or more, with a dot": [k.ratio for k in kernels if k.has_dot],
        f"Their kernels of {SHORTEST_US} us or more, without": [k.ratio for k in kernels if not k.has_dot],
        "Idioms with a dot": [ratio for ratio, has_dot in idioms if has_dot],
        "Idioms without": [ratio for ratio, has_dot in idioms if not has_dot],
        "Cold first calls of the workloads": [
            pair.theirs.cold_seconds / pair.ours.cold_seconds
            for pair in pairs
            if pair.theirs.cold_seconds and pair.ours.cold_seconds and not pair.is_idiom
        ],
    }
    _print_table(
        ["Triton's time over ours", "Count", "Geometric mean", "Lowest", "Highest", f"Under {BEHIND}"],
        [
            [name, str(len(ratios))]
            + [f"{take(ratios):.2f}" for take in (statistics.geometric_mean, min, max)]
            + [str(sum(ratio < BEHIND for ratio in ratios))]
            for name, ratios in groups.items()
            if ratios
        ],
    )


def _print_workloads(title: str, pairs: list[Pair]) -> None:
    _print_table(
        [title, "Triton, us", "Ours, us", "Ratio", "Difference", "Triton cold, s", "Ours cold, s"],
        [
            [pair.name.removeprefix("idiom_")]
            + ["failed" if side.error else _cell(side.us or None, ".1f") for side in (pair.theirs, pair.ours)]
            + [_cell(pair.ratio, ".2f"), _cell(pair.difference, ".0e")]
            + [_cell(side.cold_seconds, ".1f") for side in (pair.theirs, pair.ours)]
            for pair in pairs
        ],
    )


def _print_kernels(pairs: list[Pair], is_full: bool) -> None:
    rows = []
    for kernel in _kernels_of(pair for pair in pairs if is_full or pair.ratio and not pair.is_idiom):
        if is_full or (kernel.is_long and kernel.ratio < BEHIND):
            sides = kernel.pair.theirs, kernel.pair.ours
            times = [f"{side.kernel_us[kernel.name]:.1f}" for side in sides]
            configs = [side.configs.get(kernel.name, "") for side in sides if is_full]
            rows.append(
                [kernel.name, kernel.pair.name, "yes" * kernel.has_dot, *times, f"{kernel.ratio:.2f}", *configs]
            )
    heading = ["Kernel" if is_full else f"Kernel under {BEHIND}", "Workload", "Dot", "Triton, us", "Ours, us", "Ratio"]
    _print_table(heading + ["Triton's choice", "Ours"] * is_full, rows)


def _print_faults(pairs: list[Pair]) -> None:
    for pair in pairs:
        for side, error in (("Triton", pair.theirs.error), ("Tilewright", pair.fault)):
            if error:
                print(f"{pair.name}, on {side}:", *error.splitlines()[-5:], sep="\n    ")
        if pair.ratio and (unmatched := pair.theirs.kernel_us.keys() ^ pair.ours.kernel_us.keys()):
            print(f"{pair.name} has kernels on one side only: {', '.join(sorted(unmatched))}")


def show(theirs: Run, ours: Run, words: Sequence[str] = (), all_kernels: bool = False) -> int:
    if theirs.setting != ours.setting:
        sys.exit(f"error: Triton's results are from {theirs.setting}, and ours from {ours.setting}")
    names = sorted(name for name in ours.results if is_picked(name, list(words)))
    pairs = [Pair(name, theirs.results.get(name, Result()), ours.results[name]) for name in names]
    print(f"On {ours.setting}\n")
    _print_summary(pairs)
    _print_workloads("Workload", [pair for pair in pairs if not pair.is_idiom])
    _print_workloads("Idiom", [pair for pair in pairs if pair.is_idiom])
    _print_kernels(pairs, all_kernels)
    _print_faults(pairs)
    return int(any(pair.fault for pair in pairs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the workloads whose names contain one of these")
    parser.add_argument("--results", type=Path, default=DEFAULT_RESULTS, help="the folder that run.py wrote")
    parser.add_argument("--all-kernels", action="store_true", help="and not only those where we are behind")
    options = parser.parse_args()
    runs = [Run.load(options.results / f"{side}.json") for side in (TRITON, TILEWRIGHT)]
    sys.exit(show(runs[0], runs[1], options.words, options.all_kernels))
