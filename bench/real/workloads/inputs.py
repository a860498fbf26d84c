"""Random inputs, at production sizes or at tiny ones."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from .registry import Step

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
f16, bf16, f32, fp8 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn
u8, i8, i32, i64 = torch.uint8, torch.int8, torch.int32, torch.int64

is_tiny = False
_Size = TypeVar("_Size")


def size(real: _Size, tiny: _Size) -> _Size:
    return tiny if is_tiny else real


def randn(*shape: int, dtype: torch.dtype = bf16, scale: float = 1.0) -> Tensor:
    drawn = torch.randn(shape, device=DEVICE, dtype=dtype if dtype.itemsize > 1 else bf16)
    return drawn.mul_(scale).to(dtype)


def rand(*shape: int) -> Tensor:
    return torch.rand(shape, device=DEVICE)


def randint(bound: int, *shape: int, dtype: torch.dtype = i32) -> Tensor:
    return torch.randint(bound, shape, device=DEVICE, dtype=dtype)


def randperm(count: int) -> Tensor:
    return torch.randperm(count, device=DEVICE)


def zeros(*shape: int, dtype: torch.dtype = bf16) -> Tensor:
    return torch.zeros(shape, device=DEVICE, dtype=dtype)


def ints(values: Sequence[int]) -> Tensor:
    return torch.tensor(values, device=DEVICE, dtype=i32)


def with_backward(forward: Callable[..., Any], *inputs: Tensor, clone: bool = False) -> Step:
    """`clone` is for kernels that overwrite their inputs or the incoming gradient."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    cotangents: list[Tensor] = []

    def spare(tensors: Sequence[Tensor]) -> list[Tensor]:
        return [x.clone() if clone else x for x in tensors]

    def step() -> list[Tensor]:
        result = forward(*spare(leaves))
        outs = list(result) if isinstance(result, (tuple, list)) else [result]
        if not cotangents:
            generator = torch.Generator(DEVICE).manual_seed(1)
            cotangents.extend(torch.randn(o.shape, device=DEVICE, generator=generator).to(o.dtype) for o in outs)
        kept = spare([out.detach() for out in outs])
        return kept + list(torch.autograd.grad(outs, leaves, spare(cotangents)))

    return step
