"""Python's values, as the compiler's front end needs them. src/front/triton/host.hpp describes the exchange."""

import builtins
import enum
import functools
import math
import operator
import sys
import threading
import types
from typing import Any, TypeAlias

from . import _arithmetic, _source, language
from ._dtypes import plain_number, short_name
from ._wrappers import TensorDescriptor, TensorWrapper
from .errors import CallError
from .language._builtins import Builtin
from .language._types import constexpr, dtype_like, unwrap

Watch: TypeAlias = tuple[Any, Any, object, bool]
"""A holder, a key, the value that was read there, and whether it is an item rather than an attribute."""

_ABSENT = object()
_DIALECT_MODULES = {"": "tl", ".math": "tl.math", ".extra.libdevice": "libdevice"}
_KNOWN_TO_FRONT_END = {
    id(_arithmetic.cdiv): "tl.cdiv",
    id(_arithmetic.next_power_of_2): "triton.next_power_of_2",
    **{
        id(getattr(language, name)): f"tl.{name}"
        for name in ["constexpr", "dtype", "pointer_type", "block_type", "tensor", "const"]
    },
    **{
        id(getattr(builtins, name)): name
        for name in ["abs", "bool", "float", "int", "len", "max", "min", "range", "str", "tuple"]
    },
}


class JITCallable:
    """What the front end needs of a @jit function."""

    function: Any
    _edited: str | None = None

    def file(self) -> tuple[str, str]:
        """A path, and a text that holds only the definition."""
        raise NotImplementedError


class Translator:
    """Answers the front end's questions while one kernel is compiled, and notes what it has read."""

    def __init__(self) -> None:
        self.watches: list[Watch] = []
        self._watched: set[tuple[int, object]] = set()
        self._objects: list[Any] = []
        self._numbers: dict[object, int] = {}
        self._lock = threading.Lock()

    def attribute(self, number: int, name: str) -> str | None:
        holder = self._objects[number]
        if isinstance(holder, JITCallable):
            value = self._seen_by(holder.function, name)
        elif (prefix := _dialect_prefix(holder)) is not None:
            # The front end knows more of the dialect than Python does, and has the better message for what it lacks.
            return self.express(vars(holder)[name]) if name in vars(holder) else self._in_dialect(holder, prefix, name)
        else:
            value = self._watch(holder, name, getattr(holder, name, _ABSENT), is_item=False)
        return None if value is _ABSENT else self.express(value)

    def call(self, number: int, args: tuple[object, ...], named: dict[str, object]) -> str:
        return self.express(self._objects[number](*args, **named))

    def source(self, number: int) -> tuple[str, str]:
        function: JITCallable = self._objects[number]
        self._watch(function, "_edited", function._edited, is_item=False)
        return function.file()

    def evaluate(self, expression: str) -> object:
        """Of the front end's own making, and never a user's text."""
        return eval(expression, {"__builtins__": {}, "tl": language, "__host__": self._objects.__getitem__})

    def express(self, value: Any, is_watched: bool = True) -> str:
        """The items of lists and dicts are watched, unless they are a launch's arguments, which are read each time."""
        value = unwrap(value)
        if value is None or value is True or value is False:
            return repr(value)
        if isinstance(value, str):
            return str.__repr__(value)
        if (number := plain_number(value)) is not None:
            return f"float('{number}')" if isinstance(number, float) and not math.isfinite(number) else repr(number)
        if isinstance(value, (tuple, list, dict, set, frozenset, range)):
            return self._express_container(value, is_watched)
        if isinstance(value, Builtin):
            return value.path
        if id(value) in _KNOWN_TO_FRONT_END:
            return _KNOWN_TO_FRONT_END[id(value)]
        if isinstance(element := _as_dtype(value), language.dtype):
            return element._expression()
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return self._express_named_tuple_class(value)
        maker = "__host_function__" if isinstance(value, JITCallable) else "__host__"
        name = getattr(value, "__name__", None)
        return f"{maker}({self._number_of(value)}, {name if isinstance(name, str) else type(value).__name__!r})"

    def argument(self, value: Any, name: str, is_constexpr: bool) -> tuple[Any, ...]:
        """What a launch is to pass for a value that it does not know itself."""
        if isinstance(value, constexpr):
            return "value", value.value
        if isinstance(value, TensorDescriptor):
            return "descriptor", value.base, value.shape, value.strides, value.block_shape, value.padding == "nan"
        if isinstance(value, _Expression):
            return "expression", value.text
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            if is_constexpr:
                return "expression", self.express(value, is_watched=False)
            return "value", (_Expression(f"__fields__{value._fields!r}"), *value)
        if isinstance(value, (tuple, list)):
            return "value", tuple(value)
        if isinstance(element := _as_dtype(value), language.dtype):
            return ("type", element) if short_name(element) else ("expression", element._expression())
        if is_constexpr or callable(value) or isinstance(value, enum.Enum):
            return _plain_argument(value) or ("expression", self.express(value, is_watched=False))
        return tile_c_argument(value, name, is_constexpr)

    def are_values_the_same(self) -> bool:
        """After a watched name has been bound again: whether it is to an equal constant, which is then watched."""
        for index, (holder, key, old, is_item) in enumerate(self.watches):
            try:
                new = holder[key] if is_item else getattr(holder, key)
            except (LookupError, AttributeError, ValueError):
                return False
            if new is not old and self.express(new) != self.express(old):
                return False
            self.watches[index] = (holder, key, new, is_item)
        return True

    def _in_dialect(self, module: types.ModuleType, prefix: str, name: str) -> str:
        value = getattr(module, name, _ABSENT) if module.__name__.startswith(language.__name__) else _ABSENT
        return f"{prefix}.{name}" if value is _ABSENT else self.express(value)

    def _seen_by(self, function: types.FunctionType, name: str) -> object:
        if name.startswith("default of "):
            return _source.defaults_of(function).get(name.removeprefix("default of "), _ABSENT)
        if (cell := _source.cells_of(function).get(name)) is not None:
            return self._watch(cell, "cell_contents", cell.cell_contents, is_item=False)
        return self._watch(function.__globals__, name, function.__globals__.get(name, _ABSENT), is_item=True)

    def _watch(self, holder: object, key: Any, value: object, is_item: bool) -> object:
        if value is not _ABSENT and (id(holder), key) not in self._watched:
            self._watched.add((id(holder), key))
            self.watches.append((holder, sys.intern(key) if type(key) is str else key, value, is_item))
        return value

    def _number_of(self, value: object) -> int:
        """Equal objects share a number, so that a frozen record made anew for each launch compiles nothing."""
        try:
            key: object = (type(value), hash(value), value)
        except TypeError:
            key = id(value)
        with self._lock:
            if key not in self._numbers:
                self._numbers[key] = len(self._objects)
                self._objects.append(value)
            return self._numbers[key]

    def _express_container(self, value: Any, is_watched: bool) -> str:
        express = functools.partial(self.express, is_watched=is_watched)
        if is_watched and isinstance(value, (dict, list)):
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                self._watch(value, key, value[key], is_item=True)
        if isinstance(value, dict):
            return "{" + "".join(f"{express(key)}: {express(item)}, " for key, item in value.items()) + "}"
        if hasattr(value, "_fields"):
            return f"__named_tuple__({', '.join(map('{}={}'.format, value._fields, map(express, value)))})"
        return "(" + "".join(f"{express(item)}, " for item in value) + ")"

    def _express_named_tuple_class(self, of_class: Any) -> str:
        defaults = {name: f"{name}={self.express(value)}" for name, value in of_class._field_defaults.items()}
        formals = ", ".join(defaults.get(name, name) for name in of_class._fields)
        return f"(lambda {formals}: __named_tuple__({', '.join(f'{name}={name}' for name in of_class._fields)}))"


