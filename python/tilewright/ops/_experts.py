"""A layer of experts."""

from collections.abc import Sequence

from .._core import weights as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ._calls import Call
from ._operator import AUTOCAST, DISPATCHER, GRADIENTS, Operator, autocast, public
from ._weights import PackedWeights


class _Experts(Operator):
    def run(self, call: Call) -> Sequence[Tensor]:
        settings = call.activation, call.w_in_scale, call.w_out_scale, call.scale_block
        return [_native.experts(call.x, call.w_in, call.w_out, call.chosen, call.shares, *settings, call.out)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.x.new_empty(call.x.shape)]


_experts = _Experts("experts")


@public
def experts(
    x: Tensor,
    w_in: Tensor | PackedWeights,
    w_out: Tensor | PackedWeights,
    chosen: Tensor,
    shares: Tensor,
    *,
    activation: str = "silu",
    w_in_scale: Tensor | None = None,
    w_out_scale: Tensor | None = None,
    scale_block: int = 0,
    out: Tensor | None = None,
) -> Tensor:
    """For each token of `x`, the sum over its slots of `share * w_out[e] @ (activation(gate) * up)`.

    `w_in` is [expert, 2 * hidden, feature]: the rows that give `gate`, and then those for `up`. `w_out` is
    [expert, feature, hidden]. `chosen` and `shares` are [token, slot], and a slot that names no expert is skipped.
    `activation` is a function's name, or an expression over `gate` and `up`.

    Weights of fp8 take scales: one for each row, or with `scale_block` one for each square block. There is no gradient.
    """
    concern = concerns(x, w_in, w_out, chosen, shares, w_in_scale, w_out_scale, out)
    if concern & AUTOCAST and out is None:
        x, w_in, w_out = autocast(x, w_in, w_out)
    if not concern & (GRADIENTS | DISPATCHER):
        return _native.experts(x, w_in, w_out, chosen, shares, activation, w_in_scale, w_out_scale, scale_block, out)
    scales = {"w_in_scale": w_in_scale, "w_out_scale": w_out_scale, "scale_block": scale_block}
    return _experts.one(out, x=x, w_in=w_in, w_out=w_out, chosen=chosen, shares=shares, activation=activation, **scales)
