"""Run through the drop-in: an optimizer and torch.compile, round a Triton kernel."""

import sys

import torch
import torch._inductor.config
import triton
import triton.language as tl
from torch.utils._triton import has_triton, has_triton_package

DEVICE = sys.argv[1]
assert has_triton_package() and (has_triton() or DEVICE == "cpu")


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=["n"])
@triton.jit
def multiply(out, x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * tl.load(y + i, mask=i < n), mask=i < n)


def product(x, y):
    out = torch.empty_like(x)
    multiply[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](out, x, y, x.numel())
    return out


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return product(x, x)

    @staticmethod
    def backward(ctx, gradient):
        return 2 * product(ctx.saved_tensors[0], gradient.contiguous())


@torch.library.triton_op("beside::product", mutates_args=())
def product_operator(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    torch.library.wrap_triton(multiply)[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](out, x, y, x.numel())
    return out


def loss_with(square):
    return lambda weight: (square(weight.sin() + 1).cos() * 3).sum()


def train(loss):
    weight = torch.nn.Parameter(torch.linspace(-1, 1, 200, device=DEVICE))
    optimizer = torch.optim.AdamW([weight], lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        loss(weight).backward()
        optimizer.step()
    return weight


expected = train(loss_with(torch.square))
torch.testing.assert_close(train(loss_with(Square.apply)), expected)
torch._inductor.config.cpu_backend = "triton"
torch.testing.assert_close(train(torch.compile(loss_with(Square.apply), fullgraph=True)), expected)
x = torch.rand(100, device=DEVICE)
for multiply_by in (product, product_operator):
    whole = torch.compile(lambda x, by=multiply_by: by(x + 1, x) + 2, fullgraph=True)
    torch.testing.assert_close(whole(x), (x + 1) * x + 2)
