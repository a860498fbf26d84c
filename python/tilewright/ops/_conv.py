"""Convolution."""

from collections.abc import Sequence

from .. import _autograd
from .._core import conv as _native
from .._frameworks import Tensor


def conv2d(
    x: Tensor,
    w: Tensor,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    epilogue: str | None = None,
    functions: str = "",
    outputs: Sequence[tuple[object, ...]] = (),
    allow_tf32: bool = False,
    out: Tensor | None = None,
    out_dtype: object = None,
    **inputs: object,
) -> Tensor:
    """Slides the filters `w`, [K, C, R, S], over `x`, [N, C, H, W]. The strides may be any; channels last is fastest.

    The epilogue, its `inputs`, `functions` and `outputs` are those of `gemm`. Tensors broadcast to the result,
    [N, K, P, Q], so a bias has the shape [K, 1, 1]. The result has its channels last if `x` does. There is no gradient.
    """

    def compute() -> Tensor:
        return _native.convolve(
            x, w, stride, padding, dilation, epilogue, functions, outputs, bool(allow_tf32), out, out_dtype, inputs
        )

    return _autograd.without_backward("conv2d", compute, x, w, *inputs.values())
