"""Pickles a function that cannot be imported, as PyTorch's compiler has them, with the values that it names."""

import ast
import importlib
import marshal
import sys
import types
from typing import Any


class _Module:
    def __init__(self, module: types.ModuleType) -> None:
        self._name = module.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self._name,)


def is_importable(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    is_found = getattr(module, "__spec__", None) is not None or value.__module__ == "__main__"
    return is_found and getattr(module, value.__qualname__, None) is value


def parts_of(function: types.FunctionType, text: str, scope: dict[str, object]) -> tuple[Any, ...]:
    """For `from_parts`. `text` is the definition that counts, and `scope` all that the function can see."""
    names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)} - {function.__name__}
    named = {
        name: _Module(each) if isinstance(each, types.ModuleType) else each
        for name, each in scope.items()
        if name in names
    }
    kept = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__annotations__")
    return marshal.dumps(function.__code__), named, {name: getattr(function, name) for name in kept} | vars(function)


def from_parts(code: bytes, named: dict[str, object], attributes: dict[str, object]) -> types.FunctionType:
    compiled = marshal.loads(code)
    closure = tuple(types.CellType(named.get(name)) for name in compiled.co_freevars)
    function = types.FunctionType(compiled, named, closure=closure)
    for name, value in attributes.items():
        setattr(function, name, value)
    return function
