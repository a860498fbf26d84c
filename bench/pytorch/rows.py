"""The row operators against PyTorch's, on the CPU."""

import functools
import sys
from collections.abc import Callable, Iterator

import tilewright as tw
import torch
from torch.nn import functional
from turns import Contest, Row, main

ROWS = 4096
Side = Callable[[], torch.Tensor]


def sides(width: int) -> dict[str, tuple[Side, Side]]:
    x, weight, bias = torch.randn(ROWS, width), torch.randn(width), torch.randn(width)
    out, labels = torch.full_like(x, torch.nan), torch.randint(width, (ROWS,))
    return {
        "softmax": (lambda: tw.ops.softmax(x), lambda: torch.softmax(x, -1)),
        "softmax with out": (lambda: tw.ops.softmax(x, out=out), lambda: torch.softmax(x, -1, out=out)),
        "layer_norm": (
            lambda: tw.ops.layer_norm(x, weight, bias),
            lambda: functional.layer_norm(x, [width], weight, bias),
        ),
        "rms_norm": (lambda: tw.ops.rms_norm(x, weight), lambda: functional.rms_norm(x, [width], weight, 1e-5)),
        "cross_entropy": (
            lambda: tw.ops.cross_entropy(x, labels),
            lambda: functional.cross_entropy(x, labels, reduction="none"),
        ),
    }


def contest(name: str, width: int) -> Contest:
    ours, theirs = sides(width)[name]
    result = ours().clone()
    torch.testing.assert_close(result, theirs())
    return Contest([ours], [theirs], "PyTorch", 4e-9 * (ROWS * width + result.numel()), "GB/s")


def rows() -> Iterator[Row]:
    for name in sides(1):
        for width in (781, 4096):
            target = 1.5 if name.startswith("softmax") else None
            yield Row(f"{name} f32 {ROWS} x {width}", "cpu", target, functools.partial(contest, name, width))


if __name__ == "__main__":
    sys.exit(main(__doc__, rows()))
