"""Matrix products."""

import functools
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._config import Unstated
from .._core import gemm as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ..errors import CallError
from . import _inputs
from ._autograd import no_backward
from ._calls import Call
from ._operator import AUTOCAST, DISPATCHER, GRADIENTS, Gradients, autocast, public, torch_dtype, with_rank
from ._products import Product
from ._weights import PackedWeights

_SETTINGS = frozenset(
    [
        "functions",
        "outputs",
        "a_scale",
        "b_scale",
        "b_zero",
        "b_group",
        "scale_block",
        "gated",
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
        "constant_b",
    ]
)
_SETTINGS_WITH_BACKWARD = frozenset(
    {"conjugate_a", "conjugate_b", "allow_tf32", "split_k_mode", "row_invariant", "tune"}
)
_ONE, _ZERO = Unstated(1), Unstated(0)
# Comments are matched so that their words are not, and a name before a parenthesis is a function's.
_VARIABLE = re.compile(r"/\*.*?\*/|//[^\n]*|\b([A-Za-z_]\w*)\b(?!\s*\()", re.DOTALL)


@public
def gemm(
    a: Tensor,
    b: Tensor | PackedWeights,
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

    `b` may be a result of `pack_weights`. Or `a` and `b` may be lists of matrices, each product with its own sizes. So are `c`, `out` and the result then.

    These keywords are settings, unless the epilogue uses the name; docs/gemm.md describes them.

    - `functions`: Tile-C that the expressions may call
    - `outputs`: tuples `(expression, tensor)` or `(expression, tensor, reduction)`
    - `a_scale`, `b_scale`, `b_zero`, `b_group`: scales for rows, columns or groups of weights
    - `scale_block`: with two factors of fp8, the scales are those of blocks so long
    - `gated`: the halves of the product are `gate` and `up`, and the epilogue is `silu(gate) * up` by default
    - `a_packing`, `b_packing`: "nibbles" or "bits"; `bit_product`: "and" or "xor"
    - `group_sizes`: the rows of `a` that each matrix of `b` multiplies
    - `split_k_mode`: "parallel" or "serial"
    - `constant_b`: a promise that no unfinished work on the stream writes `b`, so that a GPU may load it sooner
    - `conjugate_a`, `conjugate_b`, `allow_tf32`, `row_invariant`, `tune`
    """
    settings: dict[str, Any] = {}
    if epilogue is not None or keywords or inputs is not None:
        named = _variables_of(epilogue) if isinstance(epilogue, str) else frozenset()
        if named and isinstance(inputs, Mapping):
            named = named.difference(inputs)
        if "alpha" in named and alpha is not _ONE:
            keywords["alpha"], alpha = alpha, _ONE
        if "beta" in named and beta is not _ZERO:
            keywords["beta"], beta = beta, _ZERO
        if "c" in named and c is not None:
            keywords["c"], c = c, None
        settings = _take_settings(keywords, named)
        keywords = _inputs.merged(keywords, inputs)
    concern = concerns(a, b, c, out, settings, keywords)
    if concern & (AUTOCAST | GRADIENTS | DISPATCHER):
        settings.pop("constant_b", None)  # PyTorch may then put a fresh copy in b's place.
    if concern & AUTOCAST and out is None:
        a, b = autocast(a, b)
    if not concern & (GRADIENTS | DISPATCHER):
        return _native.multiply(a, b, c, alpha, beta, epilogue, out, out_dtype, split_k, settings, keywords)
    ending = {"epilogue": epilogue, "functions": settings.pop("functions", ""), "outputs": settings.pop("outputs", ())}
    options = {"out_dtype": out_dtype, "split_k": split_k, "settings": settings, "inputs": keywords}
    results = _gemm.apply(out, a=a, b=b, c=c, alpha=alpha, beta=beta, **ending, **options)
    return list(results) if _is_list(a) else results[0]


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple))


@functools.lru_cache(maxsize=256)
def _variables_of(expression: str) -> frozenset[str]:
    return frozenset(_VARIABLE.findall(expression))


def _take_settings(keywords: dict[str, Any], named: frozenset[str]) -> dict[str, Any]:
    given = {name: keywords.pop(name) for name in _SETTINGS.intersection(keywords) - named}
    return {name: value for name, value in given.items() if value is not None and (name != "gated" or value)}


class _Gemm(Product):
    def run(self, call: Call) -> Sequence[Tensor]:
        settings = call.settings | {
            name: getattr(call, name) for name in ("functions", "outputs") if getattr(call, name)
        }
        scalars = call.alpha, call.beta, call.epilogue
        found = _native.multiply(
            call.a, call.b, call.c, *scalars, call.out, call.out_dtype, call.split_k, settings, call.inputs
        )
        return found if _is_list(call.a) else [found]

    def results(self, call: Call) -> Sequence[Tensor]:
        pairs = zip(call.a, call.b, strict=True) if _is_list(call.a) else [(call.a, call.b)]
        return [
            a.new_empty(_result_shape(a, b, call.settings), dtype=torch_dtype(self.result_type(call))) for a, b in pairs
        ]

    def factors(self, call: Call) -> tuple[Tensor, Tensor]:
        return call.a[0] if _is_list(call.a) else call.a, call.b[0] if _is_list(call.b) else call.b

    def has_fractions(self, call: Call) -> bool:
        return (
            any(complex(number).real % 1 != 0 for number in (call.alpha, call.beta))
            or (call.beta != 0 and getattr(call.c, "is_floating_point", bool)())
            or not {"a_scale", "b_scale"}.isdisjoint(call.settings)
        )

    def can_split(self, call: Call) -> bool:
        is_one_real = isinstance(call.a, sys.modules["torch"].Tensor) and not call.a.is_complex()
        return is_one_real and {"group_sizes", "gated"}.isdisjoint(call.settings) and super().can_split(call)

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        if call.epilogue or call.c is None or _is_list(call.c):
            return call
        # Only its form is needed, and its values may then change.
        return Call(**vars(call) | {"c": call.c.new_empty(()).expand(call.c.shape)})

    def product_backward(self, kept: Call, wanted: Collection[str], slope: Tensor) -> Gradients:
        if _is_list(kept.a):
            raise no_backward("gemm of lists")
        if _is_list(kept.b):
            raise no_backward("gemm of packed weights")
        hindrances = [f"'{name}'" for name in kept.settings if name not in _SETTINGS_WITH_BACKWARD]
        if hindrances := hindrances + ["factors of two types"] * (kept.a.dtype != kept.b.dtype):
            raise no_backward(f"gemm with {' and '.join(hindrances)}")
        flips_a, flips_b = (kept.settings.pop(name, False) for name in ("conjugate_a", "conjugate_b"))
        a, b, d, found = kept.a, kept.b, slope.to(kept.a.dtype), {}
        options = {"alpha": kept.alpha.conjugate(), **kept.settings}
        if "a" in wanted:
            found["a"] = gemm(d, b.mT, conjugate_b=not flips_b, **options).sum_to_size(a.shape)
        if "b" in wanted:
            if b.ndim == 2:  # One product over all the rows, and no sum of a batch of them.
                a, d = a.flatten(end_dim=-2), d.flatten(end_dim=-2)
            found["b"] = gemm(a.mT, d, conjugate_a=not flips_a, **options).sum_to_size(b.shape)
        found = {name: each.conj() if {"a": flips_a, "b": flips_b}[name] else each for name, each in found.items()}
        if "c" in wanted and kept.beta != 0:
            for_c = (slope * (kept.beta.conjugate() if slope.is_complex() else kept.beta.real)).sum_to_size(
                kept.c.shape
            )
            found["c"] = for_c if kept.c.is_complex() or not for_c.is_complex() else for_c.real
        return found

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        if (
            _is_list(call.b)
            or not {"a", "b"}.issuperset(batched)
            or not _SETTINGS_WITH_BACKWARD.issuperset(call.settings)
        ):
            return None
        rank = max(getattr(call, name).ndim - (name in batched) for name in "ab")
        return Call(**vars(call) | {name: with_rank(getattr(call, name), rank) for name in batched})


def _result_shape(a: Tensor, b: Tensor, settings: Mapping[str, Any]) -> Sequence[int]:
    left, right = a.shape, (PackedWeights(*b) if _is_list(b) else b).shape
    is_packed = "a_packing" in settings or "b_packing" in settings
    if min(len(left), len(right)) < 2 or not (is_packed or left[-1] == right[-2]):
        raise CallError(f"'a' has the shape {list(left)} and 'b' {list(right)}, which are no matrices to multiply")
    batch = () if "group_sizes" in settings else sys.modules["torch"].broadcast_shapes(left[:-2], right[:-2])
    return *batch, left[-2], right[-1] // (2 if settings.get("gated") else 1)


_gemm = _Gemm("gemm")
