"""The idioms' inputs are in f16 unless they say otherwise."""

import functools

import torch
from torch import Tensor

from .. import inputs
from ..inputs import f16

randn = functools.partial(inputs.randn, dtype=f16)
zeros = functools.partial(inputs.zeros, dtype=f16)


def spread(scales: Tensor, rows: int, columns: int) -> Tensor:
    return scales.repeat_interleave(rows, 0).repeat_interleave(columns, 1)


def product(M: int, N: int, K: int, dtype: torch.dtype = f16) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Two operands, an output, and what it should come to hold."""
    a, b = randn(M, K), randn(K, N, scale=K**-0.5)
    return a, b, zeros(M, N, dtype=dtype), a.float() @ b.float()
