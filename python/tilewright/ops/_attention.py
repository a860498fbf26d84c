"""Scaled dot-product attention."""

from typing import Any

from .. import _autograd
from .._core import attention as _native
from .._frameworks import Tensor


class _Attention(_autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, lengths: Tensor | None
    ) -> Tensor:
        o, log_sum_exp = _native.forward(q, k, v, causal, scale, lengths, None, True, None)
        ctx.save_for_backward(o, log_sum_exp, q, k, v, lengths)
        ctx.causal, ctx.scale = causal, scale
        return o

    @staticmethod
    def backward(ctx: Any, d_o: Tensor) -> tuple[Tensor | None, ...]:
        o, log_sum_exp, q, k, v, lengths = ctx.saved_tensors
        # The gradient of a sum is a broadcast scalar, whose rows no wide copy can fetch.
        d_o = d_o if d_o.stride(3) == 1 else d_o.contiguous()
        return *_native.backward(d_o, o, log_sum_exp, q, k, v, ctx.causal, ctx.scale, lengths), None, None, None


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    lengths: Tensor | None = None,
    page_table: Tensor | None = None,
    out: Tensor | None = None,
    return_lse: bool = False,
) -> Tensor:
    """softmax(scale * q k^T) v, over tensors of [batch, head, token, feature].

    `scale` is 1 / sqrt(features) by default. Consecutive query heads share a key head, and `causal` lines up the last
    query with the last key. `lengths`, int32 [batch], counts each sequence's keys. With a `page_table`, int32
    [batch, pages], `k` and `v` are [page, head, token of the page, feature]. There is no gradient with pages.

    With `return_lse` it also gives the natural log of each query's denominator, in float32, and has no gradient.
    """

    def compute() -> Tensor:
        results = _native.forward(q, k, v, bool(causal), scale, lengths, page_table, bool(return_lse), out)
        return results if return_lse else results[0]

    if not _autograd.is_recording(q, k, v):
        return compute()
    _autograd.refuse_write("out", out)
    if page_table is None and out is None and not return_lse:
        return _Attention.apply(q, k, v, bool(causal), scale, lengths)
    hindrance = "'return_lse'" if return_lse else "a 'page_table'"
    return _autograd.without_backward(f"attention with {hindrance}", compute, q, k, v)
