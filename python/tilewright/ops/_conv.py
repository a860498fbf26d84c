"""Convolution."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._core import conv as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from . import _inputs
from ._calls import Call
from ._gemm import gemm
from ._operator import AUTOCAST, DISPATCHER, GRADIENTS, Gradients, autocast, public, torch_dtype
from ._products import Product


@public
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
    concern = concerns(x, w, inputs, outputs, out)
    if concern & AUTOCAST and out is None:
        x, w = autocast(x, w)
    steps = {"stride": stride, "padding": padding, "dilation": dilation}
    ending = {
        "epilogue": epilogue,
        "functions": functions,
        "outputs": outputs,
        "out_dtype": out_dtype,
        "inputs": inputs,
    }
    call = Call(out=out, x=x, w=w, steps=steps, allow_tf32=bool(allow_tf32), **ending)
    return (_conv2d.apply(**vars(call)) if concern & (GRADIENTS | DISPATCHER) else _conv2d.run(call))[0]


class _Conv2d(Product):
    def run(self, call: Call) -> Sequence[Tensor]:
        steps = call.steps["stride"], call.steps["padding"], call.steps["dilation"]
        ending = call.epilogue, call.functions, call.outputs
        return [
            _native.convolve(call.x, call.w, *steps, *ending, call.allow_tf32, call.out, call.out_dtype, call.inputs)
        ]

    def results(self, call: Call) -> Sequence[Tensor]:
        x, w = call.x, call.w
        pairs = (each if isinstance(each, Sequence) else (each, each) for each in call.steps.values())
        sides = [
            (size + 2 * padding - dilation * (window - 1) - 1) // stride + 1
            for size, window, stride, padding, dilation in zip(x.shape[2:], w.shape[2:], *pairs, strict=True)
        ]
        dtype = torch_dtype(self.result_type(call))
        torch = sys.modules["torch"]
        order = torch.channels_last if x.stride(1) == 1 and not x.is_contiguous() else torch.contiguous_format
        return [torch.empty((x.shape[0], w.shape[0], *sides), dtype=dtype, device=x.device, memory_format=order)]

    def run_in_graph(self, call: Call) -> Sequence[Tensor]:
        return self.run(Call(**vars(call) | {"out": self.results(call)[0]}))

    def factors(self, call: Call) -> tuple[Tensor, Tensor]:
        return call.x, call.w

    def product_backward(self, kept: Call, wanted: Collection[str], slope: Tensor) -> Gradients:
        """Each gradient is a product with the matrix of all windows, which PyTorch unfolds or folds."""
        torch, x, w = sys.modules["torch"], kept.x, kept.w
        if x.numel() == 0 or w.numel() == 0:
            return {"x": torch.zeros_like(x), "w": torch.zeros_like(w)}
        dy, found = slope.to(x.dtype).flatten(2), {}
        if "x" in wanted:
            wide = torch.promote_types(x.dtype, torch.float32)
            windows = gemm(w.flatten(1).T, dy, allow_tf32=kept.allow_tf32, out_dtype=wide)
            found["x"] = torch.nn.functional.fold(windows, x.shape[2:], w.shape[2:], **kept.steps)
        if "w" in wanted:
            windows = torch.nn.functional.unfold(x, w.shape[2:], **kept.steps).mT.flatten(0, 1)
            found["w"] = gemm(dy.transpose(0, 1).flatten(1), windows, allow_tf32=kept.allow_tf32).view(w.shape)
        return found


_conv2d = _Conv2d("conv2d")
