"""Operators that only set a tensor."""

from collections.abc import Sequence

from .._core import copy as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ._calls import Call
from ._operator import Operator, public


class _Copy(Operator):
    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.copy(call.out, call.source)]


class _Fill(Operator):
    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.fill(call.out, call.distribution, call.seed)]


_copy, _fill = _Copy("copy"), _Fill("fill")


@public
def copy(out: Tensor, source: Tensor) -> Tensor:
    """Sets `out` to `source`, which broadcasts, between any two layouts and types. It converts as a cast in Tile-C does."""
    if not concerns(out, source):
        return _native.copy(out, source)
    _copy.write(out=out, source=source)
    return out


@public
def fill(out: Tensor, distribution: str, seed: int = 0) -> Tensor:
    """Sets `out` from a distribution such as "gaussian,mean:0,stddev:1,scale:-1". Every device gives the same data."""
    _fill.write(out=out, distribution=distribution, seed=seed)
    return out
