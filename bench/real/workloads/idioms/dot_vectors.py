"""Loops that multiply, with vectors beside the matrices."""

import torch
import triton
import triton.language as tl

from ..inputs import DEVICE, bf16, f32, fp8, i32, ints, rand, randint, size
from ..registry import Idiom, idiom
from .inputs import randn, spread, zeros


@triton.jit
def decayed_dot(x, y, decay, out, T):
    """An operand is scaled along k by a vector that is loaded in the loop."""
    r = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for t in range(0, T, 32):
        steps = tl.program_id(0) * T + t + tl.arange(0, 32)
        left = tl.load(x + steps[None, :] * 64 + r[:, None])
        right = tl.load(y + steps[:, None] * 64 + r[None, :]) * tl.exp(tl.load(decay + steps))[:, None]
        acc += tl.dot(left, right.to(tl.bfloat16))
    tl.store(out + (tl.program_id(0) * 64 + r)[:, None] * 64 + r[None, :], acc)


@idiom
def run_decayed_dot() -> Idiom:
    P, T = size((4096, 256), (3, 64))
    x, y, decay = randn(P, T, 64, dtype=bf16), randn(P, T, 64, dtype=bf16), -rand(P, T)
    out, expected = zeros(P, 64, 64, dtype=f32), x.float().mT @ (y * decay.exp()[..., None])
    return lambda: decayed_dot[(P,)](x, y, decay, out, T, num_warps=2, num_stages=4), out, expected


@triton.jit
def gated_chunk_state(k, v, w, gate, states, T, H: tl.constexpr):
    """Few programs carry a state through chained dots, and load a strided gate between the two."""
    head, r = tl.program_id(0), tl.arange(0, 64)
    state = tl.zeros((64, 64), tl.float32)
    for chunk in range(T // 64):
        tl.store(states + ((chunk * H + head) * 64 + r)[:, None] * 64 + r[None, :], state.to(tl.bfloat16))
        steps = (chunk * 64 + r) * H + head
        at = steps[:, None] * 64 + r[None, :]
        change = tl.load(v + at) - tl.dot(tl.load(w + at), state.to(tl.bfloat16))
        last = tl.load(gate + (chunk * 64 + 63) * H + head)
        change *= tl.exp(last - tl.load(gate + steps))[:, None]
        state = tl.dot(tl.trans(tl.load(k + at)), change.to(tl.bfloat16), state * tl.exp(last))


@idiom
def run_gated_chunk_state() -> Idiom:
    C, H = size((128, 64), (3, 2))
    k, v, w = (randn(C, 64, H, 64, dtype=bf16, scale=0.06) for _ in range(3))
    gate, states = -rand(C, 64, H).cumsum(1) / 32, zeros(C, H, 64, 64, dtype=bf16)
    expected = [zeros(H, 64, 64, dtype=f32)]
    for c in range(C - 1):
        kc, vc, wc, g = (x[c].transpose(0, 1).float() for x in (k, v, w, gate[..., None]))
        change = (vc - wc @ expected[-1]) * (g[:, -1:] - g).exp()
        expected.append(expected[-1] * g[:, -1:].exp() + kc.mT @ change)
    launch = lambda: gated_chunk_state[(H,)](k, v, w, gate, states, C * 64, H, num_warps=4, num_stages=4)
    return launch, states, torch.stack(expected)


@triton.jit
def block_scales(a, b, a_scales, b_scales, c, N, K):
    """An fp8 product whose every step is scaled by a loaded vector of rows and one of columns."""
    rm = tl.program_id(0) * 64 + tl.arange(0, 64)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128)
    steps = K // 128
    acc = tl.zeros((64, 128), tl.float32)
    for k in range(steps):
        rk = k * 128 + tl.arange(0, 128)
        part = tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rn[None, :] * K + rk[:, None]))
        acc += part * tl.load(a_scales + rm * steps + k)[:, None] * tl.load(b_scales + rn // 128 * steps + k)[None, :]
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.bfloat16))


