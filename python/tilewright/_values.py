"""Python's values, as the compiler's front end needs them. src/front/triton/host.hpp describes the exchange."""

import builtins
import enum
import functools
import math
import operator
import threading
import types
from typing import Any

from . import _arithmetic, _source, language
from ._dtypes import plain_number, short_name
from ._likeness import fingerprint, is_record
from ._watches import ABSENT, Watches
from ._wrappers import StandIn, TensorDescriptor, TensorWrapper
from .errors import CallError
from .language._builtins import Builtin
from .language._decorators import ConstexprFunction
from .language._types import constexpr, dtype_like, unwrap

_DIALECT_MODULES = {"": "tl", ".math": "tl.math", ".extra.libdevice": "libdevice"}
_KNOWN_TO_FRONT_END = {
    id(_arithmetic.cdiv): "tl.cdiv",
    id(_arithmetic.next_power_of_2): "triton.next_power_of_2",
    **{
        id(getattr(language, name)): f"tl.{name}"
        for name in [
            "constexpr",
            "dtype",
            "pointer_type",
            "block_type",
            "tensor",
            "const",
            "constexpr_type",
            "tuple_type",
        ]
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

    def annotation(self, name: str) -> object:
        """Of a parameter: "constexpr", another, None if it has none, or ABSENT if the source has the answer."""
        raise NotImplementedError


class _BuiltinFunction(JITCallable):
    """A plain function that may get run-time values, so that the front end must run it."""

    def __init__(self, function: Any) -> None:
        self.function = _source.unwrapped(function)
        self.__name__ = self.function.__name__

    def file(self) -> tuple[str, str]:
        source = _source.Source(self.function)
        return source.path, _source.placed_at(*source.definition)

    def annotation(self, name: str) -> object:
        return None


class Translator:
    """Answers the front end's questions while one kernel is compiled, and notes what it has read."""

    def __init__(self) -> None:
        self.watches = Watches()
        self._objects: list[Any] = []
        self._numbers: dict[object, int] = {}
        self._equals: dict[object, int] = {}
        self._builtins: dict[object, _BuiltinFunction] = {}
        self._lock = threading.Lock()

    def attribute(self, number: int, name: str) -> str | None:
        holder = self._objects[number]
        if isinstance(holder, JITCallable):
            value = self._seen_by(holder, name)
        elif (prefix := _dialect_prefix(holder)) is not None:
            # The front end knows more of the dialect than Python does, and has the better message for what it lacks.
            return self.express(vars(holder)[name]) if name in vars(holder) else self._in_dialect(holder, prefix, name)
        else:
            value = self.watches.attribute(holder, name)
        return None if value is ABSENT else self.express(value)

    def call(self, number: int, args: tuple[object, ...], named: dict[str, object]) -> str:
        return self.express(self.watches.call(self._objects[number], args, named))

    def source(self, number: int) -> tuple[str, str]:
        function: JITCallable = self._objects[number]
        self.watches.attribute(function, "_edited")
        return function.file()

    def evaluate(self, expression: str) -> object:
        """Of the front end's own making, and never a user's text."""
        return eval(expression, {"__builtins__": {}, "tl": language, "__host__": self._objects.__getitem__})

    def express(self, value: Any, is_watched: bool = True) -> str:
        """What can change in it is watched, unless it is a launch's argument, which is read each time."""
        if is_watched and isinstance(value, constexpr):
            self.watches.attribute(value, "value")
        value = unwrap(value)
        if value is None or value is True or value is False:
            return repr(value)
        if isinstance(value, str):
            return str.__repr__(value)
        if (number := plain_number(value)) is not None:
            return f"float('{number}')" if isinstance(number, float) and not math.isfinite(number) else repr(number)
        if isinstance(value, (tuple, list, dict, set, frozenset, range)):
            return self._express_container(value, is_watched)
        if isinstance(value, ConstexprFunction):
            value = value.fn
        if isinstance(value, Builtin):
            return value.path
        if id(value) in _KNOWN_TO_FRONT_END:
            return _KNOWN_TO_FRONT_END[id(value)]
        if isinstance(element := _as_dtype(value), language.dtype):
            return element._expression()
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return self._express_named_tuple_class(value)
        maker = "__host_function__" if isinstance(value, JITCallable) else "__host__"
        if isinstance(value, types.FunctionType) and vars(value).get("__triton_builtin__"):
            maker, value = "__host_builtin__", self._builtins.setdefault(value, _BuiltinFunction(value))
        name = getattr(value, "__name__", None)
        number, equals = self._numbers_of(value, is_watched)
        hosted = f"{maker}({number}, {name if isinstance(name, str) else type(value).__name__!r}, {equals})"
        fields = getattr(value, "__aggregate_fields__", None) if isinstance(value, type) else None
        return hosted if fields is None else f"triton.aggregate({hosted}, {self.express(fields)})"

    def argument(self, value: Any, name: str, is_constexpr: bool) -> tuple[Any, ...]:
        """What a launch is to pass for a value that it does not know itself."""
        if isinstance(value, constexpr):
            if is_constexpr:
                return "value", value.value
            return "expression", f"__constexpr__({self.express(value.value, is_watched=False)})"
        if isinstance(value, TensorDescriptor):
            return self._descriptor(value)
        if isinstance(value, StandIn):
            return "stand-in", value.dtype, value.address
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

    def _descriptor(self, value: TensorDescriptor) -> tuple[Any, ...]:
        pads_with_nan, rounds = value.padding == "nan", bool(value.round_f32_to_tf32)
        # A shape so large only sets the bounds of a window, and says nothing of the memory behind it.
        is_view = hasattr(type(value.base), "__dlpack__") and max(value.shape, default=0) < 1 << 30
        if is_view and not rounds:
            return "descriptor", value.base, value.shape, value.strides, value.block_shape, pads_with_nan
        form = _Expression(f"__described__({self.express(tuple(value.block_shape))}, {pads_with_nan}, {rounds})")
        return "value", (form, value.base, tuple(value.shape), tuple(value.strides))

    def _in_dialect(self, module: types.ModuleType, prefix: str, name: str) -> str:
        value = getattr(module, name, ABSENT) if module.__name__.startswith(language.__name__) else ABSENT
        return f"{prefix}.{name}" if value is ABSENT else self.express(value)

    def _seen_by(self, kernel: JITCallable, name: str) -> object:
        if name.startswith("default of "):
            return self.watches.defaults(kernel.function).get(name.removeprefix("default of "), ABSENT)
        if name.startswith("annotation of "):
            return kernel.annotation(name.removeprefix("annotation of "))
        return self.watches.variable(kernel.function, name)

    def _numbers_of(self, value: object, is_watched: bool) -> tuple[int, int]:
        """Its own, and one that the records equal to it have too, or else 0.

        Arguments that are alike have the same number, so that a frozen record made anew for each launch compiles
        nothing. So have the methods that each look at an attribute makes anew.
        """
        equal = (type(value), hash(value), value) if is_record(value) else None
        is_method = isinstance(value, (types.MethodType, types.BuiltinMethodType))
        key = fingerprint(value) if is_method or (equal and not is_watched) else id(value)
        with self._lock:
            number = self._numbers.setdefault(key, len(self._objects))
            # The one that had the number may have changed since.
            self._objects[number : number + 1] = [value]
            return number, self._equals.setdefault(equal, len(self._equals) + 1) if equal else 0

    def _express_container(self, value: Any, is_watched: bool) -> str:
        express = functools.partial(self.express, is_watched=is_watched)
        if is_watched and not isinstance(value, range):
            self.watches.contents(value)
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
