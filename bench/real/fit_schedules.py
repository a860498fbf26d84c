#!/usr/bin/env python3
"""Fits the weights of src/cuda/schedule/cost_model.cpp to the times that time_schedules.py took.

It prints how far the model's choice is from the best candidate, also on kernels that were left out of the fit.
"""

import argparse
import collections
import csv
import math
import re
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

MODEL = Path(__file__).parents[2] / "src/cuda/schedule/cost_model.cpp"
TRAIT = re.compile(r'\{"(\w+)", (-?\d+\.\d+),')
FOLDS = 5
DECAY = 1e-4
# To lose against the usual schedule counts three times as much as to miss a gain.
CAUTION = 2
MOST_LOSS = 1.5

Vector: TypeAlias = np.typing.NDArray[np.float64]


class Case(NamedTuple):
    """A kernel in one configuration. Its candidates are the rows, the usual one first."""

    workload: str
    kernel: str
    traits: Vector
    log_times: Vector

    def log_time_with(self, weights: Vector) -> float:
        return float(self.log_times[(self.traits @ weights).argmin()])


def read_cases(path: Path, names: list[str]) -> list[Case]:
    groups = collections.defaultdict(list)
    with path.open(newline="") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row["schedule"])):
            groups[row["workload"], row["kernel"], row["configuration"]].append(row)
    cases = []
    for (workload, kernel, _), rows in groups.items():
        named = [dict(word.split("=") for word in row["traits"].split()) for row in rows]
        traits = np.array([[float(one.get(name, 0)) for name in names] for one in named])
        cases.append(Case(workload, kernel, traits, np.log([float(row["us"]) for row in rows])))
    return cases


def importance(cases: list[Case]) -> Vector:
    """A kernel with many configurations must not outvote the others, and the one that a tuner would pick matters most."""
    counts = collections.Counter(case.kernel for case in cases)
    best: dict[tuple[str, str], float] = collections.defaultdict(lambda: math.inf)
    for case in cases:
        best[case[:2]] = min(best[case[:2]], case.log_times.min())
    shares = [(3 if case.log_times.min() < best[case[:2]] + 0.03 else 1) / counts[case.kernel] ** 0.5 for case in cases]
    return np.array([share / sum(shares) for share in shares])


def fit(cases: list[Case]) -> Vector:
    """Adam on the expected loss of a choice that is drawn by the softmax of the negated costs."""
    most = max(len(case.log_times) for case in cases)
    traits = np.zeros((len(cases), most, cases[0].traits.shape[1]))
    loss, exists = np.zeros(traits.shape[:2]), np.zeros(traits.shape[:2], bool)
    for i, (_, _, its_traits, times) in enumerate(cases):
        traits[i, : len(times)], exists[i, : len(times)] = its_traits, True
        loss[i, : len(times)] = np.minimum(times - times.min() + CAUTION * np.maximum(times - times[0], 0), MOST_LOSS)
    shares = importance(cases)[:, None]
    weights, mean, square = np.zeros((3, traits.shape[2]))
    for step in range(1, 400):
        logits = np.where(exists, -traits @ weights, -np.inf)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        odds /= odds.sum(1, keepdims=True)
        excess = loss - (odds * loss).sum(1, keepdims=True)
        gradient = DECAY * weights - np.tensordot(shares * odds * excess, traits)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        weights = weights - 0.1 * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    return np.round(weights, 2)


def show(title: str, picks: list[tuple[Case, float]]) -> None:
    over_best = np.exp([time - case.log_times.min() for case, time in picks])
    over_usual = np.exp([time - case.log_times[0] for case, time in picks])
    figures = [np.exp(np.log(over_best).mean()), np.quantile(over_best, 0.9), over_best.max(), over_usual.max()]
    print(f"| {title} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("times", type=Path, nargs="?", default=Path(__file__).with_name("schedules.csv"))
    parser.add_argument("--write", action="store_true", help="puts the weights into the source")
    options = parser.parse_args()
    names = [name for name, _ in TRAIT.findall(MODEL.read_text())]
    cases = read_cases(options.times, names)
    kernels = sorted({case.kernel for case in cases})
    fold_of = {kernel: i % FOLDS for i, kernel in enumerate(kernels)}
    weights = fit(cases)
    without = [fit([case for case in cases if fold_of[case.kernel] != fold]) for fold in range(FOLDS)]
    print(f"{len(cases)} configurations of {len(kernels)} kernels. The choice's time over the best candidate's:\n")
    print(
        "| Choice | Geometric mean | 90th percentile | Worst | Worst over the usual schedule |\n|---|---|---|---|---|"
    )
    show("The usual schedule", [(case, case.log_times[0]) for case in cases])
    show("The model, on the kernels of its fit", [(case, case.log_time_with(weights)) for case in cases])
    show(
        "The model, on kernels left out", [(case, case.log_time_with(without[fold_of[case.kernel]])) for case in cases]
    )
    if options.write:
        fitted = dict(zip(names, weights + 0.0, strict=True))
        MODEL.write_text(TRAIT.sub(lambda match: f'{{"{match[1]}", {fitted[match[1]]:.2f},', MODEL.read_text()))


if __name__ == "__main__":
    main()
