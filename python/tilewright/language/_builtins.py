"""Stand-ins for the dialect's functions. They can be imported, renamed and passed about; only a kernel can call them."""

import functools
import re
from typing import Any

from .._core import jit as _native


class Builtin:
    def __init__(self, path: str) -> None:
        self.path = path
        self.__name__ = self.__qualname__ = path.rpartition(".")[2]
        # PyTorch's compiler copies a kernel's imports by this.
        owner = path.rpartition(".")[0]
        self.__module__ = {"libdevice": "triton.language.extra.libdevice"}.get(owner) or re.sub(
            r"^tl\b", "triton.language", owner
        )

    def __call__(self, *args: object, **named: object) -> Any:
        raise ValueError(f"{self.path} can be called only inside a @jit function")

    def __or__(self, other: object) -> object:
        """For annotations such as `tl.tensor | None`."""
        return Any

    __ror__ = __or__

    def __repr__(self) -> str:
        return f"<built-in {self.path}>"


@functools.cache
def builtins_of(module: str) -> dict[str, Builtin]:
    """The front end's functions under "tl" or "libdevice"."""
    paths = (path.rpartition(".") for path in _native.dialect_names())
    return {name: Builtin(f"{module}.{name}") for owner, _, name in paths if owner == module}


def missing(module: str, name: str) -> AttributeError:
    return AttributeError(
        f"module {module!r} has no attribute {name!r}: if Triton has it, Tilewright does not support it"
    )
