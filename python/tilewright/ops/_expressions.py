"""`map` and `reduce` as operators. Their backward passes are again maps and reductions."""

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._core import map as _native
from .._frameworks import Tensor
from ..errors import CallError
from ._autograd import no_backward
from ._calls import Call
from ._operator import Gradients, Operator, torch_dtype, with_rank

Inputs = Mapping[str, Any]


def _tensors_among(inputs: Inputs) -> list[Tensor]:
    return [value for value in inputs.values() if isinstance(value, sys.modules["torch"].Tensor)]


def _shape_of(inputs: Inputs) -> Sequence[int]:
    shape: Sequence[int] = sys.modules["torch"].broadcast_shapes(*(each.shape for each in _tensors_among(inputs)))
    return shape


def _result_type(kind: str | None, expression: str, call: Call) -> str:
    torch = sys.modules["torch"]

    def kind_of(value: Any) -> object:
        return (
            (value.dtype, value.ndim > 0)
            if isinstance(value, torch.Tensor)
            else 0
            if isinstance(value, torch.SymInt)
            else value
        )

    return _native.result_type(
        kind, expression, call.functions, {name: kind_of(each) for name, each in call.inputs.items()}
    )


def _aligned(inputs: Inputs, batched: Collection[str]) -> tuple[Inputs, int] | None:
    """Inputs that broadcast to the batch of their samples' shape, and the rank of that shape."""
    own = {name: inputs[name] for name in inputs if f"inputs.{name}" in batched}
    # A tensor of no axes has less say in the result's type than its batch would.
    if any(each.ndim == 1 for each in own.values()):
        return None
    rank = max(getattr(each, "ndim", 0) - (name in own) for name, each in inputs.items())
    return {**inputs, **{name: with_rank(each, rank) for name, each in own.items()}}, rank


class _Map(Operator):
    """`expressions`, `out_dtypes`, `accumulate` and any `out` have an item for each result."""

    has_second_derivative = True

    def run(self, call: Call) -> Sequence[Tensor]:
        outs = call.out or [None] * len(call.expressions)
        wanted = tuple(zip(call.expressions, outs, call.accumulate, call.out_dtypes, strict=True))
        return _native.apply(wanted, call.functions, call.any_layout, call.inputs)

    def results(self, call: Call) -> Sequence[Tensor]:
        torch, shape, tensors = sys.modules["torch"], _shape_of(call.inputs), _tensors_among(call.inputs)
        # The result has the order of axes of an input that has its shape.
        like = next((each for each in tensors if each.ndim == len(shape) and each.shape == shape), None)
        like = tensors[0].new_empty(shape) if like is None else like
        types = (
            given or _result_type(None, text, call)
            for text, given in zip(call.expressions, call.out_dtypes, strict=True)
        )
        return [torch.empty_like(like, dtype=torch_dtype(each)) for each in types]

    def run_in_graph(self, call: Call) -> Sequence[Tensor]:
        return self.run(Call(**vars(call) | {"out": self.results(call)}))

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return call

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        return gradients_of(kept.expressions, slopes, kept.functions, kept.inputs, wanted)

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        aligned = _aligned(call.inputs, batched)
        return None if aligned is None else Call(**vars(call) | {"inputs": aligned[0]})


def _axes_of(call: Call, rank: int) -> list[int]:
    if call.axes is not None and any(not -rank <= axis < rank for axis in call.axes):
        raise CallError(f"'axis' is {call.axes}, but the rank is {rank}")
    return list(range(rank)) if call.axes is None else [axis % rank for axis in call.axes]


class _Reduce(Operator):
    def run(self, call: Call) -> Sequence[Tensor]:
        how = call.kind, call.expression, call.axes, call.keepdims, call.order
        return [_native.fold(*how, call.out, call.accumulate, call.out_dtype, call.functions, call.inputs)]

    def results(self, call: Call) -> Sequence[Tensor]:
        whole = _shape_of(call.inputs)
        axes = _axes_of(call, len(whole))
        shape = [1 if axis in axes else size for axis, size in enumerate(whole) if call.keepdims or axis not in axes]
        dtype = torch_dtype(call.out_dtype or _result_type(call.kind, call.expression, call))
        return [_tensors_among(call.inputs)[0].new_empty(shape, dtype=dtype)]

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return call

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        torch, shape = sys.modules["torch"], _shape_of(kept.inputs)
        slope: Tensor = slopes[0]
        axes = _axes_of(kept, len(shape))
        is_wide = any(each.dtype == torch.float64 for each in (slope, *_tensors_among(kept.inputs)))
        wide = torch.float64 if is_wide else torch.float32
        slope = slope.reshape([1 if axis in axes else size for axis, size in enumerate(shape)]).to(wide)
        if kept.kind == "mean":
            slope = slope / torch.sym_max(math.prod(shape[axis] for axis in axes), 1)
        elif kept.kind != "sum":
            is_stored = kept.expression == "x" and len(kept.inputs) == 1
            terms = (
                kept.inputs["x"] if is_stored else evaluate([kept.expression], [wide], kept.functions, kept.inputs)[0]
            )
            slope = _slope_of_terms(kept.kind, kept.order, axes, terms, slope)
        return gradients_of([kept.expression], [slope.expand(shape)], kept.functions, kept.inputs, wanted)

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        if (aligned := _aligned(call.inputs, batched)) is None:
            return None
        return Call(**vars(call) | {"inputs": aligned[0], "axes": [axis + 1 for axis in _axes_of(call, aligned[1])]})


