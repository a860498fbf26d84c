#!/usr/bin/env python3
"""Times attention against PyTorch's back ends."""

import itertools
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import tilewright as tw
import torch
from tilewright.ops._attention import _SETTINGS
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention
from turns import Contest, Row, main

Gradients = Callable[[], tuple[torch.Tensor, ...]]


def normal(device: str, *shape: int) -> torch.Tensor:
    return torch.randn(shape, device=device, dtype=torch.bfloat16 if device == "cuda" else torch.float32)


def check(got: torch.Tensor, wanted: torch.Tensor) -> None:
    tolerance = 1e-4 if got.dtype == torch.float32 else 2e-2
    torch.testing.assert_close(got, wanted, rtol=0, atol=tolerance * wanted.abs().max().item())


def flops(q: torch.Tensor, causal: bool) -> float:
    return 4 * q.numel() * q.shape[2] / (2 if causal else 1)


def forward(device: str, shape: tuple[int, ...], causal: bool) -> Contest:
    q, k, v = (normal(device, *shape) for _ in range(3))

    def peer() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if device == "cuda" else SDPBackend.FLASH_ATTENTION):
            return scaled_dot_product_attention(q, k, v, is_causal=causal)

    ours = partial(tw.ops.attention, q, k, v, causal=causal)
    check(ours(), peer())
    if device == "cuda":
        return Contest([ours], [peer], "cuDNN", flops(q, causal) / 1e12, "TFLOP/s")
    return Contest([ours], [peer], "PyTorch", flops(q, causal) / 1e9, "GFLOP/s")


