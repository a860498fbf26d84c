"""`@autotune` and `@heuristics`. Python prunes and plans the candidates; C++ compiles, times and remembers them."""

import math
import os
import threading
import time
import warnings
from collections import UserDict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from ._config import Config, Unstated
from ._core import serving, warm
from ._core import tuning as _native
from ._frameworks import copy_of, fill_with_zeros
from ._jit import PLAN, JITFunction, KernelInterface
from .errors import CallError, KernelError, OutOfResources, TilewrightWarning

Named: TypeAlias = dict[str, Any]


def _innermost(kernel: Any) -> Any:
    while not isinstance(kernel, JITFunction) and hasattr(kernel, "fn"):
        kernel = kernel.fn
    return kernel


def _stable_text(value: object) -> str:
    """The same in every process, where the value allows."""
    return str(getattr(value, "__qualname__", value))


def _name_of(config: Config) -> str:
    stated = {name: value for name, value in config.all_kwargs().items() if type(value) is not Unstated}
    return (
        " ".join(f"{name}={_stable_text(value)}" for name, value in stated.items() if name != "num_ctas") or "default"
    )


class _Copies(UserDict[str, Any]):
    """The arguments of a launch that will not run, for a hook. It gets a copy of each tensor that it asks for."""

    def __init__(self, arguments: Named) -> None:
        super().__init__(arguments)
        self.originals: Named = {}

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        if hasattr(value, "__dlpack__") and name not in self.originals:
            self.originals[name], self.data[name] = value, copy_of(value)
        return self.data[name]


