"""Loops that multiply, with operands whose alignment is hard to see, or with atomics."""

import torch
import triton
import triton.language as tl

from ..inputs import DEVICE, f32, i32, ints, randperm, size
from ..registry import Idiom, idiom
from .inputs import product, randn, zeros


@triton.jit
def pointer_table(table, pitches, c, N, K):
    """The operands' addresses and pitches are loaded, and only hints say that they are aligned."""
    group = tl.program_id(2)
    a = tl.load(table + 2 * group).to(tl.pointer_type(tl.float16))
    b = tl.load(table + 2 * group + 1).to(tl.pointer_type(tl.float16))
    a_pitch, b_pitch = tl.load(pitches + 2 * group), tl.load(pitches + 2 * group + 1)
    rm = tl.program_id(0) * 128 + tl.arange(0, 128)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        rk = k + tl.arange(0, 64)
        left = tl.multiple_of(a + rm[:, None] * a_pitch + rk[None, :], [16, 16])
        right = tl.multiple_of(b + rk[:, None] * b_pitch + rn[None, :], [16, 16])
        acc += tl.dot(tl.load(left), tl.load(right))
    tl.store(c + (group * N + rm)[:, None] * N + rn[None, :], acc.to(tl.float16))


@idiom
def run_pointer_table() -> Idiom:
    G, N, K = size((4, 2048, 2048), (2, 128, 128))
    a, b, c = randn(G, N, K), randn(G, K, N, scale=K**-0.5), zeros(G, N, N)
    table = torch.tensor([x[g].data_ptr() for g in range(G) for x in (a, b)], device=DEVICE)
    pitches = torch.tensor([K, N] * G, device=DEVICE, dtype=i32)

    def launch(keep_alive: object = (a, b)) -> None:
        pointer_table[(N // 128, N // 128, G)](table, pitches, c, N, K, num_warps=4, num_stages=3)

    return launch, c, a.float() @ b.float()


@triton.jit
def flat_persistent(a, b, c, N, K, tiles):
    """One loop over both tiles and k, whose index tiles are set under an `if`."""
    steps, across, programs = K // 64, N // 256, tl.num_programs(0)
    tile, step = tl.program_id(0) - programs, -1
    rm, rn = tl.arange(0, 128), tl.arange(0, 256)
    acc = tl.zeros((128, 256), tl.float32)
    for _ in range(steps * tl.cdiv(tiles - tl.program_id(0), programs)):
        step = tl.where(step == steps - 1, 0, step + 1)
        if step == 0:
            tile += programs
            rm = tile // across * 128 + tl.arange(0, 128)
            rn = tile % across * 256 + tl.arange(0, 256)
        rk = step * 64 + tl.arange(0, 64)
        acc = tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rk[:, None] * N + rn[None, :]), acc)
        if step == steps - 1:
            tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.float16))
            acc = tl.zeros((128, 256), tl.float32)


@idiom
def run_flat_persistent() -> Idiom:
    N, programs = size((3584, 132), (512, 3))
    a, b, c, expected = product(N, N, N)
    tiles = N // 128 * (N // 256)
    return lambda: flat_persistent[(programs,)](a, b, c, N, N, tiles, num_warps=8, num_stages=3), c, expected


@triton.jit
def shifted_windows(x, w, out, C, S):
    """A 3 x 3 convolution with channels first: both operands are gathered two bytes at a time."""
    pixel = tl.program_id(0) * 256 + tl.arange(0, 256)
    image, row, column = pixel // (S * S), pixel // S % S, pixel % S
    filters = tl.program_id(1) * 64 + tl.arange(0, 64)
    acc = tl.zeros((256, 64), tl.float32)
    for tap in range(9):
        i, j = row + tap // 3 - 1, column + tap % 3 - 1
        inside = (i >= 0) & (i < S) & (j >= 0) & (j < S)
        for first in range(0, C, 32):
            channel = first + tl.arange(0, 32)
            at = (image * C * S * S + i * S + j)[:, None] + channel[None, :] * S * S
            window = tl.load(x + at, mask=inside[:, None], other=0.0)
            acc += tl.dot(window, tl.load(w + (filters[None, :] * C + channel[:, None]) * 9 + tap))
    tl.store(out + pixel[:, None] * C + filters[None, :], acc.to(tl.float16))


