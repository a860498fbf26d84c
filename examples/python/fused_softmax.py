"""Tutorial 2: reductions, and what fusing gains.

    python examples/python/fused_softmax.py [--save FOLDER] [--small]

Softmax in five PyTorch operations passes over the matrix eight times. A program that holds a whole row reads it once and
writes it once.
"""

import argparse
from typing import Any

import tilewright as tw
import tilewright.language as tl
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@tw.jit
def forward_kernel(y: tl.tensor, x: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    # Past the row's end the tile holds minus infinity, which changes neither the maximum nor the sum.
    row = tl.load(x + at, mask=column < width, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    # A store converts to the type of the tensor.
    tl.store(y + at, weights / tl.sum(weights), mask=column < width)


@tw.jit
def backward_kernel(dx: tl.tensor, dy: tl.tensor, y: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    result = tl.load(y + at, mask=column < width, other=0).to(tl.float32)
    gradient = tl.load(dy + at, mask=column < width, other=0).to(tl.float32)
    tl.store(dx + at, result * (gradient - tl.sum(result * gradient)), mask=column < width)


def for_each_row(kernel: tw.JITFunction, *matrices: torch.Tensor) -> torch.Tensor:
    rows, width = matrices[0].shape
    result = matrices[0].new_empty(rows, width)
    # Each BLOCK is compiled once, so rounding it up lets many widths share a kernel.
    kernel[(rows,)](result, *(each.contiguous() for each in matrices), width, BLOCK=tw.next_power_of_2(width))
    return result


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        y = for_each_row(forward_kernel, x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return for_each_row(backward_kernel, gradients[0], *ctx.saved_tensors)


softmax: Any = Softmax.apply


def unfused(x: torch.Tensor) -> torch.Tensor:
    weights = (x - x.amax(1, keepdim=True)).exp()
    return weights / weights.sum(1, keepdim=True)


def check() -> None:
    x = torch.randn(1823, 781, device=DEVICE, requires_grad=True)
    gradient = torch.randn_like(x)
    ours, theirs = softmax(x), x.softmax(1)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, x, gradient), torch.autograd.grad(theirs, x, gradient))
    print("Softmax and its gradient match PyTorch's.")


def bandwidth(rows: int, width: int, provider: str) -> float:
    x = torch.randn(rows, width, device=DEVICE)
    function = {"tilewright": softmax, "torch": torch.nn.Softmax(1), "unfused": unfused}[provider]
    milliseconds: float = tw.testing.do_bench(lambda: function(x), return_mode="median")
    return 2 * x.nbytes / milliseconds / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description="Checks and times a fused softmax.")
    parser.add_argument("--save", default="", metavar="FOLDER", help="where the table and the plot go")
    parser.add_argument("--small", action="store_true", help="only two sizes")
    options = parser.parse_args()
    check()
    benchmark = tw.testing.Benchmark(
        x_names=["width"],
        x_vals=[781, 1001] if options.small else range(512, 12_545, 768),
        line_arg="provider",
        line_vals=["tilewright", "torch", "unfused"],
        line_names=["Tilewright", "torch.softmax", "Five operations"],
        ylabel="GB/s",
        plot_name="fused-softmax",
        args={"rows": 64 if options.small else 4096},
    )
    tw.testing.perf_report(benchmark)(bandwidth).run(print_data=True, save_path=options.save)


if __name__ == "__main__":
    main()
