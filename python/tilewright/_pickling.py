"""Pickles a function that cannot be imported, as PyTorch's compiler has them, with the values that it names."""

import ast
import functools
import importlib
import marshal
import sys
import types
from typing import Any

from ._source import scope_of


class _Module:
    def __init__(self, module: types.ModuleType) -> None:
        self._name = module.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self._name,)


def reduced(
    wrapper: Any, function: types.FunctionType, state: dict[str, object] | None = None
) -> str | tuple[Any, ...]:
    """The `__reduce__` of what a decorator has made of a function. Its `src` is the definition that counts."""
    module = sys.modules.get(function.__module__)
    is_importable = getattr(module, "__spec__", None) is not None or function.__module__ == "__main__"
    path: str = wrapper.__qualname__
    found: Any = functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), module)
    if is_importable and found is wrapper:
        return path
    text, scope = wrapper.src, scope_of(function)
    names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)} - {function.__name__}
    named = {
        name: _Module(each) if isinstance(each, types.ModuleType) else each
        for name, each in scope.items()
        if name in names
    }
    kept = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__annotations__")
    attributes = {name: getattr(function, name) for name in kept} | vars(function)
    return _rebuild, (type(wrapper), marshal.dumps(function.__code__), named, attributes), state


def _rebuild(wrap: Any, code: bytes, named: dict[str, object], attributes: dict[str, object]) -> object:
    compiled = marshal.loads(code)
    closure = tuple(types.CellType(named.get(name)) for name in compiled.co_freevars)
    function = types.FunctionType(compiled, named, closure=closure)
    for name, value in attributes.items():
        setattr(function, name, value)
    return named.setdefault(function.__name__, wrap(function))
