"""What marks Python's own functions and classes for kernels."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

from .._source import Source
from ._types import unwrap

_Definition = TypeVar("_Definition")


class ConstexprFunction:
    """A function that kernels call with constants while they are compiled. An unmarked one serves as well."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn: Any = fn
        functools.update_wrapper(self, fn)

    @property
    def src(self) -> str:
        return Source(self.fn).dedented()

    def __call__(self, *args: object, **named: object) -> Any:
        return self.fn(*map(unwrap, args), **{name: unwrap(value) for name, value in named.items()})

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self.fn, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        from .. import _pickling

        return _pickling.reduced(self, self.fn)


def constexpr_function(fn: Callable[..., Any]) -> ConstexprFunction:
    return ConstexprFunction(fn)


def builtin(fn: _Definition) -> _Definition:
    """Lets kernels call a function with run-time values too. Its numbers stay constants, as in plain Python."""
    vars(fn)["__triton_builtin__"] = True
    return fn


def aggregate(cls: Any) -> Any:
    """Makes a class a record of tensors and constants, which kernels build, pass about and call the methods of."""
    annotated = (name for base in reversed(cls.__mro__) for name in getattr(base, "__annotations__", ()))
    cls.__aggregate_fields__ = tuple(dict.fromkeys(annotated))
    for member in vars(cls).values():
        function = member.__func__ if isinstance(member, staticmethod) else member
        function = function.fn if isinstance(function, ConstexprFunction) else function
        if isinstance(function, types.FunctionType):
            builtin(function)
    return cls


def must_use_result(definition: Any, message: object = True) -> Any:
    """It changes nothing."""
    return must_use_result if isinstance(definition, str) else definition
