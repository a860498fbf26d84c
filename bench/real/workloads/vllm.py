"""Attention, experts and quantized products from vLLM and SGLang."""

from collections.abc import Callable

import torch
import triton.language as tl
from torch import Tensor

from .inputs import DEVICE, bf16, f16, f32, fp8, i32, ints, rand, randint, randn, randperm, size, u8, zeros
from .registry import Step, returning, workload


def _route(tokens: int, experts: int, top_k: int, block: int) -> tuple[Tensor, ...]:
    """What vLLM's moe_align_block_size gives: each expert's tokens, padded to whole blocks."""
    weights, chosen = rand(tokens, experts).topk(top_k)
    flat = chosen.flatten().cpu()
    order: list[int] = []
    owners: list[int] = []
    for expert in range(experts):
        own = (flat == expert).nonzero().flatten().tolist()
        own += [flat.numel()] * (-len(own) % block)
        order += own
        owners += [expert] * (len(own) // block)
    used, room = len(order), -(-(flat.numel() + experts * (block - 1)) // block) * block
    order += [flat.numel()] * (room - used)
    owners += [-1] * ((room - used) // block)
    return weights.contiguous(), ints(order), ints(owners), ints([used])


def _tile(*values: int) -> dict[str, int]:
    return dict(
        zip(["BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M", "num_warps", "num_stages"], values)
    )


@workload(
    _16=(16, "bf16", _tile(16, 128, 64, 1, 8, 3)),
    _2048=(2048, "bf16", _tile(128, 256, 64, 1, 8, 4)),
    _fp8_2048=(2048, "fp8", _tile(64, 128, 128, 32, 4, 3)),
    _int4_16=(16, "int4", {"BLOCK_SIZE_M": 16, "GROUP_SIZE_M": 1, "SPLIT_K": 1}),
)
def vllm_moe(tokens: int, kind: str, config: dict[str, int]) -> Step:
    """Qwen3-30B-A3B's experts. The bf16 tiles are those of vLLM's H100 file for E=128, N=384; the others its defaults."""
    from excerpts import moe

    M, E, top_k, K, N = size((tokens, 128, 8, 2048, 768), (16, 4, 2, 256, 256))
    routing = _route(M, E, top_k, config["BLOCK_SIZE_M"])

    def product(rows: int, n: int, k: int, is_second: bool) -> tuple[Tensor, Callable[[], object]]:
        a, c = randn(rows, k, dtype=fp8 if kind == "fp8" else bf16), zeros(M, top_k, n)
        common = (*routing, is_second, 1 if is_second else top_k, config, tl.bfloat16)
        if kind == "int4":
            packed, steps = randint(256, E, n, k // 2, dtype=u8), (rand(E, n, k // 128) / 64).to(bf16)
            launch = moe.invoke_fused_moe_wna16_triton_kernel
            return c, lambda: launch(a, packed, c, steps, None, *common, False, True, [0, 128])
        launch = moe.invoke_fused_moe_triton_kernel
        if kind == "fp8":
            b, scales = randn(E, n, k, dtype=fp8), (rand(rows, k // 128), rand(E, n // 128, k // 128))
            return c, lambda: launch(a, b, c, *scales, *common, True, False, False, False, False, [128, 128])
        b = randn(E, n, k, scale=k**-0.5)
        return c, lambda: launch(a, b, c, None, None, *common, False, False, False, False, False, None)

    (up, first), (down, second) = product(M, 2 * N, K, False), product(M * top_k, K, N, True)
    return returning(lambda: (first(), second()), up, down)


@workload(_prefill=(4, 2048, 2048), _decode=(64, 1, 4096), _decode_split=(4, 1, 16384))
def vllm_unified(sequences: int, queries: int, keys: int) -> Step:
    from excerpts.unified import unified_attention

    H, HK, D, page = size((32, 8, 128, 16), (8, 2, 128, 16))
    is_split = keys > 8192
    sequences, queries, keys = size((sequences, queries, keys), (2, min(queries, 40), 96))
    pages = sequences * keys // page
    q, k, v = randn(sequences * queries, H, D), randn(pages, page, HK, D), randn(pages, page, HK, D)
    table = randperm(pages).to(i32).view(sequences, -1)
    starts = ints([i * queries for i in range(sequences + 1)])
    lengths = ints([keys - (3 * i if queries == 1 else 0) for i in range(sequences)])
    out, one = torch.zeros_like(q), torch.ones(sequences, HK, device=DEVICE)
    segments = (16, 16, zeros(16, H, 16, D, dtype=f32), zeros(16, H, 16, dtype=f32), zeros(16, H, 16, dtype=f32))
    rest = (True, (-1, -1), table, 0, None, one, one, *(segments if is_split else ()))
    return returning(lambda: unified_attention(q, k, v, out, starts, queries, lengths, keys, D**-0.5, *rest), out)


@workload(_gqa=(False,), _mla=(True,))
def vllm_decode(is_mla: bool) -> Step:
    from excerpts.decode import decode_attention_fwd

    (B, T), page, splits = size((64, 4096), (2, 96)), 16, 4
    H, HK, DK, DV = (16, 1, 576, 512) if is_mla else (32, 8, 128, 128)
    pages = B * T // page
    q, k = randn(B, H, DK), randn(pages, page, HK, DK)
    v = k[..., :DV] if is_mla else randn(pages, page, HK, DV)
    table, lengths = randperm(pages).to(i32).view(B, -1), ints([T - 3 * i for i in range(B)])
    out, lse, one = zeros(B, H, DV), zeros(B, H), torch.ones((), device=DEVICE)
    rest = (zeros(B, H, splits, DV + 1, dtype=f32), splits, DK**-0.5, page, 0.0, one, one, is_mla)
    return returning(lambda: decode_attention_fwd(q, k, v, out, lse, table, lengths, *rest), out, lse)


@workload()
def sglang_extend() -> Step:
    from excerpts.extend import extend_attention_fwd

    B, new, old, H, HK, D = size((4, 2048, 2048, 32, 8, 128), (2, 150, 70, 4, 2, 128))
    q, k, v = randn(B * new, H, D), randn(B * new, HK, D), randn(B * new, HK, D)
    out, cache, where = torch.zeros_like(q), (randn(B * old, HK, D), randn(B * old, HK, D)), randperm(B * old)
    starts = ints([i * new for i in range(B + 1)]), ints([i * old for i in range(B + 1)])
    return returning(
        lambda: extend_attention_fwd(q, k, v, out, *cache, *starts, where, None, True, None, new, 1.0, 1.0), out
    )


@workload(_16=(16,), _4096=(4096,))
def vllm_fp8_block(rows: int) -> Step:
    from excerpts.fp8 import _per_token_group_quant_fp8, w8a8_triton_block_scaled_mm

    M, N, K = size((rows, 4096, 7168), (min(rows, 2100), 128, 256))
    x, b, b_scales = randn(M, K), randn(N, K, dtype=fp8), rand(N // 128, K // 128)
    a, a_scales = torch.empty(M, K, device=DEVICE, dtype=fp8), rand(M, K // 128)
    options = {"fp8_min": -448.0, "fp8_max": 448.0, "use_ue8m0": False, "BLOCK": 128, "num_warps": 1, "num_stages": 1}

    def step() -> list[Tensor]:
        _per_token_group_quant_fp8[(M * K // 128,)](x, a, a_scales, 128, K, K, 1e-10, **options)
        return [w8a8_triton_block_scaled_mm(a, b, a_scales, b_scales, [128, 128], bf16), a, a_scales]

    return step


@workload()
def vllm_awq_int4() -> Step:
    from excerpts.awq import awq_dequantize_triton, awq_gemm_triton

    M, K, N = size((16, 4096, 14336), (16, 256, 64))
    x, scales = randn(M, K, dtype=f16), (rand(K // 128, N) / 64).half()
    w, offsets = (randint(256, rows, N // 2, dtype=u8).view(i32) for rows in (K, K // 128))
    return lambda: (awq_gemm_triton(x, w, scales, offsets, 8), awq_dequantize_triton(w, scales, offsets))
