from typing import Any

from .._frameworks import Tensor

def softmax(x: Tensor, axis: int, temperature: float, lengths: Tensor | None, out: Tensor | None, /) -> Tensor: ...
def softmax_backward(dy: Tensor, y: Tensor, axis: int, temperature: float, lengths: Tensor | None, /) -> Tensor: ...
def log_softmax(x: Tensor, axis: int, temperature: float, lengths: Tensor | None, out: Tensor | None, /) -> Tensor: ...
def log_softmax_backward(dy: Tensor, y: Tensor, axis: int, temperature: float, lengths: Tensor | None, /) -> Tensor: ...
def softmin(x: Tensor, axis: int, temperature: float, lengths: Tensor | None, out: Tensor | None, /) -> Tensor: ...
def softmin_backward(dy: Tensor, y: Tensor, axis: int, temperature: float, lengths: Tensor | None, /) -> Tensor: ...
def layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, axis: int, out: Tensor | None, /
) -> Tensor: ...
def layer_norm_backward(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    axis: int,
    wants_weight: bool,
    wants_bias: bool,
    /,
) -> tuple[Tensor, Tensor | None, Tensor | None]: ...
def rms_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, axis: int, out: Tensor | None, /
) -> Tensor: ...
def rms_norm_backward(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    axis: int,
    wants_weight: bool,
    wants_bias: bool,
    /,
) -> tuple[Tensor, Tensor | None, Tensor | None]: ...
def cross_entropy(
    logits: Tensor, labels: Tensor, axis: int, ignore_index: int, smoothing: float, out_dtype: Any, /
) -> Tensor: ...
def cross_entropy_backward(
    dlosses: Tensor, logits: Tensor, labels: Tensor, axis: int, ignore_index: int, smoothing: float, /
) -> Tensor: ...
