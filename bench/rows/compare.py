"""Times the row operators against PyTorch's, in turns, and prints a table."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

import tilewright as tw

Work = Callable[[], object]
TURNS = 10
CALLS = 4


class Contest(NamedTuple):
    name: str
    ours: Callable[[], torch.Tensor]
    theirs: Callable[[], torch.Tensor]
    target: float | None = None


def burst(work: Work) -> float:
    work()
    start = time.perf_counter()
    for _ in range(CALLS):
        work()
    return (time.perf_counter() - start) / CALLS


def take_turns(ours: Work, theirs: Work) -> tuple[float, float]:
    times: tuple[list[float], list[float]] = [], []
    for turn in range(TURNS):
        for side in (turn % 2, 1 - turn % 2):
            times[side].append(burst((ours, theirs)[side]))
    return statistics.median(times[0]), statistics.median(times[1])


def contests(width: int) -> Iterator[Contest]:
    x, weight, bias = torch.randn(4096, width), torch.randn(width), torch.randn(width)
    out, labels = torch.full_like(x, torch.nan), torch.randint(width, (4096,))
    functional = torch.nn.functional
    yield Contest("softmax", lambda: tw.ops.softmax(x), lambda: torch.softmax(x, -1), 1.5)
    yield Contest("softmax with out", lambda: tw.ops.softmax(x, out=out), lambda: torch.softmax(x, -1, out=out), 1.5)
    yield Contest(
        "layer_norm",
        lambda: tw.ops.layer_norm(x, weight, bias),
        lambda: functional.layer_norm(x, [width], weight, bias),
    )
    yield Contest("rms_norm", lambda: tw.ops.rms_norm(x, weight), lambda: functional.rms_norm(x, [width], weight, 1e-5))
    yield Contest(
        "cross_entropy",
        lambda: tw.ops.cross_entropy(x, labels),
        lambda: functional.cross_entropy(x, labels, reduction="none"),
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Work, f32 | Ours, us | PyTorch's time over ours | Target |\n|---|---|---|---|")
    for width in (781, 4096):
        for name, ours, theirs, target in contests(width):
            torch.testing.assert_close(ours().clone(), theirs())
            our_time, their_time = take_turns(ours, theirs)
            ratio = their_time / our_time
            verdict = "" if target is None else f"{target}, {'met' if ratio >= target else 'missed'}"
            print(f"| {name}, 4096 x {width} | {our_time * 1e6:.0f} | {ratio:.2f} | {verdict} |")


if __name__ == "__main__":
    main()
