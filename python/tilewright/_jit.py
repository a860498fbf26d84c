"""`@jit`. A launch is matched, converted and queued in C++; this file holds what happens once."""

import functools
import re
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, overload

from . import _source
from ._compiled import CompiledKernel, LaunchedKernel
from ._config import OPTIONS
from ._core import jit as _native
from ._core import warm
from ._effects import SeenWrites
from ._values import JITCallable, Translator
from ._watches import ABSENT
from ._wrappers import MockTensor
from .errors import CallError
from .language._types import constexpr

PLAN = "plan"
"""As `warmup`, makes `run` return the launch that it would have made."""


class KernelInterface:
    """`kernel[grid](...)` calls `kernel.run(..., grid=grid, warmup=False)`."""

    def run(self, *args: Any, grid: Any, warmup: Any, **named: Any) -> Any:
        raise NotImplementedError

    def warmup(self, *args: Any, grid: Any, **named: Any) -> Any:
        """Compiles without launching. A PyTorch dtype may stand for a tensor."""
        return self.run(*map(MockTensor.wrap_dtype, args), grid=grid, warmup=True, **named)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return types.MethodType(warm.launch, (self, grid))

    def __class_getitem__(cls, item: object) -> type["KernelInterface"]:
        return cls


class KernelParam(NamedTuple):
    num: int
    name: str
    annotation: str
    is_constexpr: bool
    do_not_specialize: bool
    do_not_specialize_on_alignment: bool
    has_default: bool
    default: object

    @property
    def is_const(self) -> bool:
        return not self.is_constexpr and ("const" in self.annotation or self.annotation.startswith("*k"))


class Binding:
    """A kernel with the values that its globals had when it was compiled, and all that has been made of it since."""

    def __init__(self, kernel: "JITFunction") -> None:
        kernel.file()  # If it is missing, the front end would have no place for the error.
        self.kernel: Any = kernel
        self.translator = kernel.translator_type()
        self.translate = self.translator.argument
        watches = self.translator.watches
        self.watches = watches.entries
        self.defaults = watches.defaults(kernel.function)
        self.compiled: dict[int, CompiledKernel] = {}
        express = self.translator.express
        expression = (
            f"triton.jit({express(kernel)}, "
            f"do_not_specialize={express(tuple(kernel.do_not_specialize))}, "
            f"do_not_specialize_on_alignment={express(tuple(kernel.do_not_specialize_on_alignment))})"
        )
        name = kernel.__name__ if kernel.__name__.isidentifier() else kernel.function.__code__.co_name
        debug = bool(watches.attribute(kernel, "debug"))
        self.launcher = _native.Launcher(self, name, expression, OPTIONS, debug)

    def remember(self, key: int, launch: _native.Launch, arguments: dict[str, object]) -> CompiledKernel:
        return self.compiled.setdefault(key, LaunchedKernel(self, launch, arguments))


