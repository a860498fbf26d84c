"""Backward passes for operators, without importing PyTorch before the user has."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ._frameworks import Tensor


def is_recording(*values: object) -> bool:
    """Whether autograd would follow an operation on these."""
    for value in values:
        if getattr(value, "requires_grad", False):
            torch = sys.modules.get("torch")
            return torch is not None and torch.is_grad_enabled()
    return False


class Function:
    """Written as a `torch.autograd.Function` is, with static `forward` and `backward`. It has no second derivative."""

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *arguments: object) -> Any:
        return _in_torch(cls.__name__.lstrip("_"), cls.forward, cls.backward).apply(*arguments)


@functools.cache
def _in_torch(name: str, forward: Callable[..., Any], backward: Callable[..., Any]) -> Any:
    autograd = sys.modules["torch"].autograd
    once = autograd.function.once_differentiable(backward)
    return type(name, (autograd.Function,), {"forward": staticmethod(forward), "backward": staticmethod(once)})


class _NoBackward(Function):
    @staticmethod
    def forward(ctx: Any, name: str, compute: Callable[[], Tensor], *inputs: object) -> Tensor:
        ctx.operator = name
        return compute()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> None:
        raise NotImplementedError(f"tilewright.ops.{ctx.operator} has no backward pass")


def without_backward(name: str, compute: Callable[[], Tensor], *inputs: object) -> Tensor:
    """The result of `compute`. A backward pass that reaches it fails, rather than leave `inputs` without gradients."""
    return _NoBackward.apply(name, compute, *inputs) if is_recording(*inputs) else compute()
