"""Three plain kernels at many tile sizes, as further cases for the schedule's cost model. Importing it registers them."""

import torch
import triton
import triton.language as tl
from workloads.inputs import bf16, f32, fp8, rand, randn, size, zeros
from workloads.registry import Step, workload


@triton.jit
def product(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, PRECISION: tl.constexpr):
    down = tl.cdiv(M, BM)
    i = (tl.program_id(0) % down * BM + tl.arange(0, BM))[:, None]
    j = (tl.program_id(0) // down * BN + tl.arange(0, BN))[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + i * K + k[None, :], (i < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + j * K + k[:, None], (j < N) & (k[:, None] < K), 0.0)
        acc = tl.dot(left, right, acc, input_precision=PRECISION)
    tl.store(c + i * N + j, acc, (i < M) & (j < N))


# Rows, columns and depth of a tile, then warps and stages.
Tiling = tuple[int, int, int, int, int]
LARGE = [(128, 256, 64, 8, 3), (256, 128, 64, 8, 4), (128, 128, 64, 4, 4), (128, 128, 64, 8, 3), (128, 128, 32, 4, 4)]
MEDIUM = [(64, 256, 32, 4, 4), (128, 64, 64, 4, 3), (64, 128, 32, 4, 4), (64, 64, 32, 4, 3), (32, 64, 64, 2, 3)]
THIN = [(16, 32, 128, 4, 3), (16, 64, 256, 4, 4), (16, 128, 64, 4, 4), (32, 32, 128, 4, 3), (64, 64, 128, 4, 4)]
SINGLE = [(128, 128, 16, 8, 3), (64, 64, 32, 4, 3), (128, 64, 32, 4, 3), (32, 32, 32, 4, 2)]


@workload(
    _large=((4096, 4096, 4096), bf16, "tf32", LARGE),
    _medium=((2048, 2048, 2048), bf16, "tf32", MEDIUM),
    _shallow=((16384, 4096, 256), bf16, "tf32", LARGE[2:] + MEDIUM[1:3]),
    _thin=((16, 7168, 8192), bf16, "tf32", THIN),
    _tf32=((2048, 2048, 2048), f32, "tf32", SINGLE),
    _f32=((2048, 2048, 1024), f32, "ieee", SINGLE),
)
def tilings(sides: tuple[int, int, int], dtype: torch.dtype, precision: str, tiles: list[Tiling]) -> Step:
    M, N, K = size(sides, (16, 64, 256))
    a, b, c = randn(M, K, dtype=dtype), randn(N, K, dtype=dtype), zeros(M, N, dtype=dtype)

    def step() -> list[torch.Tensor]:
        for BM, BN, BK, warps, stages in tiles:
            grid = (triton.cdiv(M, BM) * triton.cdiv(N, BN),)
            product[grid](
                a, b, c, M, N, K, BM=BM, BN=BN, BK=BK, PRECISION=precision, num_warps=warps, num_stages=stages
            )
        return [c]

    return step


@triton.jit
def scaled_product(a, b, a_scales, b_scales, c, n, BM: tl.constexpr, BN: tl.constexpr):
    i, j = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(n // 128):
        k = step * 128 + tl.arange(0, 128)
        scales = tl.load(a_scales + step * n + i) * tl.load(b_scales + tl.program_id(1) * BN // 128 * (n // 128) + step)
        acc += (
            tl.dot(tl.load(a + i[:, None] * n + k[None, :]), tl.load(b + j[None, :] * n + k[:, None])) * scales[:, None]
        )
    tl.store(c + i[:, None] * n + j[None, :], acc)


@workload()
def tilings_scaled() -> Step:
    n = size(4096, 256)
    a, b, c = randn(n, n, dtype=fp8), randn(n, n, dtype=fp8), zeros(n, n)
    a_scales, b_scales = rand(n // 128, n), rand(n // 128, n // 128)

    def step() -> list[torch.Tensor]:
        for BM, BN, warps in [(128, 128, 8), (64, 128, 4), (256, 128, 8), (128, 64, 4), (64, 64, 4)]:
            scaled_product[n // BM, n // BN](
                a, b, a_scales, b_scales, c, n, BM=BM, BN=BN, num_warps=warps, num_stages=4
            )
        return [c]

    return step


@triton.jit
def causal_attention(q, k, v, out, T, BK: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head, i, d = tl.program_id(1) * T * BK, tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, BK)
    queries = tl.load(q + head + i[:, None] * BK + d[None, :])
    top, total, acc = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32), tl.zeros((BM, BK), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BM, BN):
        j = start + tl.arange(0, BN)
        scores = tl.dot(queries, tl.load(k + head + j[None, :] * BK + d[:, None])) * 0.125
        scores = tl.where(j[None, :] <= i[:, None], scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, total = new_top, total * shrink + tl.sum(weights, 1)
        values = tl.load(v + head + j[:, None] * BK + d[None, :])
        acc = tl.dot(weights.to(values.dtype), values, acc * shrink[:, None])
    tl.store(out + head + i[:, None] * BK + d[None, :], acc / total[:, None])


@workload(_64=(64,), _128=(128,))
def tilings_attention(features: int) -> Step:
    heads, T = size((64, 2048), (1, 128))
    q, k, v, out = (randn(heads, T, features) for _ in range(4))

    def step() -> list[torch.Tensor]:
        for BM, BN, warps in [(128, 128, 8), (128, 64, 8), (128, 64, 4), (64, 64, 4), (128, 32, 4), (32, 32, 4)]:
            causal_attention[T // BM, heads](q, k, v, out, T, BK=features, BM=BM, BN=BN, num_warps=warps, num_stages=3)
        return [out]

    return step
