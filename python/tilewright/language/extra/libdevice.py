"""The functions of CUDA's libdevice, which work on every device."""

from typing import Any as _Any

from .. import _builtins


def __getattr__(name: str) -> _Any:
    functions = _builtins.builtins_of("libdevice")
    if name == "__all__":
        return list(functions)
    if name not in functions:
        raise _builtins.missing(__name__, name)
    return functions[name]


def __dir__() -> list[str]:
    return list(_builtins.builtins_of("libdevice"))
