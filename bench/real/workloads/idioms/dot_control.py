"""Products under control flow that a pipeline must see through."""

import torch
import triton
import triton.language as tl

from ..inputs import DEVICE, i32, ints, size
from ..registry import Idiom, idiom
from .inputs import product, randn, zeros


@triton.jit
def _tile_product(a, b, c, M, N, K, tile):
    """The sums of one 128 x 128 tile, where they belong, and which of them exist."""
    rm = tile // (N // 128) * 128 + tl.arange(0, 128)
    rn = tile % (N // 128) * 128 + tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        rk = k + tl.arange(0, 64)
        left = tl.load(a + rm[:, None] * K + rk[None, :], mask=rm[:, None] < M, other=0.0)
        acc += tl.dot(left, tl.load(b + rk[:, None] * N + rn[None, :]))
    return acc.to(tl.float16), c + rm[:, None] * N + rn[None, :], rm[:, None] < M


@triton.jit
def plain_product(a, b, c, M, N, K):
    """One tile a program, which the next three vary."""
    sums, at, inside = _tile_product(a, b, c, M, N, K, tl.program_id(0))
    tl.store(at, sums, mask=inside)


@idiom
def run_plain_product() -> Idiom:
    N = size(3584, 256)
    a, b, c, expected = product(N, N, N)
    return lambda: plain_product[((N // 128) ** 2,)](a, b, c, N, N, N), c, expected


@triton.jit
def work_queue(a, b, c, queue, M, N, K):
    """Programs take tiles from a counter until none is left."""
    tile = tl.atomic_add(queue, 1, sem="relaxed")
    while tile < tl.cdiv(M, 128) * (N // 128):
        sums, at, inside = _tile_product(a, b, c, M, N, K, tile)
        tl.store(at, sums, mask=inside)
        tile = tl.atomic_add(queue, 1, sem="relaxed")


@idiom
def run_work_queue() -> Idiom:
    N, programs = size((3584, 264), (256, 3))
    a, b, c, expected = product(N, N, N)
    return lambda: work_queue[(programs,)](a, b, c, zeros(1, dtype=i32), N, N, N), c, expected


@triton.jit
def expert_by_sum(a, b, c, ends, M, N, K):
    """A reduction picks the matrix."""
    expert = tl.sum((tl.load(ends + tl.arange(0, 64)) <= tl.program_id(0)).to(tl.int32))
    sums, at, inside = _tile_product(a, b + expert * N * K, c, M, N, K, tl.program_id(0))
    tl.store(at, sums, mask=inside)


@idiom
def run_expert_by_sum() -> Idiom:
    E, rows, N = size((16, 512, 2048), (2, 128, 128))
    a, b, c = randn(E, rows, N), randn(E, N, N, scale=N**-0.5), zeros(E, rows, N)
    tiles = rows // 128 * (N // 128)
    ends = ints([tiles * (expert + 1) for expert in range(64)])
    return lambda: expert_by_sum[(E * tiles,)](a, b, c, ends, E * rows, N, N), c, a.float() @ b.float()


@triton.jit
def persistent_atomics(a, b, c, M, N, K):
    """Each program adds one tile after another to memory, in f16."""
    for tile in range(tl.program_id(0), tl.cdiv(M, 128) * (N // 128), tl.num_programs(0)):
        sums, at, inside = _tile_product(a, b, c, M, N, K, tile)
        tl.atomic_add(at, sums, mask=inside)


@idiom
def run_persistent_atomics() -> Idiom:
    N, programs = size((3584, 132), (256, 3))
    a, b, c, expected = product(N, N, N)
    return lambda: persistent_atomics[(programs,)](a, b, c, N, N, N), c, expected


@triton.jit
def persistent_descriptors(a, b, c, M, N, K):
    """Descriptors are made in the kernel, and serve one tile after another."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [256, 64])
    out = tl.make_tensor_descriptor(c, [M, N], [N, 1], [128, 256])
    across = tl.cdiv(N, 256)
    for tile in range(tl.program_id(0), tl.cdiv(M, 128) * across, tl.num_programs(0)):
        row, column = tile // across * 128, tile % across * 256
        acc = tl.zeros((128, 256), tl.float32)
        for k in range(tl.cdiv(K, 64)):
            acc = tl.dot(left.load([row, k * 64]), right.load([column, k * 64]).T, acc)
        out.store([row, column], acc.to(tl.float16))


@idiom
def run_persistent_descriptors() -> Idiom:
    N, programs = size((4096, 132), (256, 1))
    a, b, c, expected = product(N, N, N)
    b = b.T.contiguous()
    triton.set_allocator(lambda count, alignment, stream: torch.empty(count, device=DEVICE, dtype=torch.int8))
    return lambda: persistent_descriptors[(programs,)](a, b, c, N, N, N, num_warps=8, num_stages=3), c, expected


@triton.jit
def skipped_steps(a, b, c, is_used, N, K):
    """A loaded flag decides whether a step runs."""
    rm = tl.program_id(0) * 128 + tl.arange(0, 128)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        if tl.load(is_used + k // 64) != 0:
            rk = k + tl.arange(0, 64)
            acc += tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rk[:, None] * N + rn[None, :]))
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.float16))


@idiom
def run_skipped_steps() -> Idiom:
    N = size(3584, 256)
    a, b, c, _ = product(N, N, N)
    is_used = ints([step % 3 for step in range(N // 64)])
    expected = (a.float() * (is_used != 0).repeat_interleave(64)) @ b.float()
    return lambda: skipped_steps[(N // 128, N // 128)](a, b, c, is_used, N, N), c, expected


@triton.jit
def while_product(a, b, c, N, K, limit):
    """The loop is a `while` with two conditions."""
    rm = tl.program_id(0) * 128 + tl.arange(0, 128)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    k = 0
    while (k < K) & (k < limit):
        rk = k + tl.arange(0, 64)
        acc += tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rk[:, None] * N + rn[None, :]))
        k += 64
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.float16))


@idiom
def run_while_product() -> Idiom:
    N = size(3584, 256)
    a, b, c, expected = product(N, N, N)
    return lambda: while_product[(N // 128, N // 128)](a, b, c, N, N, N), c, expected


@triton.jit
def chained_once(q, k, v, out):
    """Two chained dots, and no loop."""
    r = tl.arange(0, 64)
    at = (tl.program_id(0) * 64 + r)[:, None] * 64 + r[None, :]
    scores = tl.dot(tl.load(q + at), tl.trans(tl.load(k + at)))
    tl.store(out + at, tl.dot(scores.to(tl.float16), tl.load(v + at)).to(tl.float16))


@idiom
def run_chained_once() -> Idiom:
    P = size(8192, 2)
    q, k, v, out = randn(P, 64, 64), randn(P, 64, 64), randn(P, 64, 64), zeros(P, 64, 64)
    return lambda: chained_once[(P,)](q, k, v, out), out, q.float() @ k.float().mT @ v.float()
