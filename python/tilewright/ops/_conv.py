"""Convolution."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._core import conv as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from . import _inputs
from ._calls import Call
from ._operator import AUTOCAST, DISPATCHER, GRADIENTS, Gradients, Operator, autocast, public, torch_dtype
from ._products import Product


@public
def conv2d(
    x: Tensor,
    w: Tensor,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    epilogue: str | None = None,
    functions: str = "",
    outputs: Sequence[tuple[object, ...]] = (),
    allow_tf32: bool = False,
    out: Tensor | None = None,
    out_dtype: object = None,
    inputs: Mapping[str, Any] | None = None,
    **keywords: object,
) -> Tensor:
    """Slides the filters `w`, [K, C / groups, R, S], over `x`, [N, C, H, W].

    The strides may be any; channels last is fastest. With `groups`, a filter sees only the channels of its own group.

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
    call = Call(out=out, x=x, w=w, steps=steps, groups=groups, allow_tf32=bool(allow_tf32), **ending)
    return (_conv2d.apply(**vars(call)) if concern & (GRADIENTS | DISPATCHER) else _conv2d.run(call))[0]


def _steps_of(call: Call) -> tuple[Any, Any, Any, int]:
    return call.steps["stride"], call.steps["padding"], call.steps["dilation"], call.groups


def _empty_in_order_of(model: Tensor, shape: Sequence[int], dtype: object) -> Tensor:
    torch = sys.modules["torch"]
    order = torch.channels_last if model.stride(1) == 1 and not model.is_contiguous() else torch.contiguous_format
    return torch.empty(shape, dtype=dtype, device=model.device, memory_format=order)


def _gradient_of(name: str, like: Tensor, dy: Tensor, factor: Tensor, kept: Call) -> Tensor:
    operator = _input_gradient if name == "x" else _filter_gradient
    settings = {"steps": kept.steps, "groups": kept.groups, "allow_tf32": kept.allow_tf32}
    return operator(like=like.detach(), dy=dy, factor=factor, **settings)[0]


class _Conv2d(Product):
    def run(self, call: Call) -> Sequence[Tensor]:
        steps = _steps_of(call)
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
        return [_empty_in_order_of(x, (x.shape[0], w.shape[0], *sides), torch_dtype(self.result_type(call)))]

    def run_in_graph(self, call: Call) -> Sequence[Tensor]:
        return self.run(Call(**vars(call) | {"out": self.results(call)[0]}))

    def factors(self, call: Call) -> tuple[Tensor, Tensor]:
        return call.x, call.w

    def product_backward(self, kept: Call, wanted: Collection[str], slope: Tensor) -> Gradients:
        pairs = {"x": (kept.x, kept.w), "w": (kept.w, kept.x)}
        dy = slope.to(kept.x.dtype)
        return {
            name: _gradient_of(name, like, dy, factor, kept) for name, (like, factor) in pairs.items() if name in wanted
        }


class _Gradient(Operator):
    """Of `x` or of `w`, of which `like` gives the form. `factor` is the other of the two."""

    can_write = False
    has_second_derivative = True

    def __init__(self, name: str, is_of_x: bool) -> None:
        super().__init__(name)
        self.is_of_x = is_of_x

    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.gradient(self.is_of_x, call.like, call.dy, call.factor, *_steps_of(call), call.allow_tf32)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [_empty_in_order_of(call.like, call.like.shape, call.like.dtype)]

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return call

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        """The convolution and its two gradients are each linear in two of x, w and dy, and each other's gradients."""
        slope: Tensor = slopes[0]
        found = {}
        if "dy" in wanted:
            x, w = (slope, kept.factor) if self.is_of_x else (kept.factor, slope)
            found["dy"] = conv2d(x, w, **kept.steps, groups=kept.groups, allow_tf32=kept.allow_tf32)
        if "factor" in wanted:
            found["factor"] = _gradient_of("w" if self.is_of_x else "x", kept.factor, kept.dy, slope, kept)
        return found


_conv2d = _Conv2d("conv2d")
_input_gradient, _filter_gradient = _Gradient("conv2d_input_gradient", True), _Gradient("conv2d_filter_gradient", False)