class _Sum(_Reduce):
    """Sums and means."""

    has_second_derivative = True


map_operator, _reduce, _sum = _Map("map"), _Reduce("reduce"), _Sum("sum")


def evaluate(
    expressions: Sequence[str], types: Sequence[object], functions: str, inputs: Inputs, any_layout: bool = False
) -> Sequence[Tensor]:
    """A `map` whose inputs may have any names."""
    flags = [False] * len(expressions)
    return map_operator(
        expressions=expressions,
        out_dtypes=types,
        accumulate=flags,
        functions=functions,
        any_layout=any_layout,
        inputs=dict(inputs),
    )


def fold(kind: str, expression: str, axes: Sequence[int] | None, inputs: Inputs, **options: Any) -> Tensor:
    """Likewise, a `reduce`. By default it keeps the axes."""
    usual = {"keepdims": True, "order": 2, "accumulate": False, "out_dtype": None, "functions": ""}
    operator = _sum if kind in ("sum", "mean") else _reduce
    out = options.pop("out", None)
    if kind in ("argmin", "argmax", "all", "any", "count_nonzero"):
        inputs = {name: each.detach() if hasattr(each, "detach") else each for name, each in inputs.items()}
    return operator.one(out, kind=kind, expression=expression, axes=axes, inputs=dict(inputs), **usual | options)


def _one(expression: str, **inputs: Any) -> Tensor:
    return evaluate([expression], [None], "", inputs)[0]


def _sum_to(like: Tensor, shape: Sequence[int], expression: str, functions: str, inputs: Inputs) -> Tensor:
    """The gradient of an input that was broadcast to `shape`."""
    padded = (1,) * (len(shape) - like.ndim) + tuple(like.shape)
    axes = [axis for axis, extent in enumerate(shape) if padded[axis] != extent]
    return fold("sum", expression, axes, inputs, out_dtype=like.dtype, functions=functions).reshape(like.shape)


def derivative(expression: str, inputs: Collection[str], functions: str, by: str, seed: str) -> str:
    """`seed` times the derivative by the input `by`, or "" if that is 0 everywhere."""
    text, obstacle = _native.derivative(expression, list(inputs), functions, by, seed)
    if obstacle:
        raise no_backward(obstacle)
    return text


def gradients_of(
    expressions: Sequence[str], slopes: Sequence[Tensor | None], functions: str, inputs: Inputs, wanted: Collection[str]
) -> dict[str, Tensor]:
    """Of the inputs whose paths are wanted, given those of the expressions, which have the whole shape."""
    prefix = "_" * max(map(len, inputs)) + "slope"
    seeded = {
        f"{prefix}{i}": pair for i, pair in enumerate(zip(expressions, slopes, strict=True)) if pair[1] is not None
    }
    operands = {**inputs, **{seed: slope for seed, (_, slope) in seeded.items()}}
    shape = operands[next(iter(seeded))].shape
    found, whole = {}, {}
    for name in (name for name in inputs if f"inputs.{name}" in wanted):
        terms = (derivative(text, inputs, functions, name, seed) for seed, (text, _) in seeded.items())
        total = " + ".join(term for term in terms if term) or "0"
        if inputs[name].ndim == len(shape) and inputs[name].shape == shape:
            whole[name] = total
        else:
            found[name] = _sum_to(inputs[name], shape, total, functions, operands)
    if whole:
        results = evaluate(list(whole.values()), [inputs[name].dtype for name in whole], functions, operands)
        found.update(zip(whole, results, strict=True))
    return {f"inputs.{name}": gradient for name, gradient in found.items()}


def _slope_of_terms(kind: str, order: float, axes: Sequence[int], x: Tensor, slope: Tensor) -> Tensor:
    """For a reduction of `x` that is not linear. Equal extremes share the gradient."""
    wide = "f64" if x.element_size() == 8 else "f32"

    def across(how: str, expression: str = "x", dtype: str = wide, **more: Tensor) -> Tensor:
        return fold(how, expression, axes, {"x": x, **more}, order=order, out_dtype=dtype)

    if kind == "nansum":
        return _one("isnan(x) ? 0 : g", x=x, g=slope)
    if kind == "nanmean":
        return _one("isnan(x) ? 0 : g / n", x=x, g=slope, n=across("count_nonzero", "!isnan(x)"))
    if kind in ("prod", "product", "nanprod"):
        skips = "isnan(x)" if kind == "nanprod" else "false"
        # The whole product may be out of range where that of the other terms is not.
        zeros, others = across("count_nonzero", "x == 0"), across("prod", f"x == 0 || {skips} ? 1 : (double)x", "f64")
        return _one(f"{skips} || n > (x == 0) ? 0 : g * (x == 0 ? p : p / x)", x=x, g=slope, n=zeros, p=others)
    if kind == "norm" and not math.isinf(order):
        rule = "x == 0 ? 0 : g * sign(x) * power(abs(x) / r, order - 1.0)"
        return _one(rule, x=x, g=slope, r=across(kind), order=order)
    size, sign = ("abs(x)", "sign(x)") if kind == "norm" else ("x", "1")
    is_extreme, result = f"({size} == r || isnan(x) && isnan(r))", across(kind)
    ties = across("count_nonzero", is_extreme, r=result)
    return _one(f"{is_extreme} ? g * {sign} / n : 0", x=x, g=slope, r=result, n=ties)
