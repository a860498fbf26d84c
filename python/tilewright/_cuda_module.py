"""The user's own CUDA C++."""

import operator
from collections.abc import Sequence

from ._core import cuda_module as _native
from .errors import CallError


class CudaKernel:
    """A `__global__` function of a `CudaModule`."""

    def __init__(self, native: _native.Kernel) -> None:
        self._native = native

    @property
    def parameters(self) -> tuple[str, ...]:
        """Their types, as the compiler saw them."""
        return tuple(self._native.parameter_types())

    def __call__(
        self, *args: object, grid: int | Sequence[int], block: int | Sequence[int], shared_bytes: int = 0
    ) -> None:
        """Checks the arguments, and launches where the tensors live, on their framework's current stream."""
        self._native.launch(_sides(grid, "grid"), _sides(block, "block"), shared_bytes, args)


class CudaModule:
    """CUDA C++, compiled by NVRTC and kept in the disk cache.

    `options` are NVRTC's. `exports` must name each instance of a template that is wanted, such as "axpy<float>".
    `path` appears in messages.
    """

    def __init__(
        self, source: str, options: Sequence[str] = (), exports: Sequence[str] = (), path: str = "kernel.cu"
    ) -> None:
        self._native = _native.compile(source, _words(options), _words(exports), path)

    def kernel(self, name: str) -> CudaKernel:
        return CudaKernel(self._native.kernel(name))


def _words(words: Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _sides(size: int | Sequence[int], name: str) -> list[int]:
    sides = [operator.index(side) for side in (size if isinstance(size, Sequence) else [size])]
    if not 1 <= len(sides) <= 3:
        raise CallError(f"'{name}' has {len(sides)} sides, but must have from 1 to 3")
    return sides + [1] * (3 - len(sides))
