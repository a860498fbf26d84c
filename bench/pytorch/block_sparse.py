#!/usr/bin/env python3
"""Times the block-sparse operators, which keep a random quarter of their blocks, against dense ones."""

import sys
from functools import partial

import tilewright as tw
import torch
from turns import Contest, Row, main

SIDE = 4096


def random_layout(block: int) -> torch.Tensor:
    blocks = SIDE // block
    return (torch.randperm(blocks**2, generator=torch.Generator().manual_seed(0)) % 4 == 0).view(1, blocks, blocks)


def product(mode: str, block: int) -> Contest:
    """Both sides count the operations of the dense product."""
    layout = random_layout(block)
    a, b = torch.randn(2, 1, 1, SIDE, SIDE, device="cuda", dtype=torch.bfloat16)
    left = a if mode == "sdd" else tw.testing.sparsify_tensor(a, layout, block)
    ours = partial(tw.ops.blocksparse.matmul(layout, block, mode), left, b)
    wanted = (
        tw.testing.sparsify_tensor(a @ b, layout, block)
        if mode == "sdd"
        else tw.testing.mask_tensor(a, layout, block) @ b
    )
    torch.testing.assert_close(ours(), wanted, rtol=0, atol=0.01 * wanted.abs().max().item())
    return Contest([ours], [partial(tw.ops.gemm, a[0, 0], b[0, 0])], "dense", 2 * SIDE**3 / 1e12, "TFLOP/s")


def softmax(block: int) -> Contest:
    layout = random_layout(block)
    x = torch.randn(16, int(layout.sum()), block, block, device="cuda", dtype=torch.bfloat16)
    ours = partial(tw.ops.blocksparse.softmax(layout, block), x)
    torch.testing.assert_close(ours().double().sum().item(), 16.0 * SIDE, rtol=0.01, atol=0)
    return Contest([ours], [partial(torch.abs, x, out=torch.empty_like(x))], "a copy", 2 * x.nbytes / 1e9, "GB/s")


ROWS = [
    Row("sparse by dense, 4096 cubed, blocks of 64", "cuda", 2.8, partial(product, "dsd", 64)),
    Row("sparse by dense, 4096 cubed, blocks of 128", "cuda", None, partial(product, "dsd", 128)),
    Row("a sparse result, 4096 cubed, blocks of 64", "cuda", 2.8, partial(product, "sdd", 64)),
    Row("softmax, 16 x 4096 x 4096, blocks of 64", "cuda", None, partial(softmax, 64)),
]

if __name__ == "__main__":
    sys.exit(main(__doc__, ROWS))
