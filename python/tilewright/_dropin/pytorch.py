"""PyTorch's compiler needs the inside of the real Triton, so it is made to believe that there is none."""

import contextlib
import functools
import importlib.abc
import importlib.machinery
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..errors import TilewrightWarning

# It imports Triton without asking the probes.
_COMPATIBILITY = "torch._inductor.runtime.triton_compat"


@contextlib.contextmanager
def _triton_hidden() -> Iterator[None]:
    hidden: dict[str, Any] = {
        name: module for name, module in sys.modules.items() if name.partition(".")[0] == "triton"
    }
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        sys.modules.update(hidden)


@contextlib.contextmanager
def _language_shown() -> Iterator[None]:
    """Kernels that began as the compiler's output call its helpers, which get the language through this module."""
    names = vars(importlib.import_module(_COMPATIBILITY))
    triton = sys.modules["triton"]
    tl = triton.language
    shown = {"triton": triton, "tl": tl, "math": tl.math, "libdevice": tl.extra.libdevice, "_log2": tl._log2}
    before = {name: names.get(name) for name in shown}
    names.update(shown)
    try:
        yield
    finally:
        names.update(before)


def _true_outside_pytorch(probe: Any) -> Callable[..., bool]:
    @functools.wraps(probe)
    def answer(*args: object, **named: object) -> bool:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return caller.partition(".")[0] != "torch" or bool(probe(*args, **named))

    vars(answer).update({name: getattr(probe, name) for name in ("cache_clear", "cache_info") if hasattr(probe, name)})
    return answer


def _forget_triton(probes: Any) -> None:
    # PyTorch keeps the answers of its probes, all of which start with has_triton_package.
    for probe in vars(probes).values():
        if hasattr(probe, "cache_clear"):
            probe.cache_clear()
    with _triton_hidden():
        probes.has_triton_package()
    # Libraries define their kernels only where these hold.
    for name in ("has_triton", "has_triton_package"):
        setattr(probes, name, _true_outside_pytorch(getattr(probes, name)))


@functools.cache
def _give_notice() -> None:
    message = "torch.compile runs graphs for the GPU eagerly while Tilewright stands in for Triton"
    warnings.warn(message, TilewrightWarning, stacklevel=2)


def _uses_gpu(graph: Any, inputs: Sequence[object]) -> bool:
    tree_leaves = sys.modules["torch.utils._pytree"].tree_leaves
    values = [node.meta.get("example_value", node.meta.get("val")) for node in graph.graph.nodes]
    return any(getattr(value, "is_cuda", False) for value in tree_leaves([list(inputs), values]))


def _run_gpu_graphs_eagerly(inductor: Any) -> None:
    compile_fx = inductor.compile_fx

    @functools.wraps(compile_fx)
    def compile_unless_on_gpu(graph: Any, inputs: Sequence[object], *args: object, **named: object) -> Any:
        if not _uses_gpu(graph, inputs):
            return compile_fx(graph, inputs, *args, **named)
        _give_notice()
        return graph.forward

    inductor.compile_fx = compile_unless_on_gpu


def _keep_triton_operators_whole(tracing: Any) -> None:
    """A graph then calls a `triton_op` like any custom operator, and the compiler never meets its kernels."""
    tracing.custom_triton_ops_decomposition_disabled = lambda: True


_AFTER_IMPORT: dict[str, Callable[[Any], None]] = {
    "torch.utils._triton": _forget_triton,
    "torch._inductor.compile_fx": _run_gpu_graphs_eagerly,
    "torch.export._trace": _keep_triton_operators_whole,
}
_DURING_IMPORT = {_COMPATIBILITY: _triton_hidden, "torch._inductor.runtime.triton_helpers": _language_shown}


class _Watcher(importlib.abc.MetaPathFinder):
    """Stands round the import of those modules."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in _AFTER_IMPORT and name not in _DURING_IMPORT:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_watched(module: types.ModuleType) -> None:
            with _DURING_IMPORT.get(name, contextlib.nullcontext)():
                execute(module)
            if name in _AFTER_IMPORT:
                _AFTER_IMPORT[name](module)

        spec.loader.exec_module = execute_watched  # type: ignore[method-assign]
        return spec


def keep_away() -> None:
    # Newer releases would otherwise replace some of their own operators with Triton kernels.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    sys.meta_path.insert(0, _Watcher())
    for name, adjust in _AFTER_IMPORT.items():
        if name in sys.modules:
            adjust(sys.modules[name])