def cudnn_backward(d_o: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> Gradients:
    aten = torch.ops.aten
    o, log_sum_exp, *lengths, seed, offset, _ = aten._scaled_dot_product_cudnn_attention(
        q, k, v, None, True, 0.0, causal
    )
    kept = (o, log_sum_exp, seed, offset, None, *lengths)
    return partial(aten._scaled_dot_product_cudnn_attention_backward, d_o, q, k, v, *kept, 0.0, causal)


def backward(shape: tuple[int, ...], causal: bool, room: int) -> Contest:
    """Autograd would run on a stream that is not being captured, so both sides are called directly."""
    q, k, v, d_o = (normal("cuda", *shape) for _ in range(4))
    native = tw._core.attention
    settings = tuple(
        (dict.fromkeys(_SETTINGS) | {"causal": causal, "inputs": {}, "dropout": 0, "score_buffer_bytes": room}).values()
    )
    o, log_sum_exp = native.forward(q, k, v, settings, True, None)
    ours = partial(native.backward, d_o, None, o, log_sum_exp, q, k, v, settings)
    peer = cudnn_backward(d_o, q, k, v, causal)
    for got, wanted in zip(ours(), peer(), strict=True):
        check(got, wanted)
    return Contest([ours], [peer], "cuDNN", 2.5 * flops(q, causal) / 1e12, "TFLOP/s")


def in_pages(k: torch.Tensor, v: torch.Tensor, page: int) -> tuple[list[torch.Tensor], dict[str, Any]]:
    """The pools, in a random order, and the options that go with them."""
    batch, _, keys, _ = k.shape
    table = torch.randperm(batch * keys // page, device="cuda")
    pools = [x.unflatten(2, (-1, page)).transpose(1, 2).flatten(0, 1)[table.argsort()] for x in (k, v)]
    lengths = torch.full((batch,), keys, device="cuda", dtype=torch.int32)
    return pools, {"page_table": table.int().view(batch, -1), "lengths": lengths}


def against_a_copy(ours: Callable[[], torch.Tensor], size: int) -> Contest:
    """A copy of half moves as many bytes as reading all. In a graph `copy_` is no kernel, and is at times slower than one."""
    half = normal("cuda", size // 4)
    return Contest([ours], [partial(torch.abs, half, out=torch.empty_like(half))], "a copy", size / 1e9, "GB/s")


def decode(
    batch: int, heads: int, key_heads: int, keys: int, page: int = 0, dtype: torch.dtype = torch.bfloat16
) -> Contest:
    q = normal("cuda", batch, heads, 1, 128)
    k, v = (normal("cuda", batch, key_heads, keys, 128).to(dtype) for _ in range(2))
    pools, options = in_pages(k, v, page) if page else ([k, v], {})
    ours = partial(tw.ops.attention, q, *pools, **options)
    check(ours(), scaled_dot_product_attention(q, k.to(q.dtype), v.to(q.dtype), enable_gqa=True))
    return against_a_copy(ours, 2 * k.nbytes)


def latent(heads: int) -> Contest:
    q, k = normal("cuda", 64, heads, 1, 576), normal("cuda", 64, 1, 4096, 576)
    ours = partial(tw.ops.attention, q, k, k[..., :512])
    check(ours(), scaled_dot_product_attention(q.transpose(1, 2), k, k[..., :512]).transpose(1, 2))
    return against_a_copy(ours, k.nbytes)


def windowed(softcap: float | None, as_mask: bool = False) -> Contest:
    tokens, window = 8192, 1024
    q, k, v = (normal("cuda", 4, 16, tokens, 128) for _ in range(3))
    blocks = create_block_mask(lambda b, h, i, j: (j <= i) & (j > i - window), None, None, tokens, tokens)
    capped = None if softcap is None else lambda score, b, h, i, j: softcap * torch.tanh(score / softcap)
    peer = partial(torch.compile(flex_attention), q, k, v, score_mod=capped, block_mask=blocks)
    ours = partial(tw.ops.attention, q, k, v, causal=True, window=(window - 1, None), softcap=softcap)
    if as_mask:
        ours = partial(tw.ops.attention, q, k, v, mask=f"key <= query && key > query - {window}", softcap=softcap)
    check(ours(), peer())
    pairs = tokens * window - window * (window - 1) / 2
    return Contest([ours], [peer], "FlexAttention", 4 * q.numel() / tokens * pairs / 1e12, "TFLOP/s")


def packed(key_heads: int) -> Contest:
    """The peer's sequences are as many, and have as many pairs."""
    lengths = torch.randint(100, 4001, (32,), generator=torch.Generator().manual_seed(0)).tolist()
    equal = round(math.sqrt(sum(length**2 for length in lengths) / len(lengths)))
    starts = torch.tensor([0, *itertools.accumulate(lengths)], device="cuda", dtype=torch.int32)
    tensors = [normal("cuda", sum(lengths), heads, 128) for heads in (16, key_heads, key_heads)]
    dense = [normal("cuda", len(lengths), heads, equal, 128) for heads in (16, key_heads, key_heads)]
    ours = partial(tw.ops.attention, *tensors, causal=True, query_starts=starts, key_starts=starts)
    last = [x[-lengths[-1] :].transpose(0, 1)[None] for x in (*tensors, ours())]
    check(last[3], scaled_dot_product_attention(last[0], last[1], last[2], is_causal=True, enable_gqa=True))
    peer = partial(tw.ops.attention, *dense, causal=True)
    return Contest([ours], [peer], "equal lengths", flops(dense[0], True) / 1e12, "TFLOP/s")


def prefill(page: int) -> Contest:
    q, k, v = (normal("cuda", 4, heads, 2048, 128) for heads in (32, 8, 8))
    pools, options = in_pages(k, v, page)
    ours, peer = (
        partial(tw.ops.attention, q, *pools, causal=True, **options),
        partial(tw.ops.attention, q, k, v, causal=True),
    )
    check(ours(), peer())
    return Contest([ours], [peer], "no pages", flops(q, True) / 1e12, "TFLOP/s")


LARGE = (4, 16, 4096, 128)
ROWS = [
    Row("forward 4x16x4096x128", "cuda", 1.0, partial(forward, "cuda", LARGE, False)),
    Row("forward 4x16x4096x128, causal", "cuda", 1.0, partial(forward, "cuda", LARGE, True)),
    Row("forward 8x32x2048x64, causal", "cuda", 1.0, partial(forward, "cuda", (8, 32, 2048, 64), True)),
    Row("forward 32x16x512x64", "cuda", 1.0, partial(forward, "cuda", (32, 16, 512, 64), False)),
    Row("forward 2x8x4000x256", "cuda", None, partial(forward, "cuda", (2, 8, 4000, 256), False)),
    *(
        Row(f"backward {name}{way}", "cuda", 0.97, partial(backward, shape, causal, room))
        for way, room in (("", 0), (", five products", 512 << 20))
        for name, shape, causal in (
            ("4x16x4096x128", LARGE, False),
            ("4x16x4096x128, causal", LARGE, True),
            ("8x32x2048x64, causal", (8, 32, 2048, 64), True),
            ("32x16x512x64", (32, 16, 512, 64), False),
        )
    ),
    Row("one query, 32 heads, 32768 keys", "cuda", 0.8, partial(decode, 1, 32, 32, 32768)),
    Row("one query, 16 x 32 heads on 8, 8192 keys in pages of 16", "cuda", None, partial(decode, 16, 32, 8, 8192, 16)),
    Row(
        "one query, 64 x 32 heads on 8, 4096 keys of fp8",
        "cuda",
        0.85,
        partial(decode, 64, 32, 8, 4096, 0, torch.float8_e4m3fn),
    ),
    Row("one query, 64 x 16 latent heads, 4096 keys", "cuda", 0.85, partial(latent, 16)),
    Row("one query, 64 x 128 latent heads, 4096 keys", "cuda", None, partial(latent, 128)),
    Row("forward 4x16x8192x128, a window of 1024", "cuda", 1.5, partial(windowed, None)),
    Row("forward 4x16x8192x128, a window of 1024 and a cap", "cuda", 2.2, partial(windowed, 30.0)),
    Row("forward 4x16x8192x128, that window as a mask", "cuda", None, partial(windowed, None, True)),
    Row("32 packed sequences of 100 to 4000, 16 heads", "cuda", 0.9, partial(packed, 16)),
    Row("32 packed sequences of 100 to 4000, 16 heads on 4", "cuda", 0.9, partial(packed, 4)),
    Row("prefill 4 x 32 heads on 8, 2048 tokens in pages of 16", "cuda", 0.9, partial(prefill, 16)),
    Row("forward f32 1x8x1024x64", "cpu", 1.0, partial(forward, "cpu", (1, 8, 1024, 64), False)),
    Row("forward f32 1x8x1024x64, causal", "cpu", None, partial(forward, "cpu", (1, 8, 1024, 64), True)),
]

if __name__ == "__main__":
    sys.exit(main(__doc__, ROWS))
