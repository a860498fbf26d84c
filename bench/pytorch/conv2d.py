#!/usr/bin/env python3
"""Times conv2d against cuDNN, which is allowed to choose its algorithm by trial."""

import sys
from functools import partial

import tilewright as tw
import torch
from turns import Contest, Row, copies_to_outrun_cache, main


def layer(side: int, channels: int, filters: int, window: int = 3, stride: int = 1, nhwc: bool = True) -> Contest:
    def normal(*shape: int) -> torch.Tensor:
        order = torch.channels_last if nhwc else torch.contiguous_format
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16).contiguous(memory_format=order)

    def operands() -> tuple[torch.Tensor, torch.Tensor]:
        return normal(64, channels, side, side), normal(filters, channels, window, window)

    copies = [operands() for _ in range(copies_to_outrun_cache(sum(x.nbytes for x in operands())))]
    ours, peer = (
        [partial(convolve, x, w, stride=stride, padding=window // 2) for x, w in copies]
        for convolve in (tw.ops.conv2d, torch.conv2d)
    )
    wanted = peer[0]()
    torch.testing.assert_close(ours[0](), wanted, rtol=0, atol=0.01 * wanted.abs().max().item())
    return Contest(ours, peer, "cuDNN", 2 * wanted.numel() * channels * window**2 / 1e12, "TFLOP/s")


ROWS = [
    *(
        Row(f"3x3, {side}x{side}, {channels} channels", "cuda", 0.75, partial(layer, side, channels, channels))
        for side, channels in ((56, 64), (28, 128), (14, 256), (7, 512))
    ),
    Row("7x7 by 2, 224x224, 3 to 64", "cuda", None, partial(layer, 224, 3, 64, 7, 2)),
    Row("1x1, 28x28, 512 to 128", "cuda", None, partial(layer, 28, 512, 128, 1)),
    Row("NCHW, 3x3, 28x28, 128 to 128", "cuda", None, partial(layer, 28, 128, 128, nhwc=False)),
]

if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    sys.exit(main(__doc__, ROWS))
