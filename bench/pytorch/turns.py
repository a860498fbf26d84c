"""Clocks drift with power and heat, so a result is a ratio to a peer that was timed in turns with it."""

import argparse
import functools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from tilewright._core import devices

Work = Callable[[], object]
Burst = Callable[[], float]  # Runs some calls, and gives the seconds that each took.

CACHE_BYTES = 50 << 20
BURST_SECONDS = 0.01
TURNS = 10


def copies_to_outrun_cache(size: int) -> int:
    return math.ceil(3 * CACHE_BYTES / size)


def on_gpu(calls: Sequence[Work], rounds: int) -> Burst:
    """A CUDA graph, so that Python's speed matters on neither side."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in list(calls) * rounds:
            call()

    def seconds() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e-3 / rounds / len(calls)

    return seconds


def on_cpu(calls: Sequence[Work], rounds: int) -> Burst:
    def seconds() -> float:
        # The other side's idle threads stop spinning, and this side's wake.
        time.sleep(0.015)
        calls[-1]()
        start = time.perf_counter()
        for call in list(calls) * rounds:
            call()
        return (time.perf_counter() - start) / rounds / len(calls)

    return seconds


def take_turns(ours: Sequence[Work], peer: Sequence[Work], device: str) -> tuple[float, float]:
    """The median seconds of a call on each side. A side has one call for each copy of the inputs."""
    burst_of = on_gpu if device == "cuda" else on_cpu
    for call in (*ours, *peer):
        call()

    def make(side: Sequence[Work], calls: int) -> Burst:
        return burst_of(side, calls // len(side))

    makers: list[Callable[[int], Burst]] = [functools.partial(make, side) for side in (ours, peer)]
    mine, theirs = devices.time_in_turns(makers, math.lcm(len(ours), len(peer)), TURNS, TURNS * BURST_SECONDS)
    return mine, theirs


@dataclass
class Contest:
    """Both sides have been checked against a reference."""

    ours: Sequence[Work]
    peer: Sequence[Work]
    peer_name: str
    amount: float  # The work of one call, in `unit` times seconds.
    unit: str


@dataclass
class Row:
    name: str
    device: str
    target: float | None
    prepare: Callable[[], Contest]


def main(description: str | None, rows: Iterable[Row]) -> int:
    """Prints a table of the rows that the command line asks for. A missed target is printed, and is no failure."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help="only the rows whose names contain one of these")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    torch.manual_seed(0)
    print("| Work | Ours | Peer | Ratio | Target |\n" + "|---" * 5 + "|")
    failures = 0
    for row in rows:
        if row.device != options.device or (options.only and not any(word in row.name for word in options.only)):
            continue
        try:
            contest = row.prepare()
            ours, peer = take_turns(contest.ours, contest.peer, row.device)
        except (AssertionError, RuntimeError, ValueError) as error:
            failures += 1
            print(f"{row.name} failed: {type(error).__name__}: {str(error)[:400]}", flush=True)
            continue
        speeds = f"{contest.amount / ours:.0f} {contest.unit} | {contest.peer_name}, {contest.amount / peer:.0f}"
        print(f"| {row.name} | {speeds} | {peer / ours:.2f} | {row.target or ''} |", flush=True)
    return 1 if failures else 0
