#!/usr/bin/env python3
"""Times conv2d against cuDNN, which is allowed to choose its algorithm by trial."""

import math
import sys
from functools import partial

import tilewright as tw
import torch
from turns import Contest, Row, copies_to_outrun_cache, main


def normal(*shape: int, nhwc: bool = True) -> torch.Tensor:
    order = torch.channels_last if nhwc else torch.contiguous_format
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16).contiguous(memory_format=order)


def check(got: torch.Tensor, wanted: torch.Tensor) -> None:
    torch.testing.assert_close(got, wanted, rtol=0, atol=0.01 * wanted.abs().max().item())


def layer(
    side: int, channels: int, filters: int, window: int = 3, stride: int = 1, nhwc: bool = True, groups: int = 1
) -> Contest:
    def operands() -> tuple[torch.Tensor, torch.Tensor]:
        return normal(64, channels, side, side, nhwc=nhwc), normal(
            filters, channels // groups, window, window, nhwc=nhwc
        )

    copies = [operands() for _ in range(copies_to_outrun_cache(sum(x.nbytes for x in operands())))]
    ours, peer = (
        [partial(convolve, x, w, stride=stride, padding=window // 2, groups=groups) for x, w in copies]
        for convolve in (tw.ops.conv2d, torch.conv2d)
    )
    wanted = peer[0]()
    check(ours[0](), wanted)
    return Contest(ours, peer, "cuDNN", 2 * wanted.numel() * channels / groups * window**2 / 1e12, "TFLOP/s")


def gradient(of_x: bool, side: int, channels: int, stride: int = 1, groups: int = 1, batch: int = 64) -> Contest:
    """Of a 3 x 3 layer. Autograd would run on a stream that is not being captured, so both sides are called directly."""
    out_side = (side - 1) // stride + 1
    shapes = (batch, channels, out_side, out_side), (batch, channels, side, side), (channels, channels // groups, 3, 3)
    count = copies_to_outrun_cache(2 * sum(math.prod(shape) for shape in shapes))
    copies = [[normal(*shape) for shape in shapes] for _ in range(count)]

    def our_pass(dy: torch.Tensor, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        like, factor = (x, w) if of_x else (w, x)
        result: torch.Tensor = tw._core.conv.gradient(of_x, like, dy, factor, stride, 1, 1, groups, False)
        return result

    def their_pass(*tensors: torch.Tensor) -> torch.Tensor:
        settings = None, [stride] * 2, [1, 1], [1, 1], False, [0, 0], groups, [of_x, not of_x, False]
        result: torch.Tensor = torch.ops.aten.convolution_backward(*tensors, *settings)[0 if of_x else 1]
        return result

    ours, peer = ([partial(one, *tensors) for tensors in copies] for one in (our_pass, their_pass))
    check(ours[0](), peer[0]())
    return Contest(ours, peer, "cuDNN", 2 * math.prod(shapes[0]) * channels / groups * 9 / 1e12, "TFLOP/s")


RESNET = (56, 64), (28, 128), (14, 256), (7, 512)
ROWS = [
    *(
        Row(f"3x3, {side}x{side}, {channels} channels", "cuda", 0.75, partial(layer, side, channels, channels))
        for side, channels in RESNET
    ),
    Row("7x7 by 2, 224x224, 3 to 64", "cuda", None, partial(layer, 224, 3, 64, 7, 2)),
    Row("1x1, 28x28, 512 to 128", "cuda", None, partial(layer, 28, 512, 128, 1)),
    Row("NCHW, 3x3, 28x28, 128 to 128", "cuda", None, partial(layer, 28, 128, 128, nhwc=False)),
    Row("3x3, 28x28, 256 channels in 8 groups", "cuda", None, partial(layer, 28, 256, 256, groups=8)),
    Row("3x3, 28x28, 256 channels, depthwise", "cuda", None, partial(layer, 28, 256, 256, groups=256)),
    *(
        Row(f"gradient of {name}, {words}", "cuda", target, partial(gradient, name == "x", *sizes))
        for name in "xw"
        for words, target, sizes in (
            *((f"{side}x{side}, {channels} channels", 0.9, (side, channels)) for side, channels in RESNET),
            ("56x56 by 2, 128 channels", None, (56, 128, 2)),
            ("56x56, 128 channels, 8 images", None, (56, 128, 1, 1, 8)),
            ("28x28, 256 channels, depthwise", None, (28, 256, 1, 256)),
        )
    ),
]

if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    sys.exit(main(__doc__, ROWS))
