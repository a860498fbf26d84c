"""Matrix products."""

import functools
import re
import sys
from collections.abc import Mapping
from typing import Any

from .. import _autograd
from .._config import Unstated
from .._core import gemm as _native
from .._frameworks import Tensor
from . import _gradients, _inputs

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
_SETTINGS_WITH_BACKWARD = frozenset(
    {"conjugate_a", "conjugate_b", "allow_tf32", "split_k_mode", "row_invariant", "tune"}
)
# With these the epilogue can follow the product as a map.
_SETTINGS_OF_PRODUCT = _SETTINGS - {"outputs", "group_sizes"}
_ONE, _ZERO = Unstated(1), Unstated(0)
# Comments are matched so that their words are not, and a name before a parenthesis is a function's.
_VARIABLE = re.compile(r"/\*.*?\*/|//[^\n]*|\b([A-Za-z_]\w*)\b(?!\s*\()", re.DOTALL)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: complex = _ONE,
    beta: complex = _ZERO,
    epilogue: str | None = None,
    out: Tensor | None = None,
    out_dtype: object = None,
    split_k: int | None = None,
    inputs: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Tensor:
    """`epilogue(alpha * a @ b + beta * c)`, with any strides. Batch axes broadcast.

    In the epilogue that sum is called `acc`, and the other names are inputs: numbers, or tensors that broadcast to
    the result. An input is an item of `inputs`, or else a keyword, even `alpha`, `beta` or `c`. The result has the type
    of `a`, or is int32 for narrow integers. `c` needs a `beta`, and `out` may be `c`.

    `a` and `b` may be lists of matrices, each product with its own sizes. So are `c`, `out` and the result then.

    These keywords are settings, unless the epilogue uses the name; docs/gemm.md describes them.

    - `functions`: Tile-C that the expressions may call
    - `outputs`: tuples `(expression, tensor)` or `(expression, tensor, reduction)`
    - `a_scale`, `b_scale`, `b_zero`, `b_group`: scales for rows, columns or groups of weights
    - `a_packing`, `b_packing`: "nibbles" or "bits"; `bit_product`: "and" or "xor"
    - `group_sizes`: the rows of `a` that each matrix of `b` multiplies
    - `split_k_mode`: "parallel" or "serial"
    - `conjugate_a`, `conjugate_b`, `allow_tf32`, `row_invariant`, `tune`
    """
    named = _variables_of(epilogue) if isinstance(epilogue, str) else frozenset()
    if named and isinstance(inputs, Mapping):
        named = named.difference(inputs)
    if "alpha" in named and alpha is not _ONE:
        keywords["alpha"], alpha = alpha, _ONE
    if "beta" in named and beta is not _ZERO:
        keywords["beta"], beta = beta, _ZERO
    if "c" in named and c is not None:
        keywords["c"], c = c, None
    settings = _take_settings(keywords, named) if keywords else {}
    inputs = _inputs.merged(keywords, inputs)
    tensors = (a, b, c, *inputs.values(), *settings.values())
    if isinstance(a, (list, tuple)):
        tensors = tuple(item for each in tensors for item in (each if isinstance(each, (list, tuple)) else [each]))
    if not _autograd.is_recording(*tensors):
        return _native.multiply(a, b, c, alpha, beta, epilogue, out, out_dtype, split_k, settings, inputs)

    def compute() -> Tensor:
        return _native.multiply(a, b, c, alpha, beta, epilogue, out, out_dtype, split_k, settings, inputs)

    def product(dtype: object) -> Tensor:
        plain = {name: value for name, value in settings.items() if name != "functions"}
        return gemm(a, b, c, alpha=alpha, beta=beta, out_dtype=dtype, split_k=split_k, **plain)

    _gradients.refuse_writes(out, settings.get("outputs"))
    if isinstance(a, (list, tuple)):
        return list(_autograd.without_backward("gemm of lists", lambda: tuple(compute()), *tensors))
    if not all(isinstance(factor, sys.modules["torch"].Tensor) for factor in (a, b)):
        return _autograd.without_backward("gemm", compute, *tensors)
    if epilogue and not a.is_complex() and out is None and _SETTINGS_OF_PRODUCT.issuperset(settings):
        has_fractions = (
            any(complex(number).real % 1 != 0 for number in (alpha, beta))
            or (beta != 0 and getattr(c, "is_floating_point", bool)())
            or not {"a_scale", "b_scale"}.isdisjoint(settings)
        )
        functions = settings.get("functions", "")
        return _gradients.follow_epilogue(compute, product, a, out_dtype, epilogue, functions, inputs, has_fractions)
    hindrances = [f"'{name}'" for name in settings if name not in _SETTINGS_WITH_BACKWARD]
    hindrances += ["an epilogue"] * bool(epilogue) + ["factors of two types"] * (a.dtype != b.dtype)
    if out is not None:
        return compute()
    if hindrances:
        return _autograd.without_backward(f"gemm with {' and '.join(hindrances)}", compute, *tensors)
    options = {name: value for name, value in settings.items() if not name.startswith("conjugate")}
    left, right = (x.conj() if settings.get(name) else x for x, name in ((a, "conjugate_a"), (b, "conjugate_b")))
    return _Gemm.apply(left, right, c, alpha, beta, options, compute)


@functools.lru_cache(maxsize=256)
def _variables_of(expression: str) -> frozenset[str]:
    return frozenset(_VARIABLE.findall(expression))


def _take_settings(keywords: dict[str, Any], named: frozenset[str]) -> dict[str, Any]:
    given = {name: keywords.pop(name) for name in _SETTINGS.intersection(keywords) - named}
    return {name: value for name, value in given.items() if value is not None}


class _Gemm(_autograd.Function):
    has_second_derivative = True

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, c: Tensor | None, alpha: complex, beta: complex, settings: Any, compute: Any
    ) -> Tensor:
        result = compute()
        ctx.save_for_backward(a, b)
        ctx.c_form = None if c is None else (c.shape, c.is_complex())
        ctx.alpha, ctx.beta, ctx.settings = complex(alpha), complex(beta), settings
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        wants_a, wants_b, wants_c = ctx.needs_input_grad[:3]
        d, settings = gradient.to(a.dtype), {"alpha": ctx.alpha.conjugate(), **ctx.settings}
        for_a = gemm(d, b.mT, conjugate_b=True, **settings).sum_to_size(a.shape) if wants_a else None
        if wants_b and b.ndim == 2:  # One product over all the rows, and no sum of a batch of them.
            a, d = a.flatten(end_dim=-2), d.flatten(end_dim=-2)
        for_b = gemm(a.mT, d, conjugate_a=True, **settings).sum_to_size(b.shape) if wants_b else None
        for_c = None
        if wants_c and ctx.beta != 0:
            shape, is_complex = ctx.c_form
            for_c = (gradient * (ctx.beta.conjugate() if gradient.is_complex() else ctx.beta.real)).sum_to_size(shape)
            for_c = for_c if is_complex else for_c.real
        return for_a, for_b, for_c, None, None, None, None
