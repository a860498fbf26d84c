"""`do_bench`, as Triton spells it."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _frameworks
from ._core import devices as _native
from .errors import CallError

_MOST_RUNS = 10_000
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}


def _quantiles(times: list[float], fractions: Iterable[float]) -> list[float]:
    ordered = sorted(times)

    def at(fraction: float) -> float:
        if not 0 <= fraction <= 1:
            raise CallError(f"a quantile is from 0 to 1, not {fraction}")
        below, part = divmod(fraction * (len(ordered) - 1), 1)
        return (1 - part) * ordered[int(below)] + part * ordered[min(int(below) + 1, len(ordered) - 1)]

    return [at(fraction) for fraction in fractions]


def _summarize(times: list[float], quantiles: Sequence[float] | None, return_mode: str) -> Any:
    if quantiles is not None:
        found = _quantiles(times, quantiles)
        return found[0] if len(found) == 1 else found
    if return_mode == "all":
        return times
    if return_mode not in _SUMMARIES:
        raise CallError(f"'return_mode' is {return_mode!r}, but must be 'all' or one of {list(_SUMMARIES)}")
    return _SUMMARIES[return_mode](times)


def _dropping_gradients(tensors: Iterable[Any] | None) -> Callable[[], None]:
    listed = [] if tensors is None else [tensors] if hasattr(tensors, "grad") else list(tensors)

    def drop() -> None:
        for tensor in listed:
            tensor.grad = None

    return drop


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    *,
    percentiles: Sequence[float] | None = None,
    device: object = None,
    clear_l2: bool = True,
    fast_flush: bool = True,
) -> Any:
    """The milliseconds that `fn` takes, by the device's clock, with the last-level cache flushed before each run.

    It warms up for about `warmup` ms and measures for about `rep`. The result is the mean, or the `quantiles`, or what
    `return_mode` names: "min", "max", "mean", "median" or "all". With `percentiles` it is the median and then those.
    The device is the GPU that PyTorch or CuPy has started, or else the CPU. As in Triton, `clear_l2` and `fast_flush`
    change nothing.
    """
    fn()
    name = None if device is None else str(device)
    runs = _native.bench(name, 1e-3 * warmup, 1e-3 * rep, _dropping_gradients(grad_to_none), fn)
    times = [1e3 * seconds for seconds in runs]
    if percentiles:
        return tuple(_quantiles(times, [0.5, *percentiles]))
    return _summarize(times, quantiles, return_mode)


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """As `do_bench`, but replays about `rep` ms of calls from one of PyTorch's CUDA graphs, with a warm cache."""
    fn()
    if not _frameworks.current_device().startswith("cuda"):
        return do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)
    import torch

    before = _dropping_gradients(grad_to_none)
    calls = min(max(int(1e-3 * rep / statistics.median(_native.time(None, 5, before, fn, False))), 1), _MOST_RUNS)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            before()
            fn()
    times = [1e3 * seconds / calls for seconds in _native.time(None, 10, before, graph.replay, False)]
    return _summarize(times, quantiles, return_mode)
