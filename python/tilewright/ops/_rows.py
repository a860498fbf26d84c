"""Operators on each row of a tensor. A row is a line along `axis`. PyTorch's autograd follows them all."""

from collections.abc import Callable
from typing import Any

from .. import _autograd
from .._core import rows as _native
from .._frameworks import Tensor

_Pass = Callable[..., Any]


class _Softmax(_autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, axis: int, temperature: float, lengths: Tensor | None, passes: tuple[_Pass, _Pass]
    ) -> Tensor:
        y = passes[0](x, axis, temperature, lengths, None)
        ctx.save_for_backward(y, lengths)
        ctx.settings = passes[1], axis, temperature
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        y, lengths = ctx.saved_tensors
        gradient, axis, temperature = ctx.settings
        return gradient(dy, y, axis, temperature, lengths), None, None, None, None


class _Norm(_autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        eps: float,
        axis: int,
        passes: tuple[_Pass, _Pass],
    ) -> Tensor:
        y = passes[0](x, weight, bias, eps, axis, None)
        ctx.save_for_backward(x, weight, bias)
        ctx.settings = passes[1], eps, axis
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        gradients, eps, axis = ctx.settings
        return *gradients(dy, *ctx.saved_tensors, eps, axis, *ctx.needs_input_grad[1:3]), None, None, None


class _CrossEntropy(_autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, settings: tuple[int, int, float], out_dtype: Any) -> Tensor:
        losses = _native.cross_entropy(logits, labels, *settings, out_dtype)
        ctx.save_for_backward(logits, labels)
        ctx.settings = settings
        return losses

    @staticmethod
    def backward(ctx: Any, dlosses: Tensor) -> tuple[Tensor | None, ...]:
        logits, labels = ctx.saved_tensors
        return _native.cross_entropy_backward(dlosses, logits, labels, *ctx.settings), None, None, None


def _run(
    recorded: type[_autograd.Function], passes: tuple[_Pass, _Pass], out: Tensor | None, *arguments: object
) -> Tensor:
    if not _autograd.is_recording(*arguments):
        return passes[0](*arguments, out)
    _autograd.refuse_write("out", out)
    return recorded.apply(*arguments, passes) if out is None else passes[0](*arguments, out)


def softmax(
    x: Tensor, axis: int = -1, *, temperature: float = 1.0, lengths: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """`exp(x / temperature)`, scaled so that each row sums to 1.

    `lengths` holds an integer for each row, or broadcasts to that. A row ends there, and the rest of its result is 0.
    `out` may be `x`.
    """
    return _run(_Softmax, (_native.softmax, _native.softmax_backward), out, x, axis, temperature, lengths)


def log_softmax(
    x: Tensor, axis: int = -1, *, temperature: float = 1.0, lengths: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """The logarithm of `softmax`, which does not underflow. Past a row's length it is 0 too."""
    return _run(_Softmax, (_native.log_softmax, _native.log_softmax_backward), out, x, axis, temperature, lengths)


def softmin(
    x: Tensor, axis: int = -1, *, temperature: float = 1.0, lengths: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """The `softmax` of `-x`."""
    return _run(_Softmax, (_native.softmin, _native.softmin_backward), out, x, axis, temperature, lengths)


def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    axis: int = -1,
    out: Tensor | None = None,
) -> Tensor:
    """`(x - mean(x)) / sqrt(variance(x) + eps) * weight + bias`. The last two are vectors as long as a row."""
    return _run(_Norm, (_native.layer_norm, _native.layer_norm_backward), out, x, weight, bias, eps, axis)


def rms_norm(
    x: Tensor,
    weight: Tensor | None = None,
    eps: float = 1e-5,
    *,
    bias: Tensor | None = None,
    axis: int = -1,
    out: Tensor | None = None,
) -> Tensor:
    """`x / sqrt(mean(x * x) + eps) * weight + bias`. The last two are vectors as long as a row."""
    return _run(_Norm, (_native.rms_norm, _native.rms_norm_backward), out, x, weight, bias, eps, axis)


def cross_entropy(
    logits: Tensor,
    labels: Tensor,
    *,
    axis: int = -1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    out_dtype: Any = None,
) -> Tensor:
    """One loss for each row of `logits`, whose class is the integer in `labels`.

    A row whose label is `ignore_index` has the loss 0, and one whose label is no class has NaN.
    """
    settings = axis, ignore_index, label_smoothing
    if _autograd.is_recording(logits):
        return _CrossEntropy.apply(logits, labels, settings, out_dtype)
    return _native.cross_entropy(logits, labels, *settings, out_dtype)