class Autotuner(KernelInterface):
    """Launches `fn` in the fastest of `configs`, which is found once for each value of the arguments named in `key`.

    What the candidates write is saved and restored. `warmup`, `rep`, `use_cuda_graph`, `do_bench` and `cache_results`
    are accepted and unused: the library times in its own way, and always keeps the results.
    """

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Iterable[Config],
        key: Sequence[str],
        reset_to_zero: Iterable[str] | None = None,
        restore_value: Iterable[str] | None = None,
        pre_hook: Callable[..., object] | None = None,
        post_hook: Callable[..., object] | None = None,
        prune_configs_by: Named | None = None,
        warmup: object = None,
        rep: object = None,
        use_cuda_graph: bool = False,
        do_bench: object = None,
        cache_results: bool = False,
    ) -> None:
        self.fn = fn
        self.base_fn = getattr(_innermost(fn), "fn", fn)
        self.arg_names = arg_names
        self.configs = list(configs or ()) or [Config({})]
        self.keys = key
        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        self.pre_hook: Callable[..., object] = pre_hook or self._reset
        self.post_hook: Callable[..., object] = post_hook or (lambda named, exception: None)
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        self.num_warmups, self.num_reps, self.use_cuda_graph, self.cache_results = (
            warmup,
            rep,
            use_cuda_graph,
            cache_results,
        )
        self.cache: dict[tuple[object, ...], Config] = {}
        self.configs_timings: dict[Config, list[float]] = {}
        self.best_config: Config | None = None
        self.bench_time = 0.0
        self._has_checked_names = False
        if len(self.configs) == 1:
            self._check_names({})

    @property
    def restore_idx(self) -> list[int]:
        """PyTorch's compiler tunes by itself, and restores only these arguments after a candidate has run."""
        named = [num for num, name in enumerate(self.arg_names) if name in self.restore_value]
        kernel = _innermost(self.fn)
        return kernel.seen_writes.to_restore(named) if isinstance(kernel, JITFunction) else named

    @property
    def nargs(self) -> Named | None:
        """The positional arguments of the launch that this thread is pruning for."""
        pruning: dict[int, Named] = vars(self).get("_nargs", {})
        return pruning.get(threading.get_ident())

    @nargs.setter
    def nargs(self, arguments: Named | None) -> None:
        pruning = vars(self).setdefault("_nargs", {})
        if arguments is None:
            pruning.pop(threading.get_ident(), None)
        else:
            pruning[threading.get_ident()] = arguments

    def _check_names(self, named: Named) -> None:
        """Triton passes over a key that is no parameter, and packages in use have such keys, so this only warns."""
        if self._has_checked_names:
            return
        self._has_checked_names = True
        kernel = self.base_fn
        code = getattr(kernel, "__code__", None)
        place = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
        lists = {"key": self.keys or (), "reset_to_zero": self.reset_to_zero, "restore_value": self.restore_value}
        for option, names in lists.items():
            for name in names:
                if name not in self.arg_names and name not in named:
                    message = f"'{option}' has {name!r}, which is no parameter of {_stable_text(kernel)}"
                    warnings.warn_explicit(f"{message}, and is passed over", TilewrightWarning, *place)

    def run(self, *args: Any, grid: Any, warmup: Any, **named: Any) -> Any:
        if len(self.configs) == 1:
            return self._run_with(self.configs[0], args, named, grid, warmup)
        key = warm.key_of(self, args, named)
        if (config := self.cache.get(key)) is not None:
            # An argument that is not in the key may have made the winner too large. Nothing has run then.
            try:
                return self._run_with(config, args, named, grid, warmup)
            except OutOfResources:
                pass
        config = self._candidates(args, named)[0] if warmup else self._tune(key, args, named, grid)
        return self._run_with(config, args, named, grid, warmup)

    def warmup(self, *args: Any, grid: Any, **named: Any) -> list[Any]:
        """Compiles each configuration that is left after pruning."""
        return [
            self.fn.warmup(*args, grid=grid, **named, **config.all_kwargs()) for config in self._candidates(args, named)
        ]

    def prune_configs(self, kwargs: Named) -> list[Config]:
        """For the positional arguments in `nargs`, and those by name in `kwargs`."""
        configs = self.configs
        if self.early_config_prune is not None:
            configs = list(self.early_config_prune(configs, self.nargs, **kwargs))
        if self.perf_model is None:
            return configs
        top_k = self.configs_top_k
        most = max(int(len(self.configs) * top_k), 1) if isinstance(top_k, float) and top_k <= 1 else int(top_k)
        model, positional = self.perf_model, self.nargs or {}
        return sorted(configs, key=lambda config: model(**positional, **kwargs, **config.all_kwargs()))[:most]

    def _candidates(self, args: tuple[Any, ...], named: Named) -> list[Config]:
        self._check_names(named)
        self.nargs = dict(zip(self.arg_names, args))
        try:
            configs = self.prune_configs(named)
        finally:
            self.nargs = None
        if not configs:
            raise CallError(f"pruning left no configuration of {_innermost(self.fn).__name__}")
        return configs

    def _run_with(
        self,
        config: Config,
        args: tuple[Any, ...],
        named: Named,
        grid: Any,
        warmup: Any,
        hooked: list[object] | None = None,
    ) -> Any:
        """If the launch will not run, the tensors that the configuration's hook asks for are added to `hooked`."""
        self.best_config = config
        chosen = config.all_kwargs()
        for name in named.keys() & chosen.keys():
            if name in config.kwargs:
                raise CallError(f"'{name}' is given both in the call and by the autotuner's configurations")
        chosen.update(named)
        if config.pre_hook is not None:
            arguments: Any = dict(zip(self.arg_names, args), **chosen)
            if warmup or serving.is_warming_up():
                arguments = _Copies(arguments)
            config.pre_hook(arguments)
            if hooked is not None:
                hooked.extend(arguments.originals.values())
        return self.fn.run(*args, grid=grid, warmup=warmup, **chosen)

    def _tune(self, key: tuple[object, ...], args: tuple[Any, ...], named: Named, grid: Any) -> Config:
        configs = self._candidates(args, named)
        race = _Race(self, configs, args, named, grid)
        if not race.has_programs():
            return configs[0]
        start = time.perf_counter()
        winner, is_final, timings = race.run(" ".join(map(_stable_text, key)))
        if not serving.is_warming_up():
            self.pre_hook(race.arguments_for(winner), reset_only=True)
        elif self.reset_to_zero or self.user_defined_pre_hook:
            is_final = False  # The first real launch has yet to reset.
        self.bench_time = time.perf_counter() - start
        self.configs_timings = dict(zip(configs, timings))
        if is_final:
            self.cache[key] = configs[winner]
        if os.environ.get("TRITON_PRINT_AUTOTUNING") == "1":
            print(f"{self.base_fn.__name__} with the key {key}: chose {configs[winner]} in {self.bench_time:.2f} s")
        return configs[winner]

    def _bench(self, *args: Any, config: Config, grid: Any, warmup: object = False, **named: Any) -> list[float]:
        """For subclasses that search in their own way. A configuration that does not compile takes for ever."""
        try:
            return _Race(self, [config], args, named, grid).run(key=None)[2][0]
        except KernelError:
            return [math.inf] * 3

    def _reset(self, arguments: Named, reset_only: bool = False) -> None:
        for name in self.reset_to_zero:
            if arguments.get(name) is not None:
                fill_with_zeros(arguments[name])


