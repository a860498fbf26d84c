"""Convolution."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _autograd
from .._core import conv as _native
from .._frameworks import Tensor
from . import _gradients, _inputs
from ._gemm import gemm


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
    inputs: Mapping[str, Any] | None = None,
    **keywords: object,
) -> Tensor:
    """Slides the filters `w`, [K, C, R, S], over `x`, [N, C, H, W]. The strides may be any; channels last is fastest.

    The epilogue, its `inputs`, `functions` and `outputs` are those of `gemm`. Tensors broadcast to the result,
    [N, K, P, Q], so a bias has the shape [K, 1, 1]. The result has its channels last if `x` does.
    """
    inputs = _inputs.merged(keywords, inputs)

    def compute() -> Tensor:
        return _native.convolve(
            x, w, stride, padding, dilation, epilogue, functions, outputs, bool(allow_tf32), out, out_dtype, inputs
        )

    tensors = x, w, *inputs.values()
    if not _autograd.is_recording(*tensors):
        return compute()
    _gradients.refuse_writes(out, outputs)
    if out is not None:
        return compute()
    if outputs or not isinstance(x, sys.modules["torch"].Tensor):
        return _autograd.without_backward("conv2d with 'outputs'", compute, *tensors)
    steps: dict[str, Any] = {"stride": stride, "padding": padding, "dilation": dilation}
    if not epilogue:
        return _Conv2d.apply(x, w, steps, allow_tf32, compute)

    def product(dtype: object) -> Tensor:
        return conv2d(x, w, allow_tf32=allow_tf32, out_dtype=dtype, **steps)

    return _gradients.follow_epilogue(compute, product, x, out_dtype, epilogue, functions, inputs)


class _Conv2d(_autograd.Function):
    """Each gradient is a product with the matrix of all windows, which PyTorch unfolds or folds."""

    has_second_derivative = True

    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, steps: Any, allow_tf32: bool, compute: Any) -> Tensor:
        ctx.save_for_backward(x, w)
        ctx.steps, ctx.allow_tf32 = steps, allow_tf32
        return compute()

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        torch, (x, w) = sys.modules["torch"], ctx.saved_tensors
        if x.numel() == 0 or w.numel() == 0:
            return torch.zeros_like(x), torch.zeros_like(w), None, None, None
        dy, for_x, for_w = dy.to(x.dtype).flatten(2), None, None
        if ctx.needs_input_grad[0]:
            wide = torch.promote_types(x.dtype, torch.float32)
            windows = gemm(w.flatten(1).T, dy, allow_tf32=ctx.allow_tf32, out_dtype=wide)
            for_x = torch.nn.functional.fold(windows, x.shape[2:], w.shape[2:], **ctx.steps)
        if ctx.needs_input_grad[1]:
            windows = torch.nn.functional.unfold(x, w.shape[2:], **ctx.steps).mT.flatten(0, 1)
            for_w = gemm(dy.transpose(0, 1).flatten(1), windows, allow_tf32=ctx.allow_tf32).view(w.shape)
        return for_x, for_w, None, None, None
