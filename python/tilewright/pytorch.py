"""Registers the operators with PyTorch, as `torch.ops.tilewright`.

The first call that a tracer or a transform sees imports this. A process that only loads a saved graph must do so itself.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ._frameworks import Tensor
from .ops import _autograd
from .ops._calls import Call, from_text, put_together, take_apart, to_text
from .ops._operator import OPERATORS, Operator, is_written

_ARGUMENTS = "Tensor[] tensors, SymInt[] integers, str call"


def _overload(name: str) -> Any:
    return getattr(torch.ops.tilewright, name).default


def _call_of(tensors: Sequence[Tensor], integers: Sequence[int], text: str) -> Call:
    return put_together(from_text(integers, text), tensors)


def _save(operator: Operator, ctx: Any, call: Call, results: Sequence[Tensor]) -> None:
    _autograd.save(ctx, operator, call, tuple(take_apart(call)[1]), results)


def _redispatch(operator: Operator, call: Call) -> Sequence[Tensor]:
    outline, tensors = take_apart(call)
    results: Sequence[Tensor] = _overload(operator.name)(list(tensors.values()), *to_text(outline))
    return results


def _sample(tensors: Sequence[Tensor], axes: Sequence[int | None], index: int) -> list[Tensor]:
    return [each if axis is None else each.select(axis, index) for each, axis in zip(tensors, axes, strict=True)]


def _register(operator: Operator) -> None:
    def run(tensors: list[Tensor], integers: list[int], call: str) -> list[Tensor]:
        return list(operator.run_in_graph(_call_of(tensors, integers, call)))

    def results(tensors: list[Tensor], integers: list[int], call: str) -> list[Tensor]:
        return list(operator.results(_call_of(tensors, integers, call)))

    def setup_context(ctx: Any, inputs: Any, output: Sequence[Tensor]) -> None:
        ctx.for_integers = None if inputs[1] else []  # PyTorch takes an empty list for one of tensors.
        _save(operator, ctx, _call_of(*inputs), output)

    def backward(ctx: Any, slopes: Sequence[Tensor | None]) -> tuple[object, ...]:
        return _autograd.gradients(ctx, ctx.needs_input_grad[0], slopes), ctx.for_integers, None

    def over_batch(info: Any, axes: Any, tensors: list[Tensor], integers: list[int], text: str) -> Any:
        leading = [each if axis is None else each.movedim(axis, 0) for each, axis in zip(tensors, axes[0], strict=True)]
        call = _call_of(leading, integers, text)
        batched = [path for path, axis in zip(take_apart(call)[1], axes[0], strict=True) if axis is not None]
        if (whole := operator.over_batch(call, batched, info.batch_size)) is not None:
            found = list(_redispatch(operator, whole))
        else:
            samples = (_sample(tensors, axes[0], index) for index in range(info.batch_size))
            each_result = zip(*(_overload(operator.name)(sample, integers, text) for sample in samples), strict=True)
            found = [torch.stack(parts) for parts in each_result]
        return found, [0] * len(found)

    defined = torch.library.custom_op(
        f"tilewright::{operator.name}", run, mutates_args=(), schema=f"({_ARGUMENTS}) -> Tensor[]"
    )
    defined.register_fake(results)
    defined.register_autograd(backward, setup_context=setup_context)
    defined.register_vmap(over_batch)


def _register_write(operator: Operator) -> None:
    def run(tensors: list[Tensor], integers: list[int], call: str, written: list[Tensor]) -> None:
        operator.run(_call_of([*written, *tensors], integers, call))

    def over_batch(info: Any, axes: Any, tensors: list[Tensor], integers: list[int], text: str, written: Any) -> Any:
        if None in axes[3]:
            raise RuntimeError(f"vmap: {operator.name} cannot write a whole batch into a tensor that is not batched")
        for index in range(info.batch_size):
            _overload(name)(_sample(tensors, axes[0], index), integers, text, _sample(written, axes[3], index))
        return None, None

    name, schema = f"{operator.name}_out", f"({_ARGUMENTS}, Tensor(a!)[] written) -> ()"
    torch.library.custom_op(f"tilewright::{name}", run, mutates_args=["written"], schema=schema).register_vmap(
        over_batch
    )


@functools.cache
def _transformable_function(operator: Operator) -> Any:
    """`torch.func` cannot use the backward pass that an operator is registered with."""

    def forward(outline: Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(_overload(operator.name)(list(tensors), *to_text(outline)))

    def setup_context(ctx: Any, inputs: Any, output: Sequence[Tensor]) -> None:
        _save(operator, ctx, put_together(inputs[0], inputs[1:]), output)

    def backward(ctx: Any, *slopes: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *_autograd.gradients(ctx, ctx.needs_input_grad[1:], slopes)

    members = {"forward": forward, "setup_context": setup_context, "backward": backward}
    return _autograd.function_class(operator.name, generate_vmap_rule=True, **members)


def dispatch(operator: Operator, call: Call) -> Sequence[Tensor]:
    if not torch._C._are_functorch_transforms_active():
        return _redispatch(operator, call)
    outline, tensors = take_apart(call)
    results: Sequence[Tensor] = _transformable_function(operator).apply(outline, *tensors.values())
    return results


def dispatch_write(operator: Operator, call: Call) -> None:
    written_first = Call(**dict(sorted(vars(call).items(), key=lambda item: not is_written(item[0]))))
    outline, tensors = take_apart(written_first)
    written = [tensors.pop(path) for path in list(tensors) if is_written(path)]
    with torch.no_grad():
        _overload(f"{operator.name}_out")(list(tensors.values()), *to_text(outline), written)


for _operator in OPERATORS.values():
    if type(_operator).results is not Operator.results:
        _register(_operator)
    if _operator.can_write:
        _register_write(_operator)
