"""The text of a function, and the names that it sees."""

import contextlib
import functools
import linecache
import re
import types
from typing import Any

from .errors import CallError

_DEF = re.compile(r"\s*def\s")


class Source:
    def __init__(self, function: types.FunctionType) -> None:
        self._function = function
        self.path = function.__code__.co_filename
        # Taken now, since a generated or edited file may have changed by the first launch.
        linecache.checkcache(self.path)
        self._file_lines = linecache.getlines(self.path, function.__globals__)

    @functools.cached_property
    def _block(self) -> tuple[int, list[str]]:
        """The number of the first decorator's line, and the lines from there on."""
        import inspect

        first = self._function.__code__.co_firstlineno
        try:
            lines = inspect.getblock(self._file_lines[first - 1 :]) or inspect.getsourcelines(self._function)[0]
        except OSError:
            lines = []
        if not any(map(_DEF.match, lines)):
            name = self._function.__name__
            raise CallError(f"the source of '{name}' cannot be found: a kernel is a 'def' in a file or a notebook")
        return first, list(lines)

    @property
    def first_line(self) -> int:
        return self._block[0]

    @property
    def lines(self) -> list[str]:
        return self._block[1]

    @functools.cached_property
    def definition(self) -> tuple[int, str]:
        """The number of the line with `def`, and the text from there on, indented as in the file."""
        start = next(index for index, line in enumerate(self.lines) if _DEF.match(line))
        return self.first_line + start, "".join(self.lines[start:])

    def __getstate__(self) -> dict[str, object]:
        return {"path": self.path, "_block": self._block}

    def dedented(self) -> str:
        text = self.definition[1]
        indent = text[: len(text) - len(text.lstrip())]
        return "".join(line.removeprefix(indent) for line in text.splitlines(keepends=True))


def placed_at(line: int, text: str) -> str:
    """A file in which the definition stands at that line."""
    return "\n" * (line - 2) + "if 1:\n" + text if text[0].isspace() else "\n" * (line - 1) + text


def unwrapped(function: Any) -> Any:
    """What is inside the decorators."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return function


def cells_of(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or ()))


def scope_of(function: types.FunctionType) -> dict[str, Any]:
    """All the variables that it can see."""
    return function.__globals__ | {name: cell.cell_contents for name, cell in cells_of(function).items()}


def parameters_of(function: types.FunctionType) -> list[str]:
    if (signature := getattr(function, "__signature__", None)) is not None:
        return list(signature.parameters)
    code = function.__code__
    return list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def defaults_of(function: types.FunctionType) -> dict[str, object]:
    if (signature := getattr(function, "__signature__", None)) is not None:
        return {each.name: each.default for each in signature.parameters.values() if each.default is not each.empty}
    positional = parameters_of(function)[: function.__code__.co_argcount]
    return dict(zip(reversed(positional), reversed(function.__defaults__ or ()))) | (function.__kwdefaults__ or {})


def annotations_of(decorated: object, function: types.FunctionType) -> dict[str, object]:
    """As they are now, which is how code that makes kernels may have set them."""
    if (signature := getattr(decorated, "__signature__", None)) is None:
        return dict(function.__annotations__)
    return {each.name: each.annotation for each in signature.parameters.values() if each.annotation is not each.empty}


def is_constexpr(annotation: object) -> bool:
    return "constexpr" in str(annotation)


def named_values(function: types.FunctionType) -> list[tuple[str, object]]:
    """The variables of other scopes that the function may read."""
    found = [(name, function.__globals__.get(name)) for name in function.__code__.co_names]
    for name, cell in cells_of(function).items():
        with contextlib.suppress(ValueError):
            found.append((name, cell.cell_contents))
    return found