@idiom
def run_shifted_windows() -> Idiom:
    B, C, S = size((32, 128, 28), (4, 64, 8))
    x, w, out = randn(B, C, S, S), randn(C, C * 9, scale=0.03), zeros(B, S * S, C)
    expected = torch.nn.functional.unfold(x.float(), 3, padding=1).mT @ w.float().T
    return (
        lambda: shifted_windows[(B * S * S // 256, C // 64)](x, w, out, C, S, num_warps=8, num_stages=2),
        out,
        expected,
    )


@triton.jit
def split_k_atomics(a, b, c, N, K, DEPTH: tl.constexpr):
    """A whole tile of sums is added to memory by `atomic_add` with its default ordering."""
    rm = tl.program_id(0) * 128 + tl.arange(0, 128)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128)
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, DEPTH, 64):
        rk = tl.program_id(2) * DEPTH + k + tl.arange(0, 64)
        acc += tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rk[:, None] * N + rn[None, :]))
    tl.atomic_add(c + rm[:, None] * N + rn[None, :], acc)


@idiom
def run_split_k_atomics() -> Idiom:
    N, K = size((1024, 8192), (128, 512))
    a, b, c, expected = product(N, N, K, f32)
    return (
        lambda: split_k_atomics[(N // 128, N // 128, 4)](a, b, c, N, K, K // 4, num_warps=4, num_stages=3),
        c,
        expected,
    )


@triton.jit
def atomic_backward(q, k, do, dq, dk, T):
    """The shape of attention's backward pass: one gradient stays in registers, and the other is added in each step."""
    r, head = tl.arange(0, 64), tl.program_id(1) * T
    own = (head + tl.program_id(0) * 128 + tl.arange(0, 128))[:, None] * 64 + r[None, :]
    keys = tl.load(k + own)
    acc = tl.zeros((128, 64), tl.float32)
    for t in range(0, T, 64):
        at = (head + t + r)[:, None] * 64 + r[None, :]
        queries = tl.load(q + at)
        ds = (tl.exp(tl.dot(keys, tl.trans(queries))) * tl.dot(keys, tl.trans(tl.load(do + at)))).to(tl.float16)
        acc += tl.dot(ds, queries)
        tl.atomic_add(dq + at, tl.dot(tl.trans(ds), keys), sem="relaxed")
    tl.store(dk + own, acc)


@idiom
def run_atomic_backward() -> Idiom:
    H, T = size((64, 1024), (2, 128))
    q, k, do = (randn(H, T, 64, scale=0.3) for _ in range(3))
    out = zeros(2, H, T, 64, dtype=f32)
    ds = (k.float() @ q.float().mT).exp() * (k.float() @ do.float().mT)
    expected = torch.stack([ds.mT @ k.float(), ds @ q.float()])
    return lambda: atomic_backward[(T // 128, H)](q, k, do, out[0], out[1], T, num_warps=8), out, expected


@triton.jit
def paged_rows(q, k, v, out, table, lengths, pages):
    """Each row of a tile finds its page of 16 in a table."""
    r, d = tl.arange(0, 64), tl.arange(0, 128)
    own = (tl.program_id(0) * 64 + r)[:, None] * 128 + d[None, :]
    queries, length = tl.load(q + own), tl.load(lengths + tl.program_id(0))
    acc = tl.zeros((64, 128), tl.float32)
    for step in range(tl.cdiv(length, 64)):
        n = step * 64 + r
        rows = tl.load(table + tl.program_id(0) * pages + n // 16, mask=n < length, other=0) * 16 + n % 16
        keys = tl.load(k + rows[:, None] * 128 + d[None, :], mask=n[:, None] < length, other=0.0)
        values = tl.load(v + rows[:, None] * 128 + d[None, :], mask=n[:, None] < length, other=0.0)
        acc += tl.dot(tl.exp(tl.dot(queries, tl.trans(keys))).to(tl.float16), values)
    tl.store(out + own, acc.to(tl.float16))


@idiom
def run_paged_rows() -> Idiom:
    B, pages = size((528, 64), (2, 8))
    q, k, v = randn(B, 64, 128, scale=0.08), randn(B * pages, 16, 128), randn(B * pages, 16, 128)
    table, lengths, out = randperm(B * pages), ints([pages * 16 - 5] * B), zeros(B, 64, 128)
    keys, values = (x[table].view(B, -1, 128)[:, :-5].float() for x in (k, v))
    table = table.to(i32)
    return lambda: paged_rows[(B,)](q, k, v, out, table, lengths, pages), out, (q.float() @ keys.mT).exp() @ values
