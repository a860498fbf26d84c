#!/usr/bin/env python3
"""The host's time for operators with next to no work, on PyTorch's CPU tensors."""

import functools
import statistics
import timeit
from collections.abc import Callable

import tilewright as tw
import torch

CALLS_IN_BURST = 1000
TURNS = 101


def row(name: str, ours: Callable[[], torch.Tensor], peer: Callable[[], torch.Tensor], target: str = "") -> None:
    torch.testing.assert_close(ours(), peer())
    turns = [[timeit.timeit(side, number=CALLS_IN_BURST) for side in (ours, peer)] for _ in range(TURNS)]
    our_time, peer_time = (1e6 * statistics.median(times) / CALLS_IN_BURST for times in zip(*turns, strict=True))
    print(f"| {name} | {our_time:.2f} us | {peer_time:.2f} us | {our_time / peer_time:.2f} | {target} |")


def main() -> None:
    x, w, bind = torch.randn(8, 8), torch.randn(8, 8), functools.partial
    print("| 8 x 8, f32 | Tilewright | PyTorch | Ratio | Target |\n|---|---|---|---|---|")
    row("`gemm`, and `torch.mm`", bind(tw.ops.gemm, x, w), bind(torch.mm, x, w), "at most 2")
    row("`softmax`", bind(tw.ops.softmax, x), bind(torch.softmax, x, -1))
    row("`map`, and `torch.add`", bind(tw.ops.map, "x + w", x=x, w=w), bind(torch.add, x, w))


if __name__ == "__main__":
    main()
