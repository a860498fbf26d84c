#!/usr/bin/env python3
"""Times attention against PyTorch's back ends."""

import sys
from collections.abc import Callable
from functools import partial

import tilewright as tw
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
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


def flash_backward(d_o: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> Gradients:
    aten = torch.ops.aten
    kept = aten._scaled_dot_product_flash_attention(q, k, v, 0.0, causal)
    return partial(aten._scaled_dot_product_flash_attention_backward, d_o, q, k, v, *kept[:6], 0.0, causal, *kept[6:8])


def cudnn_backward(d_o: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> Gradients:
    aten = torch.ops.aten
    o, log_sum_exp, *lengths, seed, offset, _ = aten._scaled_dot_product_cudnn_attention(
        q, k, v, None, True, 0.0, causal
    )
    kept = (o, log_sum_exp, seed, offset, None, *lengths)
    return partial(aten._scaled_dot_product_cudnn_attention_backward, d_o, q, k, v, *kept, 0.0, causal)


BACKWARD_PEERS = {"cuDNN": cudnn_backward, "FlashAttention-2": flash_backward}


def backward(shape: tuple[int, ...], causal: bool, peer_name: str) -> Contest:
    """Autograd would run on a stream that is not being captured, so both sides are called directly."""
    q, k, v, d_o = (normal("cuda", *shape) for _ in range(4))
    native = tw._core.attention
    o, log_sum_exp = native.forward(q, k, v, causal, None, None, None, True, None)
    ours = partial(native.backward, d_o, o, log_sum_exp, q, k, v, causal, None, None)
    peer = BACKWARD_PEERS[peer_name](d_o, q, k, v, causal)
    for got, wanted in zip(ours(), peer(), strict=True):
        check(got, wanted)
    return Contest([ours], [peer], peer_name, 2.5 * flops(q, causal) / 1e12, "TFLOP/s")


def decode(batch: int, heads: int, key_heads: int, keys: int, page: int = 0) -> Contest:
    q = normal("cuda", batch, heads, 1, 128)
    k, v = (normal("cuda", batch, key_heads, keys, 128) for _ in range(2))
    ours = partial(tw.ops.attention, q, k, v)
    if page:
        table = torch.randperm(batch * keys // page, device="cuda")
        pools = [x.unflatten(2, (-1, page)).transpose(1, 2).flatten(0, 1)[table.argsort()] for x in (k, v)]
        lengths = torch.full((batch,), keys, device="cuda", dtype=torch.int32)
        ours = partial(tw.ops.attention, q, *pools, page_table=table.int().view(batch, -1), lengths=lengths)
    check(ours(), scaled_dot_product_attention(q, k, v, enable_gqa=True))
    # A copy of k moves as many bytes as reading k and v. In a graph `copy_` is no kernel, and is at times slower than one.
    return Contest([ours], [partial(torch.abs, k, out=torch.empty_like(k))], "a copy", 2 * k.nbytes / 1e9, "GB/s")


LARGE = (4, 16, 4096, 128)
ROWS = [
    Row("forward 4x16x4096x128", "cuda", 0.85, partial(forward, "cuda", LARGE, False)),
    Row("forward 4x16x4096x128, causal", "cuda", 0.85, partial(forward, "cuda", LARGE, True)),
    Row("forward 8x32x2048x64, causal", "cuda", None, partial(forward, "cuda", (8, 32, 2048, 64), True)),
    Row("forward 2x8x4000x256", "cuda", None, partial(forward, "cuda", (2, 8, 4000, 256), False)),
    *(
        Row(f"backward {name}", "cuda", target if peer != "cuDNN" else None, partial(backward, shape, causal, peer))
        for peer in BACKWARD_PEERS
        for name, shape, causal, target in (
            ("4x16x4096x128", LARGE, False, 0.9),
            ("4x16x4096x128, causal", LARGE, True, 0.9),
            ("8x32x2048x64, causal", (8, 32, 2048, 64), True, None),
        )
    ),
    Row("one query, 32 heads, 32768 keys", "cuda", 0.8, partial(decode, 1, 32, 32, 32768)),
    Row("one query, 16 x 32 heads on 8, 8192 keys in pages of 16", "cuda", None, partial(decode, 16, 32, 8, 8192, 16)),
    Row("forward f32 1x8x1024x64", "cpu", 1.0, partial(forward, "cpu", (1, 8, 1024, 64), False)),
    Row("forward f32 1x8x1024x64, causal", "cpu", None, partial(forward, "cpu", (1, 8, 1024, 64), True)),
]

if __name__ == "__main__":
    sys.exit(main(__doc__, ROWS))
