"""Operators that only set a tensor."""

from .. import _autograd
from .._core import copy as _native
from .._frameworks import Tensor


def copy(out: Tensor, source: Tensor) -> Tensor:
    """Sets `out` to `source`, which broadcasts, between any two layouts and types. It converts as a cast in Tile-C does."""
    if _autograd.is_recording(source):
        _autograd.refuse_write("out", out)
    return _native.copy(out, source)


def fill(out: Tensor, distribution: str, seed: int = 0) -> Tensor:
    """Sets `out` from a distribution such as "gaussian,mean:0,stddev:1,scale:-1". Every device gives the same data."""
    return _native.fill(out, distribution, seed)
