"""Tile kernels, compiled at run time for NVIDIA GPUs and CPUs."""

from . import _core, ops
from .errors import BackendError, CallError, Error, InternalError, KernelError, TilewrightWarning

__version__ = _core.version

__all__ = ["BackendError", "CallError", "Error", "InternalError", "KernelError", "TilewrightWarning", "ops"]
