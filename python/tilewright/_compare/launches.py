"""Watches the real Triton's launches, and has the first of each specialization tried."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import clocks
from .imports import when_imported
from .report import Row
from .signature import Call, Signature

_CAPTURED = "it was launched only while a CUDA graph was captured"


class _WithHooks:
    """A kernel of Triton's with other `pre_run_hooks`. It shares all else, and what is compiled for it."""

    def __init__(self, kernel: Any, hooks: list[Callable[..., object]]) -> None:
        self._kernel = kernel
        self.pre_run_hooks = hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)


class _ThreadState(threading.local):
    is_tuning = False


class Recorder:
    def __init__(self, explains: bool) -> None:
        self._explains = explains
        self._process = os.getpid()
        self._thread = _ThreadState()
        self._stopwatch = clocks.Stopwatch()
        # All by `id`, with the object kept: a kernel of Triton's hashes by its source.
        self._signatures: dict[int, Signature] = {}
        self._compile_seconds: dict[int, tuple[object, float]] = {}
        self._rows: dict[object, Row] = {}
        self._tried: dict[object, object] = {}

    def install(self) -> None:
        when_imported(
            {
                "triton.runtime.jit": lambda module: self._watch_launches(module.JITFunction, False),
                "triton.runtime.interpreter": lambda module: self._watch_launches(module.InterpretedFunction, True),
                "triton.runtime.autotuner": self._watch_tuning,
                "triton.compiler": self._watch_compiles,
            }
        )

    def is_own_process(self) -> bool:
        return os.getpid() == self._process

    def finish(self) -> list[Row]:
        self._stopwatch.finish()
        launched = [row for row in list(self._rows.values()) if row.launches]
        return sorted(launched, key=lambda row: -row.spent_seconds)

    def _watch_launches(self, kernel_type: Any, is_interpreted: bool) -> None:
        run = kernel_type.run

        @functools.wraps(run)
        def watched(kernel: Any, /, *args: Any, grid: Any, warmup: Any, **named: Any) -> Any:
            if warmup or self._thread.is_tuning or not self.is_own_process():
                return run(kernel, *args, grid=grid, warmup=warmup, **named)
            # In a compiled region PyTorch would trace the comparison.
            launch = sys.modules["torch"].compiler.disable(self._launch) if _is_dynamo_active() else self._launch
            return launch(run, is_interpreted, kernel, Call(args, named, grid))

        kernel_type.run = watched

    def _watch_tuning(self, module: ModuleType) -> None:
        bench = module.Autotuner._bench

        @functools.wraps(bench)
        def watched(*args: Any, **named: Any) -> Any:
            was_tuning, self._thread.is_tuning = self._thread.is_tuning, True
            try:
                return bench(*args, **named)
            finally:
                self._thread.is_tuning = was_tuning

        module.Autotuner._bench = watched

    def _watch_compiles(self, module: Any) -> None:
        compile_kernel = module.compile

        @functools.wraps(compile_kernel)
        def watched(*args: Any, **named: Any) -> Any:
            start = time.perf_counter()
            compiled = compile_kernel(*args, **named)
            self._compile_seconds[id(compiled)] = compiled, time.perf_counter() - start
            return compiled

        module.compile = watched

    def _launch(self, run: Any, is_interpreted: bool, kernel: Any, call: Call) -> Any:
        def run_with(*hooks: Callable[..., object]) -> Callable[..., Any]:
            return functools.partial(run, _WithHooks(kernel, list(hooks)))

        try:
            signature = self._signatures.get(id(kernel)) or self._signatures.setdefault(id(kernel), Signature(kernel))
            arguments = signature.bind(call.args, call.named)
            key = id(kernel), signature.specialization(arguments)
            if callable(call.grid):
                # The program's function is called once, as it would be without us.
                call = call._replace(grid=call.grid(signature.without_options(arguments)))
            has_programs = all(side > 0 for side in call.grid)
        except Exception:  # noqa: BLE001
            # Triton has its own message for a wrong call.
            has_programs = False
        if not has_programs:
            return call.made_by(functools.partial(run, kernel))

        row = self._rows.get(key) or self._rows.setdefault(key, Row(*signature.place, dict(key[1]), skipped=_CAPTURED))
        started: list[object] = []

        def begin(*_: object, **__: object) -> None:
            """As the last of the hooks, it sees the buffers as the kernel will."""
            if clocks.is_capturing():
                return
            if self._tried.setdefault(key, begin) is begin:
                self._tried[key] = None
                self._try(run_with(), is_interpreted, kernel, call, row)
            started.append(self._stopwatch.start(on_gpu=not is_interpreted))

        compiled = call.made_by(run_with(*kernel.pre_run_hooks, begin))
        row.launches += 1
        row.triton_compile_seconds = self._compile_seconds.get(id(compiled), (None, None))[1]
        for start in started:
            self._stopwatch.stop(start, row)
        return compiled

    def _try(self, run: Any, is_interpreted: bool, kernel: Any, call: Call, row: Row) -> None:
        if not is_interpreted:
            # Compiling and loading are not the kernel's time. If they fail, the program's own launch will say so.
            with contextlib.suppress(Exception):
                call.made_by(run, warmup=True)._init_handles()
        if "torch" not in sys.modules:
            row.skipped = "only PyTorch's tensors can be copied"
            return
        from .trial import Trial

        Trial(run, kernel, call, row).make(is_interpreted, self._explains)


def _is_dynamo_active() -> bool:
    return "torch._dynamo" in sys.modules and bool(sys.modules["torch"]._C._dynamo.eval_frame.get_eval_frame_callback())
