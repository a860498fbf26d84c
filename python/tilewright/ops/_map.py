"""Fused elementwise operators and reductions."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _autograd
from .._core import map as _native
from .._frameworks import Tensor
from ..errors import CallError
from . import _gradients, _inputs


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
    wanted: tuple[tuple[Any, object, bool, object], ...]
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

    def compute() -> Sequence[Tensor]:
        return _native.apply(wanted, functions, bool(any_layout), inputs)

    if _autograd.is_recording(*inputs.values()):
        for i, (text, tensor, _, _) in enumerate(wanted):
            _autograd.refuse_write(f"out[{i}]" if is_many else "out", None if text is None else tensor)
        texts: list[Any] = [text for text, _, _, _ in wanted]
        # An output of integers may be one of the inputs, whose old values the backward pass needs.
        writes = any(tensor is not None for _, tensor, _, _ in wanted)
        saved = {name: x.clone() if writes and _is_integer_tensor(x) else x for name, x in inputs.items()}
        results = _gradients.follow_map(compute, texts, functions, saved)
        results = [
            result if tensor is None else tensor for result, (_, tensor, _, _) in zip(results, wanted, strict=True)
        ]
    else:
        results = compute()
    return tuple(results) if is_many else results[0]


def _is_integer_tensor(value: Any) -> bool:
    return hasattr(value, "is_floating_point") and not value.is_floating_point()


def _one_each(value: object, name: str, count: int) -> Sequence[object]:
    if not isinstance(value, (tuple, list)):
        return [value] * count
    if len(value) != count:
        raise CallError(f"there are {count} expressions, but '{name}' has {len(value)} items")
    return value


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

    def compute() -> Tensor:
        return _native.fold(
            kind, expression, axis, bool(keepdims), order, out, bool(accumulate), out_dtype, functions, operands
        )

    if out is not None and _autograd.is_recording(*operands.values()):
        _autograd.refuse_write("out", out)
        return compute()
    return _gradients.follow_reduce(compute, kind, axis, order, expression, functions, operands)
