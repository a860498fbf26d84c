"""Backward passes for operators, without importing PyTorch before the user has."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ClassVar

from ._frameworks import PyTorch, Tensor
from .errors import CallError

_adapter = functools.cache(PyTorch)


def is_recording(*values: object) -> bool:
    """Whether autograd would follow an operation on these."""
    for value in values:
        if getattr(value, "requires_grad", False):
            torch = sys.modules.get("torch")
            return torch is not None and torch.is_grad_enabled()
    return False


def refuse_write(name: str, tensor: Tensor | None) -> None:
    """For a call that autograd follows. Only integers, which have no gradient, may go into the caller's tensor."""
    is_torchs = isinstance(tensor, sys.modules["torch"].Tensor)
    if tensor is not None and (not is_torchs or tensor.is_floating_point() or tensor.is_complex()):
        raise CallError(f"an input requires grad, and autograd cannot follow a write to '{name}': use torch.no_grad()")


class Function:
    """Written as a `torch.autograd.Function` is, with static `forward` and `backward`."""

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    has_second_derivative: ClassVar[bool] = False
    """Whether autograd can follow all that `backward` does."""

    @classmethod
    def apply(cls, *arguments: object) -> Any:
        # The trace would hold this call's closures, and with them its tensors.
        if _adapter().has_signs_of_tracer() and (tracer := _adapter().tracer()):
            raise CallError(f"{tracer} cannot follow an operator: wrap the call in a torch.library.custom_op")
        for argument in arguments:
            if not isinstance(argument, sys.modules["torch"].Tensor) and hasattr(argument, "__dlpack__"):
                kind = type(argument).__name__
                raise CallError(
                    f"an input requires grad, so all must be PyTorch's tensors, but one is of the type {kind}"
                )
        return _in_torch(cls.__name__.lstrip("_"), cls.forward, cls.backward, cls.has_second_derivative).apply(
            *arguments
        )


class _Unpacked:
    """A backward pass's context with its saved tensors at hand, since a checkpoint gives them out only once."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self.saved_tensors = ctx.saved_tensors

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)


@functools.cache
def _in_torch(name: str, forward: Callable[..., Any], backward: Callable[..., Any], is_followed: bool) -> Any:
    torch = sys.modules["torch"]

    def run_backward(ctx: Any, *given: Tensor) -> Any:
        # PyTorch may pass zeros that have no memory.
        gradients = [each.clone() if each is not None and each._is_zerotensor() else each for each in given]
        if is_followed:
            return backward(ctx, *gradients)
        # `once_differentiable` lets a second pass go by in silence unless the incoming gradients require grad.
        unpacked = _Unpacked(ctx)
        sources = (*gradients, *unpacked.saved_tensors)
        return without_backward(f"the gradient of {name}", lambda: backward(unpacked, *gradients), *sources)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(run_backward)}
    return type(name, (torch.autograd.Function,), methods)


class _NoBackward(Function):
    @staticmethod
    def forward(ctx: Any, what: str, compute: Callable[[], Tensor], *inputs: object) -> Tensor:
        ctx.what = what
        return compute()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> None:
        raise no_backward(ctx.what)


def no_backward(what: str) -> NotImplementedError:
    return NotImplementedError(f"tilewright has no backward pass for {what}")


def without_backward(what: str, compute: Callable[[], Tensor], *inputs: object) -> Tensor:
    """The result of `compute`. A backward pass that reaches it fails, rather than leave `inputs` without gradients."""
    return _NoBackward.apply(what, compute, *inputs) if is_recording(*inputs) else compute()
