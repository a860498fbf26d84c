#!/usr/bin/env python3
"""Times one file of Triton kernels on Tilewright and on Triton, each at its best of one list of configurations."""

import argparse
import math
import runpy
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import tilewright as tw
import torch
from triton import TritonError, cdiv, next_power_of_2

sys.path.append(str(Path(__file__).resolve().parent.parent / "pytorch"))
import turns

Values = dict[str, Any]


@dataclass
class Problem:
    kernel: str
    make_arguments: Callable[[], Values]  # The first is the output.
    expected: Callable[[Values], torch.Tensor]
    configs: list[Values]
    grid: Callable[[Values], tuple[int, int]]
    noise: float = 0  # Of a mean output, where rounding on the way outweighs that of the result.


def normal(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def add(dtype: torch.dtype, n: int) -> Problem:
    return Problem(
        "add",
        lambda: {"z": normal(dtype, n), "x": normal(dtype, n), "y": normal(dtype, n), "n": n},
        lambda given: given["x"] + given["y"],
        [{"BLOCK": block, "num_warps": warps} for block, warps in ((1024, 4), (2048, 8), (4096, 8))],
        lambda config: (cdiv(n, config["BLOCK"]), 1),
    )


def softmax(dtype: torch.dtype, rows: int, width: int) -> Problem:
    block = next_power_of_2(width)
    return Problem(
        "softmax",
        lambda: {"y": normal(dtype, rows, width), "x": normal(dtype, rows, width), "width": width},
        lambda given: given["x"].float().softmax(1),
        [{"BLOCK": block, "num_warps": warps} for warps in ((1, 2, 4) if block <= 1024 else (4, 8, 16))],
        lambda config: (rows, 1),
    )


def rms_norm(dtype: torch.dtype, rows: int, width: int) -> Problem:
    def make_arguments() -> Values:
        y, x, weight = normal(dtype, rows, width), normal(dtype, rows, width), normal(dtype, width)
        return {"y": y, "x": x, "weight": weight, "width": width, "eps": 1e-5}

    return Problem(
        "rms_norm",
        make_arguments,
        lambda given: torch.nn.functional.rms_norm(given["x"].float(), (width,), given["weight"].float(), 1e-5),
        [{"BLOCK": block, "num_warps": warps} for block, warps in ((1024, 4), (2048, 8), (4096, 8))],
        lambda config: (rows, 1),
    )


def transpose(dtype: torch.dtype, rows: int, columns: int) -> Problem:
    return Problem(
        "transpose",
        lambda: {
            "y": normal(dtype, columns, rows),
            "x": normal(dtype, rows, columns),
            "rows": rows,
            "columns": columns,
        },
        lambda given: given["x"].T,
        [{"TILE": tile, "num_warps": warps} for tile, warps in ((32, 4), (64, 4), (64, 8), (128, 8))],
        lambda config: (cdiv(rows, config["TILE"]), cdiv(columns, config["TILE"])),
    )


def matmul(layout: str, m: int, n: int, k: int) -> Problem:
    def make_arguments() -> Values:
        a = normal(torch.bfloat16, m, k)
        b = normal(torch.bfloat16, n, k).T if layout == "NT" else normal(torch.bfloat16, k, n)
        strides = {"a_m": k, "a_k": 1, "b_k": b.stride(0), "b_n": b.stride(1)}
        return {"c": normal(torch.bfloat16, m, n), "a": a, "b": b, "M": m, "N": n, "K": k} | strides

    tiles = ((128, 256, 8, 3), (128, 256, 8, 4), (256, 128, 8, 4), (128, 128, 4, 4))
    return Problem(
        "matmul",
        make_arguments,
        lambda given: given["a"] @ given["b"],
        [{"TM": tm, "TN": tn, "TK": 64, "num_warps": warps, "num_stages": stages} for tm, tn, warps, stages in tiles],
        lambda config: (cdiv(m, config["TM"]) * cdiv(n, config["TN"]), 1),
    )


def attention(causal: bool, heads: int, tokens: int) -> Problem:
    def make_arguments() -> Values:
        tensors = {name: normal(torch.bfloat16, 1, heads, tokens, 128) for name in "oqkv"}
        return tensors | {"tokens": tokens, "scale": 128**-0.5, "CAUSAL": causal, "D": 128}

    tiles = ((128, 128, 8, 2), (128, 128, 8, 3), (128, 64, 8, 3), (64, 64, 4, 3))
    return Problem(
        "attention",
        make_arguments,
        lambda given: torch.nn.functional.scaled_dot_product_attention(
            given["q"], given["k"], given["v"], is_causal=causal
        ),
        [{"TM": tm, "TN": tn, "num_warps": warps, "num_stages": stages} for tm, tn, warps, stages in tiles],
        lambda config: (cdiv(tokens, config["TM"]), heads),
        noise=0.25,
    )


ROWS = [
    ("add f32 2^27", 0.95, add(torch.float32, 2**27)),
    ("add f16 2^27-1", 1.7, add(torch.float16, 2**27 - 1)),
    ("softmax f32 4096x781", 0.95, softmax(torch.float32, 4096, 781)),
    ("softmax f32 4096x12672", 0.95, softmax(torch.float32, 4096, 12672)),
    ("softmax bf16 4096x4096", 0.95, softmax(torch.bfloat16, 4096, 4096)),
    ("rms_norm bf16 16384x4096", 0.95, rms_norm(torch.bfloat16, 16384, 4096)),
    ("transpose f16 8192x8192", 0.95, transpose(torch.float16, 8192, 8192)),
    ("transpose f32 4099x8191", 0.95, transpose(torch.float32, 4099, 8191)),
    ("matmul NT 4096^3", 1.25, matmul("NT", 4096, 4096, 4096)),
    ("matmul NT 4096x14336x4096", 1.25, matmul("NT", 4096, 14336, 4096)),
    ("matmul NN 4096^3", 0.95, matmul("NN", 4096, 4096, 4096)),
    ("attention 64x4096x128", 1.15, attention(False, 64, 4096)),
    ("attention 64x4096x128, causal", 1.15, attention(True, 64, 4096)),
]


def on_tilewright(path: Path) -> Values:
    """The kernels of a file, for which `import triton` has given Tilewright."""
    with mock.patch.dict(sys.modules, {"triton": tw, "triton.language": tw.language}):
        return runpy.run_path(str(path))


def best_of(kernels: Values, problem: Problem, copies: list[Values]) -> tuple[Values, list[turns.Work]]:
    output = next(iter(copies[0].values()))
    expected = problem.expected(copies[0]).float()
    tolerance = 1e-4 if output.dtype == torch.float32 else 2e-2
    screened = []
    for config in problem.configs:
        try:
            kernel = kernels[problem.kernel][problem.grid(config)]
            launches: list[turns.Work] = [partial(kernel, **arguments, **config) for arguments in copies]
            output.fill_(math.nan)
            for launch in launches:
                launch()
            torch.testing.assert_close(
                output.float(),
                expected,
                rtol=tolerance,
                atol=(problem.noise or tolerance) * expected.abs().mean().item(),
            )
            burst = turns.on_gpu(launches, max(1, 8 // len(launches)))
            screened.append((statistics.median(burst() for _ in range(3)), config, launches))
        except (RuntimeError, TritonError, tw.Error) as error:
            print(f"    skipped {config}: {str(error)[:200]}", flush=True)
    return min(screened, key=lambda entry: entry[0])[1:]


def compare(problem: Problem, sides: list[Values]) -> tuple[tuple[float, float], list[Values]]:
    copies = [problem.make_arguments()]
    size = sum(value.nbytes for value in copies[0].values() if isinstance(value, torch.Tensor))
    copies += [problem.make_arguments() for _ in range(turns.copies_to_outrun_cache(size) - 1)]
    (our_config, ours), (their_config, theirs) = (best_of(kernels, problem, copies) for kernels in sides)
    return turns.take_turns(ours, theirs, "cuda"), [our_config, their_config]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="only the rows whose names contain one of these")
    parser.add_argument("--kernels", type=Path, default=Path(__file__).with_name("kernels.py"))
    options = parser.parse_args()
    sides = [on_tilewright(options.kernels), runpy.run_path(str(options.kernels))]
    torch.manual_seed(0)
    print(torch.cuda.get_device_name())
    print("| Work | Ours, us | Triton, us | Its time over ours | Target | Configurations |\n" + "|---" * 6 + "|")
    failures = 0
    for name, target, problem in ROWS:
        if options.only and not any(word in name for word in options.only):
            continue
        try:
            (ours, theirs), configs = compare(problem, sides)
            chosen = " and ".join(",".join(map(str, config.values())) for config in configs)
            print(
                f"| {name:28} | {ours * 1e6:.1f} | {theirs * 1e6:.1f} | {theirs / ours:.2f} | {target} | {chosen} |",
                flush=True,
            )
        except (AssertionError, RuntimeError, ValueError) as error:
            failures += 1
            print(f"{name:28}failed: {type(error).__name__}: {str(error)[:300]}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
