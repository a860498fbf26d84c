"""Tutorial 3: a matrix product, with tile sizes that the autotuner chooses.

python examples/python/tuned_matmul.py [--save FOLDER] [--small]
"""

import argparse

import tilewright as tw
import tilewright.language as tl
import torch

DEVICE, DTYPE = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)

# The first launch with new values of the key compiles these side by side, times them, and keeps the winner in a file.
# One that is too large for the device is skipped. Warps and stages are left to the compiler.
TILES = [tw.Config({"TM": m, "TN": n, "TK": 64}) for m, n in ((128, 256), (128, 128), (64, 64))]


@tw.autotune(TILES, key=["m", "n", "k"])
@tw.jit
def matmul_kernel(
    c: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    TM: tl.constexpr,
    TN: tl.constexpr,
    TK: tl.constexpr,
) -> None:
    # Programs that run at the same time take tiles from a band of 8 rows of tiles, and so share operands in the cache.
    across = tl.cdiv(n, TN)
    tile_m, tile_n = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, tl.cdiv(m, TM), across, 8)
    rows = (tile_m * TM + tl.arange(0, TM))[:, None]
    columns = (tile_n * TN + tl.arange(0, TN))[None, :]

    total = tl.zeros((TM, TN), tl.float32)
    # The compiler turns this loop into a pipeline, in which later tiles load while the tensor cores work.
    for step in range(tl.cdiv(k, TK)):
        depth = step * TK + tl.arange(0, TK)
        left = tl.load(a + rows * k + depth[None, :], mask=(rows < m) & (depth[None, :] < k), other=0)
        right = tl.load(b + depth[:, None] * n + columns, mask=(depth[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    # The grid depends on the tile, so it is a function of the launch's arguments.
    launch = matmul_kernel[lambda chosen: (tw.cdiv(m, chosen["TM"]) * tw.cdiv(n, chosen["TN"]),)]
    launch(c, a.contiguous(), b.contiguous(), m, n, k)
    return c


def check() -> None:
    # Sums of small whole numbers are exact in any order.
    a, b = (torch.randint(-2, 3, shape, device=DEVICE).to(DTYPE) for shape in ((336, 208), (208, 528)))
    assert torch.equal(matmul(a, b), a @ b)
    print(f"The product matches PyTorch's. The tuner chose {matmul_kernel.best_config}.")


def speed(size: int, provider: str) -> float:
    a, b = torch.randn(2, size, size, device=DEVICE, dtype=DTYPE)
    function = matmul if provider == "tilewright" else torch.matmul
    milliseconds: float = tw.testing.do_bench(lambda: function(a, b), return_mode="median")
    return 2 * size**3 / milliseconds / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description="Checks and times a matrix product.")
    parser.add_argument("--save", default="", metavar="FOLDER", help="where the table and the plot go")
    parser.add_argument("--small", action="store_true", help="only two sizes")
    options = parser.parse_args()
    check()
    benchmark = tw.testing.Benchmark(
        x_names=["size"],
        x_vals=[1 << power for power in range(8, 10 if options.small else 14 if DEVICE == "cuda" else 12)],
        x_log=True,
        line_arg="provider",
        line_vals=["tilewright", "torch"],
        line_names=["Tilewright", "PyTorch"],
        ylabel="TFLOP/s",
        plot_name="tuned-matmul",
    )
    tw.testing.perf_report(benchmark)(speed).run(print_data=True, save_path=options.save)


if __name__ == "__main__":
    main()
