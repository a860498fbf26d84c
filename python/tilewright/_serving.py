"""For a server that must not compile while it serves, or on a machine that cannot."""

import os
from collections.abc import Callable

from ._core import serving as _native


def warm_up(work: Callable[..., object], sizes: tuple[int, int] | None = None) -> None:
    """Calls `work`, in which launches compile and load their kernels but do not run them.

    No tensor of the caller's is changed. An operator's new result is zeros, except that `map` does compute its own.

    With `sizes`, the least and the most, it is called with each size of that range that may need another kernel.
    """
    if sizes is None:
        _native.warm_up(work)
    else:
        _native.warm_up_sizes(*sizes, work)


def freeze() -> None:
    """From now on nothing is compiled or tuned: a launch runs a more general variant, or raises a CallError."""
    _native.freeze()


def thaw() -> None:
    """Ends the freeze."""
    _native.thaw()


def compile_count() -> int:
    """The variants that this process has compiled. Those from the disk cache or from a bundle do not count."""
    return _native.compile_count()


def save_bundle(path: str | os.PathLike[str]) -> None:
    """Writes the machine code of every loaded kernel, and the configurations that tuning chose."""
    _native.save_bundle(os.fspath(path))


def load_bundle(path: str | os.PathLike[str]) -> None:
    """Later launches take their code from that file where they can, which needs neither NVRTC nor a C compiler."""
    _native.load_bundle(os.fspath(path))
