"""Fused elementwise operators and reductions."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._core import map as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ..errors import CallError
from . import _inputs
from ._calls import Call
from ._expressions import evaluate, fold, map_operator
from ._operator import DISPATCHER, GRADIENTS, public, refuse_writes

_Wanted = tuple[tuple[Any, Any, bool, object], ...]
"""For each result: the expression, `out`, `accumulate` and `out_dtype`."""


@public
def map(
    expression: str | Sequence[str | None],
    *,
    out: Tensor | Sequence[Tensor | None] | None = None,
    accumulate: bool | Sequence[bool] = False,
    out_dtype: object = None,
    functions: str = "",
    any_layout: bool = False,
    inputs: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Any:
    """One kernel that evaluates `expression` over its inputs: numbers, and tensors that broadcast together.

    An input is a keyword, or an item of `inputs`, which is the way for a name that an option has.
    `out` may be one of the inputs. With `accumulate` the result is added to it. A tuple of expressions gives a tuple of
    results; `out`, `accumulate` and `out_dtype` may then be tuples too, and an expression of None is skipped.
    `functions` is Tile-C that the expressions may call. `any_layout` asks for the slower, general kernel, one compile
    of which serves all shapes and strides of a rank.
    """
    inputs = _inputs.merged(keywords, inputs)
    is_many = isinstance(expression, (tuple, list))
    wanted: _Wanted
    if is_many:
        outs, adds, types = (
            _one_each(value, name, len(expression))
            for name, value in (("out", out), ("accumulate", accumulate), ("out_dtype", out_dtype))
        )
        wanted = tuple(zip(expression, outs, [bool(flag) for flag in adds], types, strict=True))
    elif expression is None:
        raise CallError("'expression' must be a string, not None")
    else:
        wanted = ((expression, out, bool(accumulate), out_dtype),)
    apply = _follow if concerns(inputs, out) & (GRADIENTS | DISPATCHER) else _native.apply
    results = apply(wanted, functions, bool(any_layout), inputs)
    return tuple(results) if is_many else results[0]


def _follow(wanted: _Wanted, functions: str, any_layout: bool, inputs: dict[str, Any]) -> list[Tensor]:
    """New results are one call, which PyTorch can differentiate, and writes to the caller's tensors are another."""
    new = [item for item in wanted if item[0] is not None and item[1] is None]
    given = [item for item in wanted if item[0] is not None and item[1] is not None]
    if any(accumulates for _, _, accumulates, _ in new):
        raise CallError("there is nothing to accumulate into, since 'out' is None")
    if concerns(inputs) & GRADIENTS:
        refuse_writes(Call(out=[None if text is None else out for text, out, _, _ in wanted]))
    results: Sequence[Tensor] = []
    if new:
        # The backward pass needs the old values of an input that is then written.
        saved = {
            name: each.clone() if any(each is item[1] for item in given) else each for name, each in inputs.items()
        }
        results = evaluate([item[0] for item in new], [item[3] for item in new], functions, saved, any_layout)
    if given:
        texts, outs, flags, types = zip(*given, strict=True)
        settings = {"functions": functions, "any_layout": any_layout, "inputs": inputs}
        map_operator.write(out=outs, expressions=texts, accumulate=flags, out_dtypes=types, **settings)
        results = [each if each.shape == outs[0].shape else each.expand_as(outs[0]).clone() for each in results]
    rest = iter(results)
    return [out if text is None or out is not None else next(rest) for text, out, _, _ in wanted]


def _one_each(value: object, name: str, count: int) -> Sequence[object]:
    if not isinstance(value, (tuple, list)):
        return [value] * count
    if len(value) != count:
        raise CallError(f"there are {count} expressions, but '{name}' has {len(value)} items")
    return value


@public
def reduce(
    kind: str,
    x: Tensor,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    *,
    expression: str = "x",
    order: float = 2,
    out: Tensor | None = None,
    accumulate: bool = False,
    out_dtype: object = None,
    functions: str = "",
    inputs: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Tensor:
    """Reduces `x` along `axis`, with the same bits on every run. Or else `expression`, of `x` and further inputs.

    `kind` is "sum", "mean", "prod", "min", "max", "argmin", "argmax" or "norm", which keep NaN; "nansum", "nanmean",
    "nanprod", "nanmin" or "nanmax", which skip it; or "all", "any" or "count_nonzero". `order` is that of a norm.
    The other keywords are those of `map`.
    """
    inputs = _inputs.merged(keywords, inputs)
    if inputs and expression == "x":
        raise CallError(f"'{next(iter(inputs))}' is no option of reduce, and there is no expression to read it")
    operands = _inputs.merged({"x": x}, inputs or None)
    keepdims, accumulate = bool(keepdims), bool(accumulate)
    if not concerns(operands, out) & (GRADIENTS | DISPATCHER):
        return _native.fold(kind, expression, axis, keepdims, order, out, accumulate, out_dtype, functions, operands)
    if out is not None and concerns(operands) & GRADIENTS:
        refuse_writes(Call(out=out))
    axes = None if axis is None else [operator.index(each) for each in (axis if isinstance(axis, Iterable) else [axis])]
    options = {"keepdims": keepdims, "order": order, "accumulate": accumulate, "out_dtype": out_dtype}
    return fold(kind, expression, axes, operands, out=out, functions=functions, **options)