class _Expression:
    def __init__(self, text: str) -> None:
        self.text = text


def _as_dtype(value: object) -> object:
    """A type of PyTorch, NumPy or the real Triton stands for the dialect's."""
    if isinstance(value, language.dtype):
        return value
    is_type = any(base.__name__ == "dtype" for base in type(value).__mro__)
    is_numpy_scalar_type = isinstance(value, type) and value.__module__ == "numpy"
    return dtype_like(value) if is_type or is_numpy_scalar_type else None


def _dialect_prefix(value: object) -> str | None:
    """The front end's name for a module of the dialect: ours, or the real Triton's."""
    if not isinstance(value, types.ModuleType):
        return None
    if value.__name__.startswith("triton.language"):
        return value.__name__
    return _DIALECT_MODULES.get(value.__name__.removeprefix(language.__name__))


def _plain_argument(value: Any) -> tuple[Any, ...] | None:
    if (number := plain_number(value)) is not None:
        return "value", number
    if isinstance(value, TensorWrapper):
        return "reinterpreted", value.base, value.dtype
    if hasattr(value, "data_ptr") and hasattr(value, "dtype"):
        owner = getattr(value, "base", getattr(value, "_base", None))
        return "pointer", value.dtype, value.data_ptr(), owner
    return ("value", operator.index(value)) if hasattr(type(value), "__index__") else None


def tile_c_argument(value: Any, name: str, is_constexpr: bool) -> tuple[Any, ...]:
    if (plain := _plain_argument(value)) is None:
        raise CallError(f"'{name}' must be a number or a tensor that speaks DLPack, not {type(value).__name__}")
    return plain