@idiom
def run_block_scales() -> Idiom:
    M, N, K = size((2048, 4096, 4096), (64, 256, 256))
    a, b = randn(M, K, dtype=fp8), randn(N, K, dtype=fp8)
    sa, sb, c = rand(M, K // 128), rand(N // 128, K // 128), zeros(M, N, dtype=bf16)
    expected = (a.float() * spread(sa, 1, 128)) @ (b.float() * spread(sb, 128, 128)).T
    return lambda: block_scales[(M // 64, N // 128)](a, b, sa, sb, c, N, K, num_warps=4, num_stages=3), c, expected


@triton.jit
def invariant_division(a, b, scales, c, N, K, group):
    """A tile of 64-bit indices is divided by an argument before the loop, and addresses a load inside it."""
    rm = tl.program_id(0) * 64 + tl.arange(0, 64)
    rn = tl.program_id(1) * 128 + tl.arange(0, 128).to(tl.int64)
    column_scales = scales + rn // group * (K // 128)
    acc = tl.zeros((64, 128), tl.float32)
    for k in range(K // 128):
        rk = k * 128 + tl.arange(0, 128)
        part = tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), tl.load(b + rn[None, :] * K + rk[:, None]))
        acc += part * tl.load(column_scales + k)[None, :]
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.bfloat16))


@idiom
def run_invariant_division() -> Idiom:
    M, N, K = size((2048, 4096, 4096), (64, 256, 256))
    a, b = randn(M, K, dtype=fp8), randn(N, K, dtype=fp8)
    scales, c = rand(N // 128, K // 128), zeros(M, N, dtype=bf16)
    launch = lambda: invariant_division[(M // 64, N // 128)](a, b, scales, c, N, K, 128, num_warps=4, num_stages=3)
    return launch, c, a.float() @ (b.float() * spread(scales, 128, 128)).T


@triton.jit
def int4_weights(a, words, scales, c, N, K, SPLIT: tl.constexpr):
    """Small split-k tiles of 4-bit weights, unpacked and scaled in f16 by a row that is loaded in the loop."""
    r = tl.arange(0, 32)
    rn = tl.program_id(0) * 32 + r
    word_columns = tl.program_id(0) * 4 + tl.arange(0, 4)
    acc = tl.zeros((32, 32), tl.float32)
    for k in range(tl.program_id(1) * 32, K, 32 * SPLIT):
        packed = tl.load(words + (k + r)[:, None] * (N // 8) + word_columns[None, :])
        nibbles = tl.reshape((packed[:, :, None] >> (tl.arange(0, 8) * 4)[None, None, :]) & 15, (32, 32))
        weights = (nibbles - 8).to(tl.float16) * tl.load(scales + k // 128 * N + rn)[None, :]
        acc += tl.dot(tl.load(a + r[:, None] * K + (k + r)[None, :]), weights)
    tl.store(c + (tl.program_id(1) * 32 + r)[:, None] * N + rn[None, :], acc.to(tl.float16))


@idiom
def run_int4_weights() -> Idiom:
    N, K, S = size((14336, 4096, 8), (64, 256, 2))
    a, words, scales, c = randn(32, K), randint(2**31 - 1, K, N // 8), (rand(K // 128, N) / 64).half(), zeros(S, 32, N)
    nibbles = (words[..., None] >> torch.arange(0, 32, 4, device=DEVICE, dtype=i32)) & 15
    weights = (nibbles.view(K, N) - 8) * spread(scales.float(), 128, 1)
    expected = torch.einsum("misk,iskn->smn", a.float().view(32, -1, S, 32), weights.view(-1, S, 32, N))
    return lambda: int4_weights[(N // 32, S)](a, words, scales, c, N, K, S, num_warps=4, num_stages=3), c, expected


@triton.jit
def int4_rows(a, words, scales, c, N, K):
    """4-bit weights as GPTQ packs them: row k is in the words of row k // 8."""
    rm, rn = tl.arange(0, 16), tl.program_id(0) * 128 + tl.arange(0, 128)
    acc = tl.zeros((16, 128), tl.float32)
    for k in range(0, K, 64):
        rk = k + tl.arange(0, 64)
        nibbles = (tl.load(words + (rk // 8)[:, None] * N + rn[None, :]) >> (rk % 8 * 4)[:, None]) & 15
        weights = (nibbles - 8).to(tl.float16) * tl.load(scales + k // 128 * N + rn)[None, :]
        acc += tl.dot(tl.load(a + rm[:, None] * K + rk[None, :]), weights)
    tl.store(c + rm[:, None] * N + rn[None, :], acc.to(tl.float16))


@idiom
def run_int4_rows() -> Idiom:
    N, K = size((28672, 4096), (128, 256))
    a, words, scales, c = randn(16, K), randint(2**31 - 1, K // 8, N), (rand(K // 128, N) / 64).half(), zeros(16, N)
    nibbles = (words[:, None] >> ints(range(0, 32, 4))[:, None]) & 15
    expected = a.float() @ ((nibbles.view(K, N) - 8) * spread(scales.float(), 128, 1))
    return lambda: int4_rows[(N // 128,)](a, words, scales, c, N, K), c, expected
