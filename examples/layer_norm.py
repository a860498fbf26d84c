"""A Triton file as it would be in a PyTorch project. Tilewright reads the kernel, and steps over the rest."""

import torch
import triton
import triton.language as tl


@triton.jit
def mean_of(values, inside, count):
    return tl.sum(tl.where(inside, values, 0.0)) / count


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["width"])})
@triton.jit
def normalize(y, x, width, BLOCK: tl.constexpr, bias=None, eps=1e-5):
    lanes = tl.arange(0, BLOCK)
    inside = lanes < width
    at = tl.program_id(0) * width + lanes
    row = tl.load(x + at, mask=inside).to(tl.float32)
    row -= mean_of(row, inside, width)
    row *= tl.rsqrt(mean_of(row * row, inside, width) + eps)
    if bias is not None:
        row += tl.load(bias + lanes, mask=inside)
    tl.store(y + at, row, mask=inside)


def layer_norm(x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    y = torch.empty_like(x)
    normalize[(x.shape[0],)](y, x, x.shape[1], bias=bias)
    return y
