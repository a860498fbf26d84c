"""A plain product whose sides are no multiples of its tiles."""

import triton
import triton.language as tl

from ..inputs import size
from ..registry import Idiom, idiom
from .inputs import product


@triton.jit
def ragged_product(a, b, c, M, N, K, WRAPS: tl.constexpr):
    """Rows and columns past the edge are masked, or wrap round by `%`."""
    group = tl.program_id(0) // (8 * tl.cdiv(N, 256))
    height = min(tl.cdiv(M, 128) - group * 8, 8)
    place = tl.program_id(0) % (8 * tl.cdiv(N, 256))
    rm = (group * 8 + place % height) * 128 + tl.arange(0, 128)
    rn = place // height * 256 + tl.arange(0, 256)
    rows, columns = (rm % M, rn % N) if WRAPS else (rm, rn)
    acc = tl.zeros((128, 256), tl.float32)
    for k in range(0, K, 64):
        rk = k + tl.arange(0, 64)
        in_a, in_b = rk[None, :] < K, rk[:, None] < K
        if not WRAPS:
            in_a, in_b = in_a & (rm[:, None] < M), in_b & (rn[None, :] < N)
        left = tl.load(a + rows[:, None] * K + rk[None, :], mask=in_a, other=0.0)
        acc += tl.dot(left, tl.load(b + rk[:, None] * N + columns[None, :], mask=in_b, other=0.0))
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.float16), mask=(rm[:, None] < M) & (rn[None, :] < N))


def _ragged(n: int, wraps: bool) -> Idiom:
    a, b, c, expected = product(n, n, n)
    grid = (triton.cdiv(n, 128) * triton.cdiv(n, 256),)
    return lambda: ragged_product[grid](a, b, c, n, n, n, wraps, num_warps=8, num_stages=3), c, expected


@idiom
def run_masked_edges() -> Idiom:
    return _ragged(size(4000, 272), wraps=False)


@idiom
def run_wrapped_edges() -> Idiom:
    return _ragged(size(4000, 272), wraps=True)


@idiom
def run_odd_rows() -> Idiom:
    return _ragged(size(4095, 271), wraps=False)