class _DtypeTexts(dict[object, str]):
    """NumPy takes microseconds to spell a type."""

    def __missing__(self, dtype: object) -> str:
        return self.setdefault(dtype, str(dtype))


# For warm.cpp, which makes the keys, and launches a configuration that has been chosen unless `run` has been replaced.
DTYPE_TEXTS = _DtypeTexts()
OWN_RUN = Autotuner.run


def _unique(names: list[str]) -> list[str]:
    return [name if names.index(name) == index else f"{name} #{index}" for index, name in enumerate(names)]


class _Race:
    """One launch, planned in each of several configurations."""

    def __init__(self, tuner: Autotuner, configs: list[Config], args: tuple[Any, ...], named: Named, grid: Any) -> None:
        self._tuner = tuner
        self._configs = configs
        self._arguments = dict(zip(tuner.arg_names, args), **named)
        self._hooked: list[object] = []
        plans = [tuner._run_with(config, args, named, grid, PLAN, self._hooked) for config in configs]
        # A launch works only while its binding lives.
        self._bindings, self._launches = zip(*plans)
        self._running: Named | None = None

    def has_programs(self) -> bool:
        return bool(self._launches[0].has_programs)

    def arguments_for(self, index: int) -> Named:
        return self._configs[index].all_kwargs() | self._arguments

    def run(self, key: str | None) -> tuple[int, bool, list[list[float]]]:
        """The winner, whether it is final, and Triton's three quantiles of each time. Without a key nothing is kept."""
        kernel = self._bindings[0].kernel
        names = _unique([_name_of(config) for config in self._configs])
        restored = [self._arguments.get(name) for name in self._tuner.restore_value] + self._hooked
        try:
            winner, is_final, seconds = _native.choose(
                kernel.__name__,
                kernel.cache_key,
                key or "",
                names,
                self._launches,
                self._before_run,
                restored,
                key is None,
            )
        finally:
            self._after_run()
        return winner, is_final, [[1e3 * each] * 3 for each in seconds or [math.inf] * len(names)]

    def _before_run(self, index: int) -> None:
        self._after_run()
        arguments = self.arguments_for(index)
        if (hook := self._configs[index].pre_hook) is not None:
            hook(arguments)
        self._tuner.pre_hook(arguments)
        self._running = arguments

    def _after_run(self) -> None:
        """It waits until the next run is prepared, so that it is not timed."""
        finished, self._running = self._running, None
        if finished is not None:
            self._tuner.post_hook(finished, exception=None)


class Heuristics(KernelInterface):
    """Computes each of `values` from the arguments, and launches `fn` with them."""

    def __init__(self, fn: Any, arg_names: Sequence[str], values: dict[str, Callable[[Named], object]]) -> None:
        self.fn = fn
        self.arg_names = arg_names
        self.values = values

    def run(self, *args: Any, grid: Any, warmup: Any, **named: Any) -> Any:
        arguments = dict(zip(self.arg_names, args), grid=grid, **named)
        for name, heuristic in self.values.items():
            arguments[name] = named[name] = heuristic(arguments)
        return self.fn.run(*args, grid=grid, warmup=warmup, **named)


def autotune(
    configs: Iterable[Config],
    key: Sequence[str],
    prune_configs_by: Named | None = None,
    reset_to_zero: Iterable[str] | None = None,
    restore_value: Iterable[str] | None = None,
    **options: Any,
) -> Callable[[Any], Autotuner]:
    """A decorator that makes an `Autotuner`, which describes the arguments."""
    return lambda fn: Autotuner(
        fn, fn.arg_names, configs, key, reset_to_zero, restore_value, prune_configs_by=prune_configs_by, **options
    )


def heuristics(values: dict[str, Callable[[Named], object]]) -> Callable[[Any], Heuristics]:
    """A decorator: each function gets the arguments by name, and gives the argument that it is listed under."""
    return lambda fn: Heuristics(fn, fn.arg_names, values)
