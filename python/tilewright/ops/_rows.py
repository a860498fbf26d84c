"""Operators on each row of a tensor. A row is a line along `axis`. PyTorch's autograd follows them all."""

from collections.abc import Collection, Sequence
from typing import Any

from .._core import rows as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ._calls import Call
from ._operator import Gradients, Operator, autocasts, past_batch, public, torch_dtype


def _widened_on_gpu(x: Tensor, out: Tensor | None) -> Tensor:
    """As autocast does for PyTorch's own softmax and norms."""
    return x.float() if out is None and getattr(x, "is_cuda", False) and autocasts(x) else x


def _rows_over_batch(call: Call, batched: Collection[str], *of_rows: str) -> Call | None:
    """More rows, if all the tensors that have rows are batched, and no other."""
    if set(batched) != set(of_rows):
        return None
    return Call(**vars(call) | {"axis": past_batch(call.axis)})


class _RowOperator(Operator):
    """`function` is the native one of its name."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.function = getattr(_native, name)


class _SoftmaxBackward(_RowOperator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return [self.function(call.dy, call.y, call.axis, call.temperature, call.lengths)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.y.new_empty(call.y.shape)]

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        return _rows_over_batch(call, batched, "dy", "y") if call.lengths is None else None


class _Softmax(_RowOperator):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._backward = _SoftmaxBackward(f"{name}_backward")

    def apply(self, x: Tensor, axis: int, temperature: float, lengths: Tensor | None, out: Tensor | None) -> Tensor:
        if not concerns(x, lengths, out):
            return self.function(x, axis, temperature, lengths, out)
        return self.one(out, x=_widened_on_gpu(x, out), axis=axis, temperature=temperature, lengths=lengths)

    def run(self, call: Call) -> Sequence[Tensor]:
        return [self.function(call.x, call.axis, call.temperature, call.lengths, call.out)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.x.new_empty(call.x.shape)]

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return Call(y=results[0], axis=call.axis, temperature=call.temperature, lengths=call.lengths)

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        return {"x": self._backward(dy=slopes[0], **vars(kept))[0]}

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        return _rows_over_batch(call, batched, "x") if call.lengths is None else None


class _NormBackward(_RowOperator):
    """Gives the gradients that `call.wanted` names, of which the first is that of x."""

    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        flags = ("weight" in call.wanted, "bias" in call.wanted)
        found = self.function(call.dy, call.x, call.weight, call.bias, call.eps, call.axis, *flags)
        return [each for each in found if each is not None]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [like.new_empty(like.shape) for like in (getattr(call, name) for name in call.wanted)]


class _Norm(_RowOperator):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._backward = _NormBackward(f"{name}_backward")

    def apply(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, axis: int, out: Tensor | None
    ) -> Tensor:
        if not concerns(x, weight, bias, out):
            return self.function(x, weight, bias, eps, axis, out)
        return self.one(out, x=_widened_on_gpu(x, out), weight=weight, bias=bias, eps=eps, axis=axis)

    def run(self, call: Call) -> Sequence[Tensor]:
        return [self.function(call.x, call.weight, call.bias, call.eps, call.axis, call.out)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.x.new_empty(call.x.shape)]

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return Call(x=call.x, weight=call.weight, bias=call.bias, eps=call.eps, axis=call.axis)

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        names = ["x", *(name for name in ("weight", "bias") if name in wanted)]
        return dict(zip(names, self._backward(dy=slopes[0], wanted=names, **vars(kept)), strict=True))

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        return _rows_over_batch(call, batched, "x")


class _CrossEntropyBackward(_RowOperator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return [self.function(call.dlosses, call.logits, call.labels, call.axis, call.ignore_index, call.smoothing)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.logits.new_empty(call.logits.shape)]

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        return _rows_over_batch(call, batched, "dlosses", "logits", "labels")


class _CrossEntropy(_RowOperator):
    can_write = False
    _backward = _CrossEntropyBackward("cross_entropy_backward")

    def run(self, call: Call) -> Sequence[Tensor]:
        return [self.function(call.logits, call.labels, call.axis, call.ignore_index, call.smoothing, call.out_dtype)]

    def results(self, call: Call) -> Sequence[Tensor]:
        shape = list(call.logits.shape)
        del shape[call.axis]
        return [call.logits.new_empty(shape, dtype=torch_dtype(call.out_dtype or call.logits.dtype))]

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return Call(**{name: value for name, value in vars(call).items() if not name.startswith("out")})

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        return {"logits": self._backward(dlosses=slopes[0], **vars(kept))[0]}

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        return _rows_over_batch(call, batched, "logits", "labels")


_softmax, _log_softmax, _softmin = map(_Softmax, ("softmax", "log_softmax", "softmin"))
_layer_norm, _rms_norm = map(_Norm, ("layer_norm", "rms_norm"))
_cross_entropy = _CrossEntropy("cross_entropy")


@public
def softmax(
    x: Tensor, axis: int = -1, *, temperature: float = 1.0, lengths: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """`exp(x / temperature)`, scaled so that each row sums to 1.

    `lengths` holds an integer for each row, or broadcasts to that. A row ends there, and the rest of its result is 0.
    `out` may be `x`.
    """
    return _softmax.apply(x, axis, temperature, lengths, out)


@public
def log_softmax(
    x: Tensor, axis: int = -1, *, temperature: float = 1.0, lengths: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """The logarithm of `softmax`, which does not underflow. Past a row's length it is 0 too."""
    return _log_softmax.apply(x, axis, temperature, lengths, out)


@public
def softmin(
    x: Tensor, axis: int = -1, *, temperature: float = 1.0, lengths: Tensor | None = None, out: Tensor | None = None
) -> Tensor:
    """The `softmax` of `-x`."""
    return _softmin.apply(x, axis, temperature, lengths, out)


@public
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
    return _layer_norm.apply(x, weight, bias, eps, axis, out)


@public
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
    return _rms_norm.apply(x, weight, bias, eps, axis, out)


@public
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
    if not concerns(logits, labels):
        return _native.cross_entropy(logits, labels, axis, ignore_index, label_smoothing, out_dtype)
    # The kernel computes in float32, so only its result need be that.
    if out_dtype is None and autocasts(logits):
        out_dtype = "f32"
    settings = {"axis": axis, "ignore_index": ignore_index, "smoothing": label_smoothing, "out_dtype": out_dtype}
    return _cross_entropy(logits=logits, labels=labels, **settings)[0]
