"""Operators under the names, and with the layouts, that Triton gave them in March 2021."""

from collections.abc import Sequence

from .._frameworks import Tensor
from ._conv import conv2d
from ._gemm import gemm


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return gemm(a, b)


def conv(a: Tensor, b: Tensor, pad: Sequence[int], stride: Sequence[int]) -> Tensor:
    """`a` is [batch, channel, height, width], and `b` is [channel, height, width, filter]."""
    filters = b.permute(3, 0, 1, 2) if hasattr(b, "permute") else b.transpose(3, 0, 1, 2)
    return conv2d(a, filters, stride=(stride[0], stride[1]), padding=(pad[0], pad[1]))
