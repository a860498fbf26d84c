"""Kernels without a dot, whose tiles are large enough to be spread over a cluster."""

import triton
import triton.language as tl

from ..inputs import size
from ..registry import Idiom, idiom
from .inputs import randn, zeros


@triton.jit
def big_transpose(x, out, M, N):
    """A tile of more than 16,384 elements is loaded along one axis and stored along the other."""
    rm = tl.program_id(0) * 128 + tl.arange(0, 128)
    rn = tl.program_id(1) * 256 + tl.arange(0, 256)
    tl.store(out + rn[None, :] * M + rm[:, None], tl.load(x + rm[:, None] * N + rn[None, :]))


@idiom
def run_big_transpose() -> Idiom:
    M, N = size((8192, 4096), (256, 256))
    x, out = randn(M, N), zeros(N, M)
    return lambda: big_transpose[(M // 128, N // 256)](x, out, M, N), out, x.T


@triton.jit
def big_tile_atomics(x, w, out, K):
    """An oversized, mostly masked tile is reduced to a vector, which `atomic_add` adds with its default ordering."""
    token, rn, rk = tl.program_id(1), tl.arange(0, 256), tl.program_id(0) * 256 + tl.arange(0, 256)
    tile = tl.load(w + rn[:, None] * K + rk[None, :], mask=rk[None, :] < K, other=0.0)
    row = tl.load(x + token * K + rk, mask=rk < K, other=0.0)
    tl.atomic_add(out + token * 256 + rn, tl.sum(tile * row[None, :], 1))


@idiom
def run_big_tile_atomics() -> Idiom:
    B, K, splits = size((256, 1024, 16), (2, 512, 3))
    x, w, out = randn(B, K), randn(256, K, scale=K**-0.5), zeros(B, 256)
    return lambda: big_tile_atomics[(splits, B)](x, w, out, K), out, x.float() @ w.float().T