class JITFunction(JITCallable, KernelInterface):
    """A kernel, or a function that kernels call."""

    translator_type = Translator
    may_interpret = True

    def __init__(
        self,
        fn: Any,
        version: object = None,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        noinline: bool | None = None,
        repr: Callable[[Any], str] | None = None,
        launch_metadata: object = None,
    ) -> None:
        function = fn
        while hasattr(function, "__wrapped__") or isinstance(function, JITFunction):
            function = function.function if isinstance(function, JITFunction) else function.__wrapped__
        if not isinstance(function, types.FunctionType):
            raise CallError(f"@jit takes a function, not {type(fn).__name__}")
        self.fn = fn
        self.function = function
        self.arg_names = _source.parameters_of(function)
        self._annotations = _source.annotations_of(fn, function)
        self.do_not_specialize = list(do_not_specialize or ())
        self.do_not_specialize_on_alignment = list(do_not_specialize_on_alignment or ())
        self.version = version
        self._repr = repr
        self.used_global_vals: dict[object, object] = {}
        self.debug = debug
        self.noinline = noinline
        self.launch_metadata = launch_metadata
        self.pre_run_hooks: list[Callable[..., object]] = []
        self.module = self.__module__ = function.__module__
        self.__name__ = function.__name__
        self.__qualname__ = function.__qualname__
        self.__doc__ = function.__doc__
        self.__globals__ = function.__globals__
        self._source = _source.Source(function)
        self._binding: Binding | None = None

    @functools.cached_property
    def seen_writes(self) -> SeenWrites:
        return SeenWrites()

    def run(self, *args: Any, grid: Any, warmup: Any, **named: Any) -> Any:
        for hook in self.pre_run_hooks:
            hook(*args, **named)
        binding = self._binding
        if binding is None or not warm.are_unchanged(binding.watches):
            binding = self._binding = Binding(self)
        if warmup is PLAN:
            return binding, binding.launcher.plan(args, named, grid)
        return binding.launcher.launch(args, named, grid, bool(warmup))

    def add_pre_run_hook(self, hook: Callable[..., object]) -> None:
        self.pre_run_hooks.append(hook)

    def repr(self, specialization: object) -> str:
        return self.__name__ if self._repr is None else self._repr(specialization)

    def get_capture_scope(self) -> dict[str, Any]:
        return _source.scope_of(self.function)

    def bind_as(self, annotations: dict[str, object]) -> Binding:
        """A binding of its own, in which those parameters have these types, or are "constexpr"."""
        typed = object.__new__(type(self))
        vars(typed).update(vars(self), _annotations=self._annotations | annotations, _binding=None)
        vars(typed).pop("params", None)
        return Binding(typed)

    def annotation(self, name: str) -> object:
        given = self._annotations.get(name)
        if _source.is_constexpr(given):
            return "constexpr"
        # `from __future__ import annotations` leaves their text, which the front end can evaluate.
        is_as_written = isinstance(given, str) and re.search(rf"\b{name}\s*:\s*{re.escape(given)}", self.src)
        return ABSENT if is_as_written or (self._edited and given is None) else given

    def file(self) -> tuple[str, str]:
        # A kernel that is made from text starts as an empty function with another's signature.
        if self._edited and hasattr(self.function, "__signature__"):
            return f"<{self.__name__}>", self._edited
        line, text = self._source.definition
        return self._source.path, _source.placed_at(line, self._edited or text)

    @property
    def src(self) -> str:
        """The definition, without decorators. Another may be assigned, with the same parameters."""
        return self._edited or self._source.dedented()

    @src.setter
    def src(self, text: str) -> None:
        self._edited = text

    def _unsafe_update_src(self, text: str) -> None:
        self._edited = text

    @property
    def raw_src(self) -> list[str]:
        return self._source.lines

    @property
    def starting_line_number(self) -> int:
        return self._source.first_line

    @property
    def cache_key(self) -> str:
        """A hash of the source, with that of the functions and the constants that it names."""
        import hashlib

        texts, reached = [], [self]
        for kernel in reached:
            texts.append(kernel.src)
            for name, value in _source.named_values(kernel.function):
                if isinstance(value, JITFunction) and value not in reached:
                    reached.append(value)
                elif isinstance(value, (constexpr, int, float, str)):
                    texts.append(f"{name}={value!r}")
        return hashlib.sha256("\n".join(texts).encode()).hexdigest()

    @functools.cached_property
    def signature(self) -> Any:
        import inspect

        return inspect.signature(self.function)

    @functools.cached_property
    def params(self) -> list[KernelParam]:
        return [self._describe(*entry) for entry in enumerate(self.signature.parameters.values())]

    @property
    def constexprs(self) -> list[int]:
        return [param.num for param in self.params if param.is_constexpr]

    def _describe(self, position: int, parameter: Any) -> KernelParam:
        annotation = self._annotations.get(parameter.name, "")
        text = getattr(annotation, "__name__", None) or str(annotation)
        keys = {position, parameter.name}
        return KernelParam(
            position,
            parameter.name,
            text,
            _source.is_constexpr(annotation),
            not keys.isdisjoint(self.do_not_specialize),
            not keys.isdisjoint(self.do_not_specialize_on_alignment),
            parameter.default is not parameter.empty,
            parameter.default,
        )

    def __call__(self, *args: Any, **named: Any) -> Any:
        raise RuntimeError(f"only a kernel can call '{self.__name__}'; launch it as {self.__name__}[grid](...)")

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name where that finds it, as a function is, and else with its text and the values that it names."""
        from . import _pickling

        kept = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "_annotations", "_source", "_edited")
        return _pickling.reduced(self, self.function, {name: getattr(self, name) for name in kept})

    def __copy__(self) -> "JITFunction":
        return self

    def __deepcopy__(self, memo: object) -> "JITFunction":
        return self

    def __repr__(self) -> str:
        return f"JITFunction({self.module}:{self.__qualname__})"


OWN_RUN = JITFunction.run
"""warm.cpp does its work while nothing has changed, unless it has been replaced."""


@overload
def jit(fn: Callable[..., Any], **options: Any) -> JITFunction: ...
@overload
def jit(fn: None = None, **options: Any) -> Callable[[Callable[..., Any]], JITFunction]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Makes a kernel of a function in Triton's dialect. The options are those of `JITFunction`."""
    return JITFunction(fn, **options) if fn is not None else functools.partial(JITFunction, **options)
