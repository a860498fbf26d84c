"""Gluon is not supported, but code bases import it beside the kernels that they use. So importing works, and launching says why it fails."""

import importlib.abc
import importlib.machinery
import types
from collections.abc import Sequence
from typing import Any

from .._jit import JITFunction
from ..errors import KernelError
from ..language._types import constexpr

PACKAGE = "triton.experimental.gluon"


class _Placeholder:
    """Whatever module-level code does with it gives it back."""

    def __getattr__(self, name: str) -> "_Placeholder":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: object, **named: object) -> "_Placeholder":
        return self

    __or__ = __ror__ = __call__


class _GluonFunction(JITFunction):
    def file(self) -> tuple[str, str]:
        path, line = self.function.__code__.co_filename, self.starting_line_number
        raise KernelError(
            f"{path}:{line}:1: error: '{self.__name__}' is in Gluon, which is not supported", path, line, 1
        )


def _jit(fn: Any = None, **options: object) -> Any:
    return _jit if fn is None else _GluonFunction(fn)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        return (
            importlib.machinery.ModuleSpec(name, self, is_package=True)
            if f"{name}.".startswith(f"{PACKAGE}.")
            else None
        )

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(jit=_jit, constexpr=constexpr, __getattr__=_Placeholder().__getattr__)
