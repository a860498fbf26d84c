"""Kernels without a dot, whose time goes into instructions."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from ..inputs import DEVICE, f32, i32, randint, randperm, size
from ..registry import Idiom, idiom
from .inputs import randn, zeros


@triton.jit
def square_by_pow(x, out, N):
    """A square written as `pow(x, 2)`."""
    acc = tl.zeros((1024,), tl.float32)
    for first in range(0, N, 1024):
        acc += libdevice.pow(tl.load(x + tl.program_id(0) * N + first + tl.arange(0, 1024)).to(tl.float32), 2)
    tl.store(out + tl.program_id(0), tl.sum(acc))


@idiom
def run_square_by_pow() -> Idiom:
    M, N = size((16384, 4096), (3, 2048))
    x, out = randn(M, N), zeros(M, dtype=f32)
    return lambda: square_by_pow[(M,)](x, out, N, num_warps=4), out, x.float().square().sum(1)


@triton.jit
def half_gemv(x, w, which, out, N):
    """Products and sums in f16, on a tile of 16,384 elements, with `num_warps` left to its default."""
    token, rn, rk = tl.program_id(1), tl.program_id(0) * 256 + tl.arange(0, 256), tl.arange(0, 64)
    tile = tl.load(w + (tl.load(which + token) * N + rn)[:, None] * 64 + rk[None, :])
    tl.store(out + token * N + rn, tl.sum(tile * tl.load(x + token * 64 + rk)[None, :], 1))


@idiom
def run_half_gemv() -> Idiom:
    B, N = size((2048, 4096), (3, 256))
    x, w, which, out = randn(B, 64), randn(4, N, 64, scale=0.125), randint(4, B), zeros(B, N)
    expected = (x.float() @ w.float().mT)[which.long(), torch.arange(B, device=DEVICE)]
    return lambda: half_gemv[(N // 256, B)](x, w, which, out, N), out, expected


@triton.jit
def widen_fp8(x, out, N):
    """A masked copy from fp8 to f16, eight elements a thread."""
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i, mask=i < N).to(tl.float16), mask=i < N)


@idiom
def run_widen_fp8() -> Idiom:
    N = size(1 << 26, 2048)
    x, out = randn(N, dtype=torch.float8_e5m2), zeros(N)
    return lambda: widen_fp8[(N // 1024,)](x, out, N, num_warps=4), out, x.float()


@triton.jit
def slot_copy(x, cache, pages, positions, page_size, pages_pitch, page_pitch, head_pitch, slot_pitch, x_pitch):
    """A tiny copy whose address takes a quotient, a remainder and several pitches, all known only at run time."""
    token, head, d = tl.program_id(0), tl.program_id(1), tl.arange(0, 64)
    position = tl.load(positions + token)
    page = tl.load(pages + token * pages_pitch + position // page_size)
    slot = cache + page * page_pitch + head * head_pitch + position % page_size * slot_pitch
    tl.store(slot + d, tl.load(x + token * x_pitch + head * 64 + d))


@idiom
def run_slot_copy() -> Idiom:
    B, H, S = size(16384, 3), 8, 4
    x, cache, positions = randn(B, H, 64), zeros(2 * B, H, S, 64), randint(2 * S, B)
    pages = randperm(2 * B).view(B, 2)
    expected = torch.zeros_like(cache)
    expected[pages[torch.arange(B, device=DEVICE), positions.long() // S], :, positions.long() % S] = x
    pages, pitches = pages.to(i32), (2, *cache.stride()[:3], H * 64)
    return lambda: slot_copy[(B, H)](x, cache, pages, positions, S, *pitches, num_warps=4), cache, expected
