"""What PyTorch asks of Triton's back end, on the way to compiling a kernel or to reading its effects."""

import functools
import types
from collections.abc import Callable, Mapping
from typing import Any

from .._config import OPTIONS
from .._core import version
from .._core.jit import reported_version
from .._signatures import Path, mangle_type


@functools.cache
def triton_key() -> str:
    """PyTorch's caches hold kernels as text, which any build of this release reads alike."""
    return f"tilewright-{version}-{reported_version()}"


class Backend:
    def __init__(self, target: object) -> None:
        self.target = target

    def hash(self) -> str:
        return str(self.target)

    def parse_options(self, given: Mapping[str, object]) -> types.SimpleNamespace:
        usual = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "enable_fp_fusion": True, "debug": False}
        return types.SimpleNamespace(**{name: given.get(name, usual.get(name)) for name in OPTIONS})

    @staticmethod
    def parse_attr(letters: str) -> list[list[object]]:
        return [["tt.divisibility", 16]] if "D" in letters else []

    def get_codegen_implementation(self, options: object) -> dict[str, object]:
        return {}

    def get_module_map(self) -> dict[str, object]:
        return {}

    def load_dialects(self, context: object) -> None:
        """There is no MLIR."""


def native_specialize_impl(
    backend: object, value: Any, is_const: bool, specializes: bool, aligns: bool
) -> tuple[Any, str | None]:
    """The type of an argument, and "D" if it is divisible by 16."""
    number = value.data_ptr() if hasattr(value, "data_ptr") else value
    is_told = specializes and aligns and isinstance(number, int) and not isinstance(number, bool)
    return mangle_type(value), ("" if number % 16 else "D") if is_told else None


def get_iterable_path(nested: Any, path: Path) -> Any:
    for index in path:
        nested = nested[index]
    return nested


def find_paths_if(nested: Any, holds: Callable[[Path, Any], bool], path: Path = ()) -> list[Path]:
    if not isinstance(nested, (list, tuple)):
        return [path] if holds(path, nested) else []
    return [found for index, item in enumerate(nested) for found in find_paths_if(item, holds, (*path, index))]
