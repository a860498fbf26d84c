"""Scaled dot-product attention."""

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

from .._core import attention as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ..errors import CallError
from . import _inputs
from ._autograd import no_backward
from ._calls import Call
from ._expressions import derivative, gradients_of
from ._gemm import gemm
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

_SETTINGS = (
    *("causal", "scale", "lengths", "page_table", "window", "softcap", "sinks", "score", "mask", "inputs"),
    *("query_starts", "key_starts", "k_scale", "v_scale", "dropout", "seed", "score_buffer_bytes"),
)
"""In the order in which the native functions take them."""
_settings_of = attrgetter(*_SETTINGS)


def _require_backward(call: Call) -> None:
    for name in ("page_table", "k_scale", "v_scale"):
        if getattr(call, name) is not None:
            raise no_backward(f"attention with a '{name}'")
    if call.k.element_size() == 1:
        raise no_backward("attention with fp8 keys")
    if call.score:
        _slope_by(call, "score")


def _slope_by(call: Call, name: str) -> str:
    return derivative(call.score, ["score", "batch", "head", "query", "key", *call.inputs], "", name, "1")


def _known_to_score(call: Call, needs_scores: bool) -> dict[str, Any]:
    """The expression's own names, as tensors that broadcast to [batch, head, query, key]."""
    torch, q, keys = sys.modules["torch"], call.q, call.k.shape[2]
    batch, head, query, key = (torch.arange(size, dtype=torch.int32, device=q.device) for size in (*q.shape[:3], keys))
    lengths = keys if call.lengths is None else call.lengths.clamp(0, keys)[:, None, None, None]
    places = {"batch": batch[:, None, None, None], "head": head[:, None, None], "key": key}
    places["query"] = query[:, None] + lengths - q.shape[2]
    if not needs_scores:
        return {"score": 0.0, **places}
    scale = q.shape[3] ** -0.5 if call.scale is None else call.scale
    by_groups, k = q.unflatten(1, (call.k.shape[1], -1)), call.k.to(q.dtype)[:, :, None]
    score = gemm(by_groups, k.mT, alpha=scale, out_dtype=torch.float32).flatten(1, 2)
    return {"score": score if call.softcap is None else call.softcap * (score / call.softcap).tanh(), **places}


class _Attention(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        results: Sequence[Tensor] = _native.forward(call.q, call.k, call.v, _settings_of(call), True, None)
        return results

    def results(self, call: Call) -> Sequence[Tensor]:
        rows = call.q.shape[:-1]
        return call.q.new_empty((*rows, call.v.shape[-1])), call.q.new_empty(rows, dtype=torch_dtype("f32"))

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return Call(o=results[0], lse=results[1], **vars(call))

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        _require_backward(kept)
        learned = [name for name in kept.inputs if f"inputs.{name}" in wanted and kept.score and _slope_by(kept, name)]
        if learned and (kept.query_starts is not None or kept.key_starts is not None):
            raise no_backward(f"the input '{learned[0]}' of attention over packed sequences: detach it")
        del kept.out
        d_o = kept.o.new_zeros(kept.o.shape) if slopes[0] is None else slopes[0]
        # The gradient of a sum is a broadcast scalar, whose rows no wide copy can fetch.
        d_o = d_o if d_o.stride(-1) == 1 else d_o.contiguous()
        results = _attention_backward(d_o=d_o, d_lse=slopes[1], gives_d_scores=bool(learned), **vars(kept))
        found = dict(zip(("q", "k", "v", *(() if kept.sinks is None else ("sinks",))), results, strict=False))
        if learned:
            needs_scores = any(re.search(r"\bscore\b", _slope_by(kept, name)) for name in learned)
            inputs = _known_to_score(kept, needs_scores) | kept.inputs
            found |= gradients_of([kept.score], results[-1:], "", inputs, [f"inputs.{name}" for name in learned])
        return found


class _AttentionBackward(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        tensors = call.d_o, call.d_lse, call.o, call.lse, call.q, call.k, call.v
        return _native.backward(*tensors, _settings_of(call), call.gives_d_scores)

    def results(self, call: Call) -> Sequence[Tensor]:
        results = [each.new_empty(each.shape) for each in (call.q, call.k, call.v, call.sinks) if each is not None]
        return [*results, call.lse.new_empty((*call.lse.shape, call.k.shape[2]))] if call.gives_d_scores else results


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
    window: tuple[int | None, int | None] | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    score: str | None = None,
    mask: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    query_starts: Tensor | None = None,
    key_starts: Tensor | None = None,
    k_scale: Tensor | float | None = None,
    v_scale: Tensor | float | None = None,
    dropout: float = 0.0,
    seed: Tensor | int | None = None,
    score_buffer_bytes: int = 0,
    out: Tensor | None = None,
    return_lse: bool = False,
) -> Tensor:
    """softmax(scale * q k^T) v, over tensors of [batch, head, token, feature].

    `scale` is 1 / sqrt(features) by default. Consecutive query heads share a key head, and `causal` lines up the last
    query with the last key. `lengths`, int32 [batch], counts each sequence's keys. With a `page_table`, int32
    [batch, pages], `k` and `v` are [page, head, token of the page, feature].

    With `window=(left, right)` a query sees so many keys before and after its own; None is no bound. `softcap` turns a
    scaled score s into softcap * tanh(s / softcap). `sinks`, [head], are logits that join only the denominator.
    `score` is an expression for the new score, and `mask` one that is true where a query sees a key. They know `score`
    (but not in `mask`), `batch`, `head`, `query`, `key` and the `inputs`, which broadcast to [batch, head, query, key].

    With `query_starts`, int32 [sequences + 1], `q` and the result are [token, head, feature]. `key_starts` does the same
    for `k` and `v`. Those may be fp8, and are multiplied by `k_scale` and `v_scale`: numbers, or float32 [key head].
    `dropout` needs a `seed`, which is an integer or an int64 tensor of one element.

    With `return_lse` it also gives the natural log of each query's denominator, in float32. There are no gradients with
    pages, fp8, `k_scale` or `v_scale`. The backward pass may keep the scores' gradients in `score_buffer_bytes` of
    memory, which spares two of its seven products.
    """
    if inputs is not None and not isinstance(inputs, Mapping):
        raise CallError(f"'inputs' must be a dict by name, not {type(inputs).__name__}")
    settings = (
        *(bool(causal), scale, lengths, page_table, window, softcap, sinks, score, mask, _inputs.merged({}, inputs)),
        *(query_starts, key_starts, k_scale, v_scale, dropout, seed, score_buffer_bytes),
    )
    concern = concerns(q, k, v, out, settings)
    if concern & AUTOCAST and out is None:
        # A cache of fp8 keeps its type.
        q, k, v = (*autocast(q), k, v) if getattr(k, "itemsize", 0) == 1 else autocast(q, k, v)
    if not concern & (GRADIENTS | DISPATCHER):
        results = _native.forward(q, k, v, settings, bool(return_lse), out)
        return results if return_lse else results[0]
    if concern & GRADIENTS:
        refuse_writes(Call(out=out))
    o, lse = _attention(q=q, k=k, v=v, **dict(zip(_SETTINGS, settings, strict=True)))
    if out is not None:
        o = out.copy_(o)
    return (o, lse) if return_lse else o
