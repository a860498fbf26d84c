"""Matrix products."""

import re
from typing import Any

from .. import _autograd
from .._core import gemm as _native
from .._frameworks import Tensor

_SETTINGS = frozenset(
    [
        "functions",
        "outputs",
        "a_scale",
        "b_scale",
        "b_zero",
        "b_group",
        "a_packing",
        "b_packing",
        "bit_product",
        "conjugate_a",
        "conjugate_b",
        "allow_tf32",
        "group_sizes",
        "split_k_mode",
        "row_invariant",
        "tune",
    ]
)
_SETTINGS_WITH_BACKWARD = frozenset({"allow_tf32", "split_k_mode", "row_invariant", "tune"})


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    epilogue: str | None = None,
    out: Tensor | None = None,
    out_dtype: object = None,
    split_k: int | None = None,
    **inputs: Any,
) -> Tensor:
    """`epilogue(alpha * a @ b + beta * c)`, with any strides. Batch axes broadcast.

    In the epilogue that sum is called `acc`, and the other names are `inputs`: numbers, or tensors that broadcast to
    the result. The result has the type of `a`, or is int32 for narrow integers. `out` may be `c`.

    These keywords are settings, unless the epilogue uses the name; docs/gemm.md describes them.

    - `functions`: Tile-C that the expressions may call
    - `outputs`: tuples `(expression, tensor)` or `(expression, tensor, reduction)`
    - `a_scale`, `b_scale`, `b_zero`, `b_group`: scales for rows, columns or groups of weights
    - `a_packing`, `b_packing`: "nibbles" or "bits"; `bit_product`: "and" or "xor"
    - `group_sizes`: the rows of `a` that each matrix of `b` multiplies
    - `split_k_mode`: "parallel" or "serial"
    - `conjugate_a`, `conjugate_b`, `allow_tf32`, `row_invariant`, `tune`
    """
    settings = _take_settings(inputs, epilogue) if inputs else {}
    if not _autograd.is_recording(a, b, c, *inputs.values(), *settings.values()):
        return _native.multiply(a, b, c, alpha, beta, epilogue, out, out_dtype, split_k, settings, inputs)

    def compute() -> Tensor:
        return _native.multiply(a, b, c, alpha, beta, epilogue, out, out_dtype, split_k, settings, inputs)

    if epilogue is None and out is None and a.dtype == b.dtype and _SETTINGS_WITH_BACKWARD.issuperset(settings):
        return _Gemm.apply(a, b, c, alpha, beta, settings, compute)
    return _autograd.without_backward("gemm", compute, a, b, c, *inputs.values(), *settings.values())


def _take_settings(keywords: dict[str, Any], epilogue: object) -> dict[str, object]:
    names = _SETTINGS.intersection(keywords)
    if names and isinstance(epilogue, str):
        names = names.difference(re.findall(r"\w+", epilogue))
    return {name: keywords.pop(name) for name in names}


class _Gemm(_autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, c: Tensor | None, alpha: complex, beta: complex, settings: Any, compute: Any
    ) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.c_shape = None if c is None else c.shape
        ctx.alpha, ctx.beta, ctx.settings = alpha, beta, settings
        return compute()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        wants_a, wants_b, wants_c = ctx.needs_input_grad[:3]
        d, settings = gradient.to(a.dtype), {"alpha": ctx.alpha.conjugate(), **ctx.settings}
        for_a = gemm(d, b.mT, conjugate_b=True, **settings).sum_to_size(a.shape) if wants_a else None
        if wants_b and b.ndim == 2:  # One product over all the rows, and no sum of a batch of them.
            a, d = a.flatten(end_dim=-2), d.flatten(end_dim=-2)
        for_b = gemm(a.mT, d, conjugate_a=True, **settings).sum_to_size(b.shape) if wants_b else None
        for_c = (ctx.beta.conjugate() * gradient).sum_to_size(ctx.c_shape) if wants_c else None
        return for_a, for_b, for_c, None, None, None, None
