"""Kernels without a dot, whose loads could wait for each other."""

import torch
import triton
import triton.language as tl

from ..inputs import bf16, f32, i64, randint, size
from ..registry import Idiom, idiom
from .inputs import randn, zeros


@triton.jit
def serial_merge(parts, logs, out, N):
    """A long loop with one small load a step, in too few programs to hide its latency."""
    d = tl.arange(0, 64)
    top, total, acc = float("-inf"), 0.0, tl.zeros((64,), tl.float32)
    for i in range(N):
        part = tl.load(parts + (tl.program_id(0) * N + i) * 64 + d)
        log = tl.load(logs + tl.program_id(0) * N + i)
        new_top = tl.maximum(top, log)
        shrink, weight = tl.exp(top - new_top), tl.exp(log - new_top)
        top, total, acc = new_top, total * shrink + weight, acc * shrink + weight * part
    tl.store(out + tl.program_id(0) * 64 + d, acc / total)


@idiom
def run_serial_merge() -> Idiom:
    P, N = size((128, 2048), (3, 10))
    parts, logs, out = randn(P, N, 64, dtype=f32), randn(P, N, dtype=f32), zeros(P, 64, dtype=f32)
    return (
        lambda: serial_merge[(P,)](parts, logs, out, N, num_warps=4),
        out,
        (logs.softmax(1)[..., None] * parts).sum(1),
    )


@triton.jit
def batched_matvec(vectors, matrices, out, N, K):
    """Each thread has eight independent vector loads a step, which pay only if all are in flight together."""
    r = tl.arange(0, 16)
    batch, rows = tl.program_id(0) * 16 + r, tl.program_id(1) * 16 + r
    acc = tl.zeros((16, 16), tl.float32)
    for k in range(0, K, 16):
        x = tl.load(vectors + batch[:, None] * K + (k + r)[None, :])
        w = tl.load(matrices + (batch[None, :, None] * N + rows[:, None, None]) * K + (k + r)[None, None, :])
        acc += tl.sum(w * x[None, :, :], 2)
    tl.store(out + batch[None, :] * N + rows[:, None], acc)


@idiom
def run_batched_matvec() -> Idiom:
    N, K = size((240, 480), (32, 32))
    x, w, out = randn(N, K, dtype=f32), randn(N, N, K, dtype=f32), zeros(N, N, dtype=f32)
    return lambda: batched_matvec[(N // 16, N // 16)](x, w, out, N, K, num_warps=4), out, (w * x[:, None]).sum(2)


@triton.jit
def masked_state_step(state, x, write, read, out, N, pitch):
    """A short program with several vector loads, each masked by a length that is an argument."""
    rows, n = tl.program_id(0) * 4 + tl.arange(0, 4), tl.arange(0, 128)
    at, shared = state + rows[:, None] * pitch + n[None, :], tl.program_id(0) // 16 * pitch + n
    old = tl.load(at, mask=n[None, :] < N, other=0.0).to(tl.float32)
    into = tl.load(write + shared, mask=n < N, other=0.0).to(tl.float32)
    back = tl.load(read + shared, mask=n < N, other=0.0).to(tl.float32)
    new = old * 0.5 + tl.load(x + rows)[:, None] * into[None, :]
    tl.store(at, new.to(tl.bfloat16), mask=n[None, :] < N)
    tl.store(out + rows, tl.sum(new * back[None, :], 1))


@idiom
def run_masked_state_step() -> Idiom:
    H, N = size(8192, 2), 128
    state, x, out = randn(H, 64, N, dtype=bf16), randn(H, 64, 1, dtype=f32), zeros(H, 64, dtype=f32)
    write, read = randn(H, 1, N, dtype=bf16), randn(H, 1, N, dtype=bf16)
    expected = ((state.float() * 0.5 + x * write) * read).sum(2)
    return lambda: masked_state_step[(H * 16,)](state, x, write, read, out, N, N, num_warps=4), out, expected


@triton.jit
def outer_product_recurrence(q, k, v, start, out, T, D):
    """One warp steps through time, and broadcasts three loaded vectors over a 32 x 32 state."""
    r = tl.arange(0, 32)
    state = tl.load(start + (tl.program_id(0) * 32 + r[None, :]) * 32 + r[:, None])
    at = tl.program_id(0) * T * 32 + r
    for _ in range(T):
        key = tl.load(k + at, mask=r < D, other=0.0)
        value = tl.load(v + at)
        query = tl.load(q + at, mask=r < D, other=0.0)
        state = state * 0.9 + value[:, None] * key[None, :]
        tl.store(out + at, tl.sum(state * query[None, :], 1))
        at += 32


@idiom
def run_outer_product_recurrence() -> Idiom:
    P, T = size((64, 1024), (2, 8))
    q, k, v = (randn(P, T, 32, dtype=f32) for _ in range(3))
    start, out = randn(P, 32, 32, dtype=f32), zeros(P, T, 32, dtype=f32)
    state, expected = start, []
    for t in range(T):
        state = state * 0.9 + k[:, t, :, None] * v[:, t, None, :]
        expected.append((state * q[:, t, :, None]).sum(1))
    return (
        lambda: outer_product_recurrence[(P,)](q, k, v, start, out, T, 32, num_warps=1),
        out,
        torch.stack(expected, 1),
    )


@triton.jit
def row_search(weights, targets, labels, out, N):
    """A reduction's result addresses a load of a few elements, whose value the loop carries."""
    rows = tl.program_id(0) * 8 + tl.arange(0, 8)
    left, found = tl.load(targets + rows), tl.load(labels + rows * N)
    for first in range(0, N, 128):
        tile = tl.load(weights + rows[:, None] * N + (first + tl.arange(0, 128))[None, :])
        sums = tl.cumsum(tile, 1)
        below = tl.sum((sums < left[:, None]).to(tl.int32), 1)
        is_here = (left > 0) & (below < 128)
        found = tl.where(is_here, tl.load(labels + rows * N + first + below, mask=is_here, other=0), found)
        left -= tl.max(sums, 1)
    tl.store(out + rows, found)


@idiom
def run_row_search() -> Idiom:
    M, N = size((32768, 1024), (16, 256))
    weights, targets = randint(8, M, N).float() + 1, randint(3 * N, M) + 0.5  # Sums are exact, and never tie.
    labels, out = randint(50000, M, N, dtype=i64), zeros(M, dtype=i64)
    expected = labels.gather(1, (weights.cumsum(1) < targets[:, None]).sum(1, keepdim=True))[:, 0]
    return lambda: row_search[(M // 8,)](weights, targets, labels, out, N, num_warps=8), out, expected
