"""What a kernel has read from Python while it was compiled. warm.cpp looks at all of it again before each launch."""

import builtins
import functools
import sys
import types
from collections.abc import Callable
from typing import Any, TypeAlias

from . import _source
from ._likeness import are_alike
from .language._builtins import Builtin
from .language._decorators import ConstexprFunction
from .language._types import constexpr, dtype

ABSENT = object()

Watch: TypeAlias = tuple[int, Any, Any, Any]
"""A kind, a holder, a key and a value. The kinds are those of watches.cpp, which says what each uses."""
_ATTRIBUTE, _ITEM, _CONTENTS, _CALLS = range(4)

_SCALARS = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes, range, dtype, Builtin)
_CONTAINERS = (tuple, list, dict, set, frozenset)
_PURE_BUILTINS = {
    id(getattr(builtins, name))
    for name in """abs all any bin bool complex dict divmod enumerate filter float format frozenset hex int isinstance
    iter len list map max min next ord pow print range repr reversed round set slice sorted str sum tuple type zip
    """.split()  # noqa: SIM905
}
_PURE_MODULES = ("math", "cmath", "_operator", "tilewright._arithmetic")
_MOST_INPUTS = 256
"""Beyond so many values, making a call again is likely to be quicker than looking at what it read."""


class Watches:
    """Each method reads something, and notes it in `entries`."""

    def __init__(self) -> None:
        self.entries: list[Watch] = []
        self._noted: set[tuple[int, int, object]] = set()
        self._calls: dict[int, _Calls] = {}

    def attribute(self, holder: object, name: str) -> Any:
        return self._note(_ATTRIBUTE, holder, sys.intern(name), getattr(holder, name, ABSENT))

    def variable(self, function: types.FunctionType, name: str) -> Any:
        """Of the function's closure, or of its module."""
        if (cell := _source.cells_of(function).get(name)) is not None:
            return self.attribute(cell, "cell_contents")
        return self._note(_ITEM, function.__globals__, sys.intern(name), function.__globals__.get(name, ABSENT))

    def defaults(self, function: types.FunctionType) -> dict[str, object]:
        if function.__defaults__:
            self.attribute(function, "__defaults__")
        if function.__kwdefaults__:
            self.contents(self.attribute(function, "__kwdefaults__"))
        return _source.defaults_of(function)

    def contents(self, container: Any) -> list[Any]:
        """The items in order, or each key and then its value."""
        items = contents_of(container)
        if isinstance(container, (list, dict, set)):
            self._note(_CONTENTS, container, None, items)
        return items

    def call(self, function: Callable[..., object], args: tuple[object, ...], named: dict[str, object]) -> object:
        result = function(*args, **named)
        calls = self._calls.setdefault(id(function), _Calls(function))
        if calls.add(args, named, result):
            self._note(_CALLS, function, calls.inputs, calls.give_the_same)
        return result

    def _note(self, kind: int, holder: object, key: Any, value: Any) -> Any:
        place = (kind, id(holder), key if isinstance(key, str) else None)
        if place not in self._noted:
            self.entries.append((kind, holder, key, value))
            self._noted.add(place)
        return value


def contents_of(container: Any) -> list[Any]:
    return [part for pair in container.items() for part in pair] if isinstance(container, dict) else list(container)


class _Calls:
    """Those of one Python function. They are made again if one of its inputs has changed, or if those are not known."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._made: dict[object, tuple[tuple[object, ...], dict[str, object], object]] = {}
        self._is_opaque = False
        self.inputs: list[Watch] = []
        """Empty if they are not known."""

    def add(self, args: tuple[object, ...], named: dict[str, object], result: object) -> bool:
        """Returns whether the result could ever be another."""
        self._made.setdefault(_key_of((args, tuple(named.items()))), (args, named, result))
        # Inputs that have changed since they were noted stay so, until the earlier calls have been made again.
        found = self._find_inputs()
        self.inputs[:] = (self.inputs or found) if found else []
        return self._is_opaque or bool(found)

    def give_the_same(self) -> bool:
        for args, named, result in list(self._made.values()):
            if not are_alike(self._function(*args, **named), result, opens_instances=True):
                return False
        if self.inputs:
            self.inputs[:] = self._find_inputs()
        return True

    def _find_inputs(self) -> list[Watch]:
        inputs = _Inputs()
        try:
            inputs.follow(self._function)
            for args, named, _ in list(self._made.values()):
                for value in (*args, *named.values()):
                    inputs.follow(value)
        except (_Opaque, ValueError):
            self._is_opaque = True
        return [] if self._is_opaque else inputs.watches.entries


def _key_of(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_key_of, value))
    return repr(value) if isinstance(value, _SCALARS) else id(value)


class _Opaque(Exception):
    """A call reaches something whose state cannot be watched, such as an instance, the environment or a library."""


class _Inputs:
    """Watches all that a call can reach, by the names in the code of the functions on the way."""

    def __init__(self) -> None:
        self.watches = Watches()
        self._followed: dict[int, object] = {}
        self._items = 0

    def follow(self, value: Any) -> None:
        if value is ABSENT or _is_fixed(value) or id(value) in self._followed:
            return
        self._followed[id(value)] = value
        if type(value) in _CONTAINERS:
            self._items += len(value)
            if self._items > _MOST_INPUTS:
                raise _Opaque
            for item in self.watches.contents(value):
                self.follow(item)
        elif type(value) is constexpr:
            self.follow(self.watches.attribute(value, "value"))
        elif type(value) is ConstexprFunction:
            self.follow(value.fn)
        elif type(value) is types.FunctionType and not vars(value):
            self._follow_function(value)
        else:
            raise _Opaque

    def _follow_function(self, function: types.FunctionType) -> None:
        for default in self.watches.defaults(function).values():
            self.follow(default)
        for name, *attributes in _paths_in(self.watches.attribute(function, "__code__")):
            value = self.watches.variable(function, name)
            if value is ABSENT:
                value = getattr(builtins, name, ABSENT)
            for attribute in attributes:
                if value is ABSENT or type(value) in _CONTAINERS or type(value) in _SCALARS:
                    break
                is_ours = isinstance(value, types.ModuleType) and _is_in_dialect(value.__name__)
                value = getattr(value, attribute, ABSENT) if is_ours else self.watches.attribute(value, attribute)
            self.follow(value)


def _is_in_dialect(module: str) -> bool:
    return module.startswith("tilewright.language")


def _is_fixed(value: object) -> bool:
    """A constant, or a function whose result depends on its arguments alone."""
    if type(value) in _SCALARS or isinstance(value, dtype) or id(value) in _PURE_BUILTINS:
        return True
    if not isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
        return False
    module = value.__module__ or ""
    is_exception = module == "builtins" and isinstance(value, type) and issubclass(value, Exception)
    return is_exception or module in _PURE_MODULES or _is_in_dialect(module)


@functools.lru_cache(maxsize=1024)
def _paths_in(code: types.CodeType, shared: frozenset[str] | None = None) -> list[list[str]]:
    """Each variable of an outer scope that the code reads, with the attributes that it then takes: `a.b.c`."""
    import dis

    outer = frozenset(code.co_freevars) if shared is None else shared & frozenset(code.co_freevars)
    paths: list[list[str]] = []
    path = None
    for step in dis.get_instructions(code):
        if step.opname in ("IMPORT_NAME", "LOAD_BUILD_CLASS"):
            raise _Opaque
        if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in outer):
            paths.append(path := [step.argval])
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and path is not None:
            path.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            path = None
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return paths + [each for nested in inner for each in _paths_in(nested, outer)]
