"""Tile-C kernels, with the host API that Triton had in March 2021."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _frameworks
from ._config import Unstated
from ._core import devices
from ._core import tile_c as _native
from ._dtypes import short_name
from .errors import CallError

_C_TYPES = {"i8": "char", "i16": "short", "i32": "int", "i64": "long", "f16": "half", "f32": "float", "f64": "double"}
_COMMENT_OR_TEXT = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)


def _macro_text(value: object) -> str:
    element = None if isinstance(value, (str, int, float)) else short_name(value)
    return str(value) if element is None else _C_TYPES.get(element, element)


def _hint(value: int | None) -> int:
    return 0 if value is None or type(value) is Unstated else value


class config:
    """One candidate for the autotuner. A grid function gets one, and reads a define that is an integer as `opt.NAME`."""

    def __init__(
        self, defines: Mapping[str, object] | None = None, num_warps: int = Unstated(4), num_stages: int | None = None
    ) -> None:
        self.defines = {name: _macro_text(value) for name, value in (defines or {}).items()}
        self.num_warps = num_warps
        self.num_stages = num_stages

    def __getattr__(self, name: str) -> int:
        try:
            text = vars(self)["defines"][name]
            return int(text) if text.isdigit() else int(text, 0)
        except (KeyError, ValueError):
            raise AttributeError(f"no define '{name}' is an integer") from None

    def __repr__(self) -> str:
        return f"config(defines={self.defines}, num_warps={self.num_warps})"


class kernel:
    """A kernel of Tile-C source: the first, or the one called `name`. Call it as `k(*args, grid=...)`.

    A pointer is a tensor or an address. `device` says where addresses point, or names a simulator; tensors need none.
    The grid is one to three integers, or a function that makes them of the chosen `config`.
    """

    def __init__(
        self,
        src: str,
        device: object = None,
        defines: Mapping[str, object] | None = None,
        num_warps: int = Unstated(4),
        autotune_vals: Iterable[Any] | None = None,
        autotune_key: Sequence[str] | None = None,
        *,
        autotune_configs: Iterable[Any] | None = None,
        num_stages: int | None = None,
        checked: bool = False,
        constant_tensors: Sequence[str] = (),
        name: str | None = None,
        path: str = "kernel.tc",
        include_dirs: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        if not isinstance(src, str) or not src.strip():
            raise CallError("the kernel's source must be a string that is not empty")
        self.src = src
        self.device = device
        self._device = _device_name(device)
        given = [
            each if isinstance(each, config) else config(*each)
            for each in autotune_configs or autotune_vals or [config()]
        ]
        self.configs = [
            config(
                each.defines | dict(defines or {}),
                each.num_warps if _hint(each.num_warps) else num_warps,
                each.num_stages or num_stages,
            )
            for each in given
        ]
        self.best_config: config | None = None
        candidates = [
            (list(each.defines.items()), _hint(each.num_warps), _hint(each.num_stages)) for each in self.configs
        ]
        key = None if autotune_key is None else list(autotune_key)
        if isinstance(constant_tensors, str):
            raise CallError(f"constant_tensors is {constant_tensors!r}, but must be a list of parameters' names")
        folders = [os.fspath(each) for each in include_dirs]
        self._kernel = _native.make_kernel(src, path, folders, name, candidates, key, checked, list(constant_tensors))
        self.name = self._kernel.name
        self.arg_names = self._kernel.parameter_names
        for parameter in set(key or ()) - set(self.arg_names):
            raise CallError(f"'autotune_key' has '{parameter}', which is no parameter of {self.name}")

    def __call__(self, *args: object, grid: Any) -> None:
        device = self._device
        if device == "cuda":
            current = _frameworks.current_device()
            device = current if current.startswith("cuda") else device
        sized = (lambda index: grid(self.configs[index])) if callable(grid) else grid
        self.best_config = self.configs[self._kernel.launch(args, sized, device)]

    def __getitem__(self, grid: Any) -> Any:
        return lambda *args: self(*args, grid=grid)


def _device_name(device: Any) -> str | None:
    """PyTorch and NumPy say "cpu" of host memory, whatever runs kernels there. CuPy's devices have a number."""
    if device is None or device == "auto":
        return None
    name = f"cuda:{device.id}" if hasattr(device, "id") else str(device)
    if name not in ("cpu", "cuda"):
        devices.describe(name)
    return "host" if name == "cpu" else name


def read(path: str | os.PathLike[str], kernel_names: Iterable[str] | None = None) -> str:
    """The text of a file, or only that of the named `__global__` functions in it."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read()
    if kernel_names is None:
        return text
    code = _COMMENT_OR_TEXT.sub(lambda match: " " * len(match[0]), text)
    return "\n\n".join(text[_function_in(code, name, path)] for name in kernel_names)


def _function_in(code: str, name: str, path: object) -> slice:
    if start := re.search(rf"__global__\s+void\s+{re.escape(name)}\s*\(", code):
        depth = 0
        for brace in re.compile("[{}]").finditer(code, start.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return slice(start.start(), brace.end())
    raise CallError(f"{path} has no kernel '{name}'")
