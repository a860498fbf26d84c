"""`tl.math`. Older releases kept the functions of libdevice here."""

from typing import Any as _Any

from . import _builtins


def __getattr__(name: str) -> _Any:
    name = {"max": "maximum", "min": "minimum"}.get(name, name)
    found = _builtins.builtins_of("tl").get(name) or _builtins.builtins_of("libdevice").get(name)
    if found is None:
        raise _builtins.missing(__name__, name)
    return found
