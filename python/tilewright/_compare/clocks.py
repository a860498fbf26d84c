"""The time that the program's own launches take, and that of two kernels that take turns."""

import collections
import contextlib
import statistics
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from .._core import devices as _native
from .._frameworks import current_device
from .report import Row

_ROUNDS = 4
_ROUND_SECONDS = 0.01
_MOST_RUNS_IN_A_ROUND = 8
# About 0.3 ms, in which the host queues the next launch. So its time in Python is not counted.
_HEAD_START_CYCLES = 500_000
_WAIT_AT_EXIT_SECONDS = 10


def has_started_gpu() -> bool:
    return "torch" in sys.modules and bool(sys.modules["torch"].cuda.is_initialized())


def is_capturing() -> bool:
    return has_started_gpu() and bool(sys.modules["torch"].cuda.is_current_stream_capturing())


class Stopwatch:
    """On a GPU it reads its events only once they have passed, so the program never waits for it."""

    def __init__(self) -> None:
        self._pending: collections.deque[tuple[Any, Any, Row]] = collections.deque()
        self._lock = threading.Lock()

    def start(self, on_gpu: bool) -> Any:
        if not (on_gpu and has_started_gpu()):
            return time.perf_counter()
        event = sys.modules["torch"].cuda.Event(enable_timing=True)
        # A fault of an earlier kernel is for the program's own next call to report.
        with contextlib.suppress(RuntimeError):
            event.record()
        return event

    def stop(self, start: Any, row: Row) -> None:
        if isinstance(start, float):
            row.spent_seconds += time.perf_counter() - start
        else:
            self._pending.append((start, self.start(on_gpu=True), row))
            self._collect()

    def finish(self) -> None:
        deadline = time.monotonic() + _WAIT_AT_EXIT_SECONDS
        while self._pending and time.monotonic() < deadline:
            self._collect()

    def _collect(self) -> None:
        with self._lock:
            try:
                while self._pending and self._pending[0][1].query():
                    start, end, row = self._pending.popleft()
                    row.spent_seconds += start.elapsed_time(end) / 1e3
            except (RuntimeError, ValueError):
                self._pending.clear()


def in_turns(first: Callable[[], object], second: Callable[[], object], reset: Callable[[], None]) -> list[float]:
    """The median seconds of each. Every run starts after `reset`, with the last-level cache flushed."""

    def before() -> None:
        reset()
        if has_started_gpu():
            sys.modules["torch"].cuda._sleep(_HEAD_START_CYCLES)

    def burst(work: Callable[[], object], runs: int) -> list[float]:
        return _native.time(current_device(), runs, before, work, True)

    sides = first, second
    slowest = max(burst(work, 1)[0] for work in sides)
    runs = max(min(int(_ROUND_SECONDS / max(slowest, 1e-6)), _MOST_RUNS_IN_A_ROUND), 1)
    times: list[list[float]] = [[], []]
    for round_index in range(_ROUNDS):
        for side in (round_index % 2, 1 - round_index % 2):
            times[side] += burst(sides[side], runs)
    return [statistics.median(each) for each in times]
