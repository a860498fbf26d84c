"""The backward passes of `map`, `reduce` and epilogues. Each is again a map or a reduction."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _autograd, _dtypes
from .._core import map as _native
from .._frameworks import Tensor
from ._derivatives import derivative

Inputs = Mapping[str, Any]

_REAL_TYPES = ("f16", "bf16", "f32", "f64", "e4m3", "e5m2")


def _evaluate(expressions: Sequence[str], types: Sequence[object], functions: str, inputs: Inputs) -> Sequence[Tensor]:
    """A `map` whose inputs may have any names."""
    wanted = tuple((expression, None, False, type) for expression, type in zip(expressions, types, strict=True))
    return follow_map(lambda: _native.apply(wanted, functions, False, dict(inputs)), expressions, functions, inputs)


def _one(expression: str, **inputs: Any) -> Tensor:
    return _evaluate([expression], [None], "", inputs)[0]


def _sum_to(like: Tensor, shape: Sequence[int], expression: str, functions: str, inputs: Inputs) -> Tensor:
    """The gradient of an input that was broadcast to `shape`."""
    padded = (1,) * (len(shape) - like.ndim) + tuple(like.shape)
    axes = tuple(axis for axis, extent in enumerate(shape) if padded[axis] != extent)

    def compute() -> Tensor:
        return _native.fold("sum", expression, axes, True, 2, None, False, like.dtype, functions, dict(inputs))

    return follow_reduce(compute, "sum", axes, 2, expression, functions, inputs).reshape(like.shape)


def _gradients(
    expressions: Sequence[str | None],
    slopes: Sequence[Tensor | None],
    functions: str,
    inputs: Inputs,
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    """Of each of the inputs, given those of the expressions, which have the whole shape."""
    prefix = "_" * max(map(len, inputs)) + "slope"
    seeded = {
        f"{prefix}{i}": pair for i, pair in enumerate(zip(expressions, slopes, strict=True)) if pair[1] is not None
    }
    if not seeded:
        return [None] * len(inputs)
    operands = {**inputs, **{seed: slope for seed, (_, slope) in seeded.items()}}
    shape = operands[next(iter(seeded))].shape
    found, whole = {}, {}
    for name in (name for name, is_wanted in zip(inputs, wanted, strict=True) if is_wanted):
        terms = (derivative(text, inputs, functions, name, seed) for seed, (text, _) in seeded.items() if text)
        total = " + ".join(term for term in terms if term) or "0"
        if inputs[name].shape == shape:
            whole[name] = total
        else:
            found[name] = _sum_to(inputs[name], shape, total, functions, operands)
    if whole:
        results = _evaluate(list(whole.values()), [inputs[name].dtype for name in whole], functions, operands)
        found.update(zip(whole, results, strict=True))
    return [found.get(name) for name in inputs]


def _save(ctx: Any, names: Sequence[str], values: Sequence[object]) -> None:
    ctx.numbers = {
        name: None if hasattr(value, "__dlpack__") else value for name, value in zip(names, values, strict=True)
    }
    ctx.save_for_backward(*(value for value in values if hasattr(value, "__dlpack__")))


def _saved(ctx: Any) -> Inputs:
    tensors = iter(ctx.saved_tensors)
    return {name: next(tensors) if number is None else number for name, number in ctx.numbers.items()}


class _Map(_autograd.Function):
    has_second_derivative = True

    @staticmethod
    def forward(ctx: Any, compute: Any, settings: Any, names: Sequence[str], *values: object) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        ctx.settings = settings
        _save(ctx, names, values)
        return tuple(compute())

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor | None) -> tuple[Tensor | None, ...]:
        expressions, functions = ctx.settings
        return None, None, None, *_gradients(expressions, slopes, functions, _saved(ctx), ctx.needs_input_grad[3:])


def follow_map(
    compute: Callable[[], Sequence[Tensor]], expressions: Sequence[str | None], functions: str, inputs: Inputs
) -> Sequence[Tensor]:
    """The results of `compute`, which evaluates the expressions."""
    if not _autograd.is_recording(*inputs.values()):
        return compute()
    results: Sequence[Tensor] = _Map.apply(compute, (tuple(expressions), functions), tuple(inputs), *inputs.values())
    return results


def _slope_of_terms(kind: str, order: float, axes: Sequence[int], x: Tensor, slope: Tensor) -> Tensor:
    """For a reduction of `x` that is not linear. Equal extremes share the gradient."""
    wide = "f64" if x.element_size() == 8 else "f32"

    def fold(how: str, expression: str = "x", dtype: str = wide, **more: Tensor) -> Tensor:
        return _native.fold(how, expression, axes, True, order, None, False, dtype, "", {"x": x, **more})

    if kind == "nansum":
        return _one("isnan(x) ? 0 : g", x=x, g=slope)
    if kind == "nanmean":
        return _one("isnan(x) ? 0 : g / n", x=x, g=slope, n=fold("count_nonzero", "!isnan(x)"))
    if kind in ("prod", "product", "nanprod"):
        skips = "isnan(x)" if kind == "nanprod" else "false"
        # The whole product may be out of range where that of the other terms is not.
        zeros, others = fold("count_nonzero", "x == 0"), fold("prod", f"x == 0 || {skips} ? 1 : (double)x", "f64")
        return _one(f"{skips} || n > (x == 0) ? 0 : g * (x == 0 ? p : p / x)", x=x, g=slope, n=zeros, p=others)
    if kind == "norm" and not math.isinf(order):
        rule = "x == 0 ? 0 : g * sign(x) * power(abs(x) / r, order - 1.0)"
        return _one(rule, x=x, g=slope, r=fold(kind), order=order)
    size, sign = ("abs(x)", "sign(x)") if kind == "norm" else ("x", "1")
    is_extreme, result = f"({size} == r || isnan(x) && isnan(r))", fold(kind)
    ties = fold("count_nonzero", is_extreme, r=result)
    return _one(f"{is_extreme} ? g * {sign} / n : 0", x=x, g=slope, r=result, n=ties)


class _Sum(_autograd.Function):
    has_second_derivative = True

    @staticmethod
    def forward(ctx: Any, compute: Any, settings: Any, names: Sequence[str], *values: object) -> Tensor:
        ctx.settings = settings
        _save(ctx, names, values)
        return compute()

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        torch, inputs = sys.modules["torch"], _saved(ctx)
        kind, axis, order, expression, functions = ctx.settings
        tensors = [value for value in inputs.values() if isinstance(value, torch.Tensor)]
        shape = torch.broadcast_shapes(*(tensor.shape for tensor in tensors))
        given = range(len(shape)) if axis is None else torch.as_tensor(axis).flatten().tolist()
        axes = [int(each) % len(shape) for each in given]
        wide = torch.float64 if any(t.dtype == torch.float64 for t in (slope, *tensors)) else torch.float32
        slope = slope.reshape([1 if i in axes else extent for i, extent in enumerate(shape)]).to(wide)
        if kind == "mean":
            slope = slope / max(math.prod(shape[i] for i in axes), 1)
        elif kind != "sum":
            is_stored = expression == "x" and len(inputs) == 1
            terms = inputs["x"] if is_stored else _evaluate([expression], [wide], functions, inputs)[0]
            slope = _slope_of_terms(kind, order, axes, terms, slope)
        gradients = _gradients([expression], [slope.expand(shape)], functions, inputs, ctx.needs_input_grad[3:])
        return None, None, None, *gradients


class _Reduce(_Sum):
    has_second_derivative = False


def follow_reduce(
    compute: Callable[[], Tensor],
    kind: str,
    axis: object,
    order: float,
    expression: str,
    functions: str,
    inputs: Inputs,
) -> Tensor:
    """The result of `compute`, which is that reduction."""
    is_level = kind in ("argmin", "argmax", "all", "any", "count_nonzero")
    if is_level or not _autograd.is_recording(*inputs.values()):
        return compute()
    function = _Sum if kind in ("sum", "mean") else _Reduce
    return function.apply(compute, (kind, axis, order, expression, functions), tuple(inputs), *inputs.values())


def refuse_writes(out: Tensor | None, outputs: object) -> None:
    """For a product that autograd follows."""
    for each in out if isinstance(out, (list, tuple)) else [out]:
        _autograd.refuse_write("out", each)
    for i, output in enumerate(outputs if isinstance(outputs, (list, tuple)) else ()):
        if isinstance(output, tuple) and len(output) > 1:
            _autograd.refuse_write(f"outputs[{i}]", output[1])


def follow_epilogue(
    fused: Callable[[], Tensor],
    product: Callable[[object], Tensor],
    factor: Tensor,
    out_dtype: object,
    epilogue: str,
    functions: str,
    inputs: Inputs,
    has_fractions: bool = False,
) -> Tensor:
    """What `fused` gives, but in two steps, since the backward pass needs `acc`. `product` makes that in a given type."""
    name = _dtypes.short_name(out_dtype or (factor.dtype if factor.is_floating_point() else "i32"))
    if name not in _REAL_TYPES or "acc" in inputs:
        return fused()
    acc = product(_sum_type(factor, name == "f64", has_fractions))
    # In an epilogue, a tensor of no axes keeps its type.
    inputs = {
        key: value[None] if getattr(value, "requires_grad", None) is not None and value.ndim == 0 else value
        for key, value in inputs.items()
    }
    result = _evaluate([epilogue], [name], functions, {"acc": acc, **inputs})[0]
    # An input that is larger than the product is a mistake, which `fused` names.
    return result if result.shape == acc.shape else fused()


def _sum_type(factor: Tensor, is_wide: bool, has_fractions: bool) -> object:
    """The type of `acc` in the fused kernel, for a real result, which is f64 if `is_wide`."""
    if has_fractions or factor.is_floating_point():
        return "f64" if is_wide or _dtypes.short_name(factor.dtype) == "f64" else "f32"
    if factor.element_size() == 8:
        return factor.dtype
    return "i64" if is_wide or factor.element_size() > 1 else "i32"
