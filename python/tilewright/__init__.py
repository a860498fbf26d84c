"""Tile kernels, compiled at run time for NVIDIA GPUs and CPUs."""

import importlib
from typing import TYPE_CHECKING

from . import _core, language, ops, tuning
from ._arithmetic import cdiv, next_power_of_2
from ._autotuner import Autotuner, Heuristics, autotune, heuristics
from ._compiled import ASTSource, CompiledKernel, compile
from ._config import Config
from ._cuda_module import CudaKernel, CudaModule
from ._driver import devices, synchronize
from ._jit import JITFunction, KernelInterface, jit
from ._serving import Context, compile_count, freeze, load_bundle, save_bundle, thaw, warm_up
from ._tile_c import config, kernel, read
from ._wrappers import TensorDescriptor, reinterpret
from .errors import BackendError, CallError, Error, InternalError, KernelError, OutOfResources, TilewrightWarning
from .language._decorators import aggregate, constexpr_function

if TYPE_CHECKING:
    from . import testing
else:

    def __getattr__(name: str) -> object:
        if name == "testing":
            return importlib.import_module(".testing", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def install_as_triton() -> None:
    """From now on `import triton` gives this package, here and in the processes that multiprocessing starts."""
    from ._dropin import install

    install()


__version__ = _core.version

__all__ = [
    "ASTSource",
    "Autotuner",
    "BackendError",
    "CallError",
    "CompiledKernel",
    "Config",
    "Context",
    "CudaKernel",
    "CudaModule",
    "Error",
    "Heuristics",
    "InternalError",
    "JITFunction",
    "KernelError",
    "KernelInterface",
    "OutOfResources",
    "TensorDescriptor",
    "TilewrightWarning",
    "aggregate",
    "autotune",
    "cdiv",
    "compile",
    "compile_count",
    "config",
    "constexpr_function",
    "devices",
    "freeze",
    "heuristics",
    "install_as_triton",
    "jit",
    "kernel",
    "language",
    "load_bundle",
    "next_power_of_2",
    "ops",
    "read",
    "reinterpret",
    "save_bundle",
    "synchronize",
    "testing",
    "thaw",
    "tuning",
    "warm_up",
]
