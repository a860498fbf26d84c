"""Tutorial 1: a first kernel, as a PyTorch operation with a backward pass.

python examples/python/vector_add.py [--save FOLDER] [--small]
"""

import argparse
from typing import Any

import tilewright as tw
import tilewright.language as tl
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


# A kernel is one program, which a launch runs once for each point of a grid. This one adds one block of elements.
# A tensor arrives as a pointer to its first element. A constexpr is compiled in, so it can be a tile's size.
@tw.jit
def add_kernel(z: tl.tensor, x: tl.tensor, y: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    # The last block may reach past the end. Its mask keeps it from touching memory there.
    live = i < n
    tl.store(z + i, tl.load(x + i, mask=live) + tl.load(y + i, mask=live), mask=live)


class Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x, y = x.contiguous(), y.contiguous()
        z = torch.empty_like(x)
        # The launch goes where the tensors live, on PyTorch's current stream. The first one compiles.
        add_kernel[(tw.cdiv(z.numel(), 1024),)](z, x, y, z.numel(), BLOCK=1024)
        return z

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return gradients[0], gradients[0]


add: Any = Add.apply


def check() -> None:
    x, y = (torch.randn(98_432, device=DEVICE, requires_grad=True) for _ in range(2))
    gradient = torch.randn_like(x)
    torch.testing.assert_close(add(x, y), x + y)
    torch.testing.assert_close(torch.autograd.grad(add(x, y), (x, y), gradient), (gradient, gradient))
    print("The sum and its gradients match PyTorch's.")


def bandwidth(size: int, provider: str) -> list[float]:
    x, y = torch.randn(2, size, device=DEVICE)
    function = add if provider == "tilewright" else torch.add
    # The median, and the times that make the low and the high edge of the plot's band.
    milliseconds = tw.testing.do_bench(lambda: function(x, y), quantiles=[0.5, 0.8, 0.2])
    return [3 * x.nbytes / each / 1e6 for each in milliseconds]


def main() -> None:
    parser = argparse.ArgumentParser(description="Checks and times a vector add.")
    parser.add_argument("--save", default="", metavar="FOLDER", help="where the table and the plot go")
    parser.add_argument("--small", action="store_true", help="only two sizes")
    options = parser.parse_args()
    check()
    benchmark = tw.testing.Benchmark(
        x_names=["size"],
        x_vals=[1 << power for power in range(12, 14 if options.small else 27)],
        x_log=True,
        line_arg="provider",
        line_vals=["tilewright", "torch"],
        line_names=["Tilewright", "PyTorch"],
        ylabel="GB/s",
        plot_name="vector-add",
    )
    tw.testing.perf_report(benchmark)(bandwidth).run(print_data=True, save_path=options.save)


if __name__ == "__main__":
    main()
