"""For a server that must not compile while it serves, or on a machine that cannot."""

import os
from collections.abc import Callable, Sequence
from typing import cast

from ._background import wait_for_all
from ._core import serving as _native
from .errors import CallError

Range = tuple[int, int]


class Context:
    """Owns compiled programs, plans, tuning settings and results, bundles, and the freeze.

    Within `with context:` this thread's launches, operators, and the functions of this module and of `tuning` use it in
    place of the default one. Past either bound, what was used longest ago is dropped.
    """

    def __init__(self, *, max_plans: int = _native.MAX_PLANS, max_kernels: int = _native.MAX_KERNELS) -> None:
        self._native = _native.make_context(max(max_plans, 0), max(max_kernels, 0))

    def __enter__(self) -> "Context":  # noqa: PYI034
        self._native.enter()
        return self

    def __exit__(self, *exception: object) -> None:
        _native.leave_context()


def warm_up(work: Callable[..., object], sizes: Range | Sequence[Range] | None = None) -> None:
    """Calls `work`, in which launches compile and load their kernels, on all cores, but do not run them.

    No tensor of the caller's is changed. An operator's new result is zeros, except that `map` does compute its own.

    With `sizes`, the least and the most, it is called with each size of that range that may need another kernel. With a
    list of such ranges it gets a size of each.
    """
    given = () if sizes is None else sizes
    ranges = cast(Sequence[Range], [given] if given and not isinstance(given[0], Sequence) else given)
    if not all(isinstance(each, Sequence) and len(each) == 2 for each in ranges):
        raise CallError(f"'sizes' is {sizes!r}, but must be (least, most) or a list of those")
    _native.warm_up([(least, most) for least, most in ranges], work)


def freeze() -> None:
    """From now on nothing is compiled or tuned: a launch runs a more general variant, or raises a CallError."""
    wait_for_all()
    _native.freeze()


def thaw() -> None:
    """Ends the freeze."""
    _native.thaw()


def compile_count() -> int:
    """The variants that this context has compiled. Those from the disk cache or from a bundle do not count."""
    wait_for_all()
    return _native.compile_count()


def save_bundle(path: str | os.PathLike[str]) -> None:
    """Writes the machine code of every loaded kernel, and the configurations that tuning chose."""
    wait_for_all()
    _native.save_bundle(os.fspath(path))


def load_bundle(path: str | os.PathLike[str]) -> None:
    """Later launches take their code from that file where they can, which needs neither NVRTC nor a C compiler."""
    _native.load_bundle(os.fspath(path))
