"""Backward passes for operators, without importing PyTorch before the user has."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._core.pytorch import concerns
from .._frameworks import Tensor
from ._calls import Call, put_together, take_apart

if TYPE_CHECKING:
    from ._operator import Operator


def save(ctx: Any, operator: "Operator", call: Call, paths: Sequence[str], results: Sequence[Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.operator, ctx.paths = operator, paths
    ctx.outline, tensors = take_apart(operator.keep(call, results))
    ctx.save_for_backward(*tensors.values())


def gradients(ctx: Any, needs: Sequence[bool], slopes: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Of the call's tensors, in order."""
    if all(slope is None for slope in slopes):
        return [None] * len(needs)
    # A checkpoint gives them out only once.
    saved = ctx.saved_tensors
    wanted = [path for path, is_needed in zip(ctx.paths, needs, strict=True) if is_needed]
    # PyTorch may pass zeros that have no memory.
    slopes = [each.clone() if each is not None and each._is_zerotensor() else each for each in slopes]

    def compute() -> tuple[Tensor | None, ...]:
        found = ctx.operator.backward(put_together(ctx.outline, saved), wanted, *slopes)
        return tuple(found.get(path) if path in wanted else None for path in ctx.paths)

    if ctx.operator.has_second_derivative:
        return list(compute())
    # `once_differentiable` lets a second pass go by in silence unless the incoming gradients require grad.
    return list(without_backward(f"the gradient of {ctx.operator.name}", compute, *slopes, *saved))


def function_class(name: str, **members: object) -> Any:
    methods = {key: staticmethod(each) if callable(each) else each for key, each in members.items()}
    return type(name.title().replace("_", ""), (sys.modules["torch"].autograd.Function,), methods)


@functools.cache
def _eager_function(operator: "Operator") -> Any:
    """The quickest of autograd's forms, which no transform can follow."""

    def forward(ctx: Any, call: Call, paths: Sequence[str], *tensors: Tensor) -> tuple[Tensor, ...]:
        results = operator.run(call)
        save(ctx, operator, call, paths, results)
        return tuple(results)

    def backward(ctx: Any, *slopes: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, None, *gradients(ctx, ctx.needs_input_grad[2:], slopes)

    return function_class(operator.name, forward=forward, backward=backward)


def record(operator: "Operator", call: Call) -> Sequence[Tensor]:
    tensors = take_apart(call)[1]
    results: Sequence[Tensor] = _eager_function(operator).apply(call, tuple(tensors), *tensors.values())
    return results


def no_backward(what: str) -> NotImplementedError:
    return NotImplementedError(f"tilewright has no backward pass for {what}")


@functools.cache
def _dead_end() -> Any:
    def setup_context(ctx: Any, inputs: Sequence[Any], output: object) -> None:
        ctx.what = inputs[0]

    def backward(ctx: Any, *slopes: Tensor) -> None:
        raise no_backward(ctx.what)

    def forward(what: str, count: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(None if each is None else each.detach() for each in tensors[:count])

    members = {"forward": forward, "setup_context": setup_context, "backward": backward}
    return function_class("no_backward", generate_vmap_rule=True, **members)


def without_backward(what: str, compute: Callable[[], Sequence[Tensor]], *inputs: object) -> Sequence[Tensor]:
    """The results of `compute`. A backward pass that reaches them fails, rather than leave `inputs` without gradients."""
    torch = sys.modules["torch"]
    if not torch.is_grad_enabled() or not concerns(*inputs):
        return compute()
    with torch.no_grad():
        results = compute()
    guarded: Sequence[Tensor] = _dead_end().apply(what, len(results), *results, *inputs)
    return guarded
