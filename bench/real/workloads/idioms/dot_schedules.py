"""Loops that multiply, and that count on several programs sharing a multiprocessor."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from ..inputs import DEVICE, bf16, f32, size
from ..registry import Idiom, idiom
from .inputs import product, randn, zeros


@triton.jit
def one_warp_solve(x, out, K):
    """One warp a program: a 16 x 16 dot in a short loop, then a long serial solve on its result."""
    r = tl.arange(0, 16)
    rows = tl.program_id(0) * 16 + r
    gram = tl.zeros((16, 16), tl.float32)
    for k in range(0, K, 64):
        tile = tl.load(x + rows[:, None] * K + (k + tl.arange(0, 64))[None, :])
        gram += tl.dot(tile, tl.trans(tile))
    upper = tl.where(r[:, None] < r[None, :], gram, 0.0)
    inverse = (r[:, None] == r[None, :]).to(tl.float32)
    for i in range(1, 16):
        column = tl.sum(tl.where(r[None, :] == i, upper, 0.0), 1)
        inverse -= tl.where(r[:, None] == i, tl.sum(column[:, None] * inverse, 0)[None, :], 0.0)
    tl.store(out + rows[:, None] * 16 + r[None, :], inverse)


@idiom
def run_one_warp_solve() -> Idiom:
    P, K = size(16384, 4), 128
    x, out = randn(P, 16, K, dtype=bf16, scale=0.15), zeros(P, 16, 16, dtype=f32)
    lower, eye = (x.float() @ x.float().mT).tril(-1), torch.eye(16, device=DEVICE)
    inverse = eye
    for _ in range(15):
        inverse = eye - lower @ inverse
    return lambda: one_warp_solve[(P,)](x, out, K, num_warps=1, num_stages=3), out, inverse


@triton.jit
def short_dot_loop(w, v, out):
    """Very many two-warp programs, each with at most three small dots and then a loop with none."""
    chunk, part = tl.program_id(0) // 4, tl.program_id(0) % 4
    r, d = tl.arange(0, 16), tl.arange(0, 64)
    rows = chunk * 64 + part * 16 + r
    acc = tl.zeros((16, 64), tl.float32)
    for j in range(part):
        weights = tl.load(w + rows[:, None] * 64 + (j * 16 + r)[None, :])
        acc += tl.dot(weights, tl.load(v + (chunk * 64 + j * 16 + r)[:, None] * 64 + d[None, :]))
    for j in range(part * 16, part * 16 + 16):
        column = tl.load(w + rows * 64 + j).to(tl.float32)
        row = tl.load(v + (chunk * 64 + j) * 64 + d).to(tl.float32)
        acc += tl.where(part * 16 + r[:, None] >= j, column[:, None] * row[None, :], 0.0)
    tl.store(out + rows[:, None] * 64 + d[None, :], acc)


@idiom
def run_short_dot_loop() -> Idiom:
    C = size(4096, 2)
    w, v, out = randn(C, 64, 64), randn(C, 64, 64), zeros(C, 64, 64, dtype=f32)
    return lambda: short_dot_loop[(C * 4,)](w, v, out, num_warps=2, num_stages=2), out, w.float().tril() @ v.float()


@triton.jit
def shallow_stages(a, b, c, N, K):
    """A plain product with 128 x 128 x 32 tiles, four warps and three stages, which counts on three blocks sharing."""
    rm = tl.program_id(0) * 128 + tl.arange(0, 128)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 32):
        rk = k + tl.arange(0, 32)
        acc += tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rk[:, None] * N + rn[None, :]))
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.float16))


@idiom
def run_shallow_stages() -> Idiom:
    N = size(3584, 256)
    a, b, c, expected = product(N, N, N)
    return lambda: shallow_stages[(N // 128, N // 128)](a, b, c, N, N, num_warps=4, num_stages=3), c, expected


@triton.jit
def narrow_attention(q, k, v, out, T):
    """Attention with 64 features and 64 x 64 tiles on four warps, through tensor descriptors."""
    head = tl.program_id(1) * T
    queries = q.load([head + tl.program_id(0) * 64, 0])
    top = tl.full((64,), float("-inf"), tl.float32)
    total = tl.zeros((64,), tl.float32)
    acc = tl.zeros((64, 64), tl.float32)
    for t in range(0, T, 64):
        scores = tl.dot(queries, tl.trans(k.load([head + t, 0]))) * (0.125 * 1.44269504)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), v.load([head + t, 0]), acc * shrink[:, None])
        top = new_top
    out.store([head + tl.program_id(0) * 64, 0], (acc / total[:, None]).to(tl.float16))


@idiom
def run_narrow_attention() -> Idiom:
    H, T = size((64, 2048), (2, 128))
    q, k, v, out = randn(H, T, 64), randn(H, T, 64), randn(H, T, 64), zeros(H, T, 64)
    expected = torch.stack([(q[h].float() @ k[h].float().T * 0.125).softmax(1) @ v[h].float() for h in range(H)])
    tiles = [TensorDescriptor.from_tensor(x.view(H * T, 64), [64, 64]) for x in (q, k, v, out)]
    return lambda: narrow_attention[(T // 64, H)](*tiles, T, num_warps=4, num_stages=3), out, expected
