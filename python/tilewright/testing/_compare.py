from typing import Any

from .._frameworks import Tensor
from ..ops.blocksparse import _blocks_of


def _on_host(tensor: Tensor) -> Any:
    import numpy

    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        tensor = tensor.double() if tensor.is_floating_point() else tensor
    elif hasattr(tensor, "get"):
        tensor = tensor.get()
    array = numpy.asarray(tensor)
    return array if array.dtype.kind in "iuc" else array.astype("float64")


def assert_close(x: Tensor, y: Tensor, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """A tolerance may be a function of the type of `x`. By default `atol` is 0.01 and `rtol` is 0. NaN equals NaN."""
    import numpy

    atol, rtol = (given(x.dtype) if callable(given) else given for given in (atol, rtol))
    numpy.testing.assert_allclose(_on_host(x), _on_host(y), rtol or 0, 1e-2 if atol is None else atol, err_msg=err_msg)


def allclose(x: Tensor, y: Tensor, tol: float = 1e-2) -> bool:
    """Whether the largest difference is below `tol` times the largest element. Never with a NaN."""
    x, y = _on_host(x) * 1.0, _on_host(y) * 1.0
    if x.shape != y.shape or x.size == 0:
        return bool(x.shape == y.shape)
    difference = abs(x - y).max()
    return bool(difference == 0 or difference < tol * max(abs(x).max(), abs(y).max()))


def sparsify_tensor(x: Tensor, mask: Tensor, block: int) -> Tensor:
    """The blocks of a PyTorch tensor that a layout of `ops.blocksparse` keeps."""
    head, row, column = mask.nonzero().to(x.device).T
    return _blocks_of(x, block)[:, head, row, column]


def mask_tensor(x: Tensor, mask: Tensor, block: int, value: float = 0) -> Tensor:
    """A copy with `value` in the other blocks."""
    return x.masked_fill(mask.to(x.device).repeat_interleave(block, 1).repeat_interleave(block, 2) == 0, value)
