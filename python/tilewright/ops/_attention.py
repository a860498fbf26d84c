"""Scaled dot-product attention."""

from collections.abc import Collection, Sequence

from .._core import attention as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ._autograd import no_backward
from ._calls import Call
from ._operator import (
    AUTOCAST,
    DISPATCHER,
    GRADIENTS,
    Gradients,
    Operator,
    autocast,
    public,
    refuse_writes,
    torch_dtype,
)


class _Attention(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        settings = call.causal, call.scale, call.lengths, call.page_table
        results: Sequence[Tensor] = _native.forward(call.q, call.k, call.v, *settings, True, None)
        return results

    def results(self, call: Call) -> Sequence[Tensor]:
        rows = call.q.shape[:3]
        return call.q.new_empty((*rows, call.v.shape[3])), call.q.new_empty(rows, dtype=torch_dtype("f32"))

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return Call(o=results[0], lse=results[1], **vars(call))

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        d_o: Tensor = slopes[0]
        if kept.return_lse or kept.page_table is not None:
            raise no_backward("attention with " + ("'return_lse'" if kept.page_table is None else "a 'page_table'"))
        del kept.out
        # The gradient of a sum is a broadcast scalar, whose rows no wide copy can fetch.
        d_o = d_o if d_o.stride(3) == 1 else d_o.contiguous()
        return dict(zip("qkv", _attention_backward(d_o=d_o, **vars(kept))))


class _AttentionBackward(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return _native.backward(
            call.d_o, call.o, call.lse, call.q, call.k, call.v, call.causal, call.scale, call.lengths
        )

    def results(self, call: Call) -> Sequence[Tensor]:
        return [each.new_empty(each.shape) for each in (call.q, call.k, call.v)]


_attention, _attention_backward = _Attention("attention"), _AttentionBackward("attention_backward")


@public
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
    concern = concerns(q, k, v, lengths, page_table, out)
    if concern & AUTOCAST and out is None:
        q, k, v = autocast(q, k, v)
    causal, return_lse = bool(causal), bool(return_lse)
    if not concern & (GRADIENTS | DISPATCHER):
        results = _native.forward(q, k, v, causal, scale, lengths, page_table, return_lse, out)
        return results if return_lse else results[0]
    if concern & GRADIENTS:
        refuse_writes(Call(out=out))
    o, lse = _attention(
        q=q, k=k, v=v, causal=causal, scale=scale, lengths=lengths, page_table=page_table, return_lse=return_lse
    )
    if out is not None:
        o = out.copy_(o)
    return (o, lse) if return_lse else o
