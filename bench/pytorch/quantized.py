#!/usr/bin/env python3
"""Packed weights, block-scaled fp8, groups and experts, untuned, against what PyTorch has for each."""

import sys
from collections.abc import Iterator
from functools import partial

import tilewright as tw
import torch
from gemm import error_of, exact
from torch import Tensor
from turns import Contest, Row, copies_to_outrun_cache, main

GROUP = 128
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]


def normal(device: str, *shape: int) -> Tensor:
    return torch.randn(shape, device=device, dtype=torch.bfloat16)


def random_weights(device: str, kind: str, n: int, k: int) -> tuple[tw.ops.PackedWeights, Tensor]:
    """Packed, and as a matrix of [n, k]."""
    draw = partial(torch.randint, device=device, dtype=torch.int32)
    if kind == "mxfp4":
        codes, exponents = draw(0, 16, (n, k // 32, 32)), draw(122, 126, (n, k // 32))
        dense = torch.tensor(E2M1, device=device)[codes] * torch.exp2(exponents - 127.0)[..., None]
        blocks = (codes[..., 0::2] | codes[..., 1::2] << 4).byte()
        return tw.ops.pack_weights(kind, blocks=blocks, scales=exponents.byte()), dense.view(n, k).bfloat16()
    if kind == "q8_0":
        codes, scales = draw(-128, 128, (n, k // 32, 32)), (draw(4, 8, (n, k // 32, 1)) / 1024).half()
        blocks = torch.cat([scales.view(torch.uint8), codes.byte()], -1)
        return tw.ops.pack_weights(kind, blocks=blocks.view(n, -1)), (codes * scales).view(n, k).bfloat16()
    if kind == "q4_k":
        # Each group has a scale of 1 and a minimum of 1, in units of the block's two halves.
        codes, units = draw(0, 16, (n, k // 256, 4, 2, 32)), torch.tensor([0.125, 1], device=device).half()
        head = torch.cat([units.view(torch.uint8), torch.tensor([1] * 8 + [0x11] * 4, device=device).byte()])
        nibbles = (codes[..., 0, :] | codes[..., 1, :] << 4).byte().flatten(2)
        blocks = torch.cat([head.expand(n, k // 256, 16), nibbles], -1)
        return tw.ops.pack_weights(kind, blocks=blocks.view(n, -1)), (codes / 8 - 1).view(n, k).bfloat16()
    if kind == "q4_0":
        codes, scales = draw(0, 16, (n, k // 32, 32)), (draw(4, 8, (n, k // 32, 1)) / 64).half()
        blocks = torch.cat([scales.view(torch.uint8), (codes[..., :16] | codes[..., 16:] << 4).byte()], -1)
        return tw.ops.pack_weights(kind, blocks=blocks.view(n, -1)), ((codes - 8) * scales).view(n, k).bfloat16()
    bits = int(kind.removeprefix("gptq"))

    def words(fields: Tensor) -> Tensor:
        shifts = torch.arange(0, 32, bits, device=device, dtype=torch.int32)
        return torch.sum(fields.unflatten(-1, (-1, 32 // bits)) << shifts, -1, dtype=torch.int32)

    codes, zeros = draw(0, 1 << bits, (n, k)), draw(-2, 2, (k // GROUP, n)) + (1 << bits - 1)
    scales = (draw(4, 8, (k // GROUP, n)) / (4 << bits)).half()
    dense = (codes.view(n, -1, GROUP) - zeros.T[..., None]) * scales.T[..., None].float()
    packed = tw.ops.pack_weights("gptq", qweight=words(codes).T, qzeros=words(zeros - 1), scales=scales)
    return packed, dense.reshape(n, k).bfloat16()


def packed(device: str, kind: str, m: int, n: int, k: int) -> Contest:
    x, out = normal(device, m, k), torch.full((m, n), torch.nan, device=device, dtype=torch.bfloat16)
    ours, peer = [], []
    for _ in range(copies_to_outrun_cache(n * k // 2) if device == "cuda" or m < 64 else 1):
        weights, dense = random_weights(device, kind, n, k)
        ours.append(partial(tw.ops.gemm, x, weights, out=out))
        peer.append(partial(torch.matmul if device == "cuda" else tw.ops.gemm, x, dense.T, out=out))
    assert error_of(ours[-1](), exact(x, dense.T)) < 0.04
    if device == "cpu":
        return Contest(ours, peer, "our bf16", 2e-9 * m * n * k, "GFLOP/s")
    return Contest(ours, peer, "cuBLAS in bf16", 2e-12 * m * n * k, "TFLOP/s")


def block_scaled(m: int, n: int, k: int) -> Contest:
    ours, peer = [], []
    for _ in range(copies_to_outrun_cache((m + n) * k)):
        a, a_scale = tw.ops.quantize_fp8(normal("cuda", m, k))
        a_scale = a_scale.T.contiguous().T
        b, b_scale = normal("cuda", n, k).to(a.dtype).T, torch.rand(n // GROUP, k // GROUP, device="cuda").T
        ours.append(partial(tw.ops.gemm, a, b, a_scale=a_scale, b_scale=b_scale, scale_block=GROUP, out_dtype="bf16"))
        peer.append(partial(torch._scaled_mm, a, b, a_scale, b_scale, out_dtype=torch.bfloat16))
    assert error_of(ours[-1](), peer[-1]().float()) < 0.05
    return Contest(ours, peer, "cuBLASLt", 2e-12 * m * n * k, "TFLOP/s")


def groups(rows: int, count: int, n: int, k: int) -> Contest:
    a, b = normal("cuda", rows, k), normal("cuda", count, n, k).mT
    sizes = torch.randint(count, (rows,), device="cuda").bincount(minlength=count).int()
    ours = partial(tw.ops.gemm, a, b, group_sizes=sizes)
    peer = partial(torch.nn.functional.grouped_mm, a, b, offs=sizes.cumsum(0, dtype=torch.int32))
    assert error_of(ours(), peer().float()) < 0.05
    return Contest([ours], [peer], "grouped_mm", 2e-12 * rows * n * k, "TFLOP/s")


def experts(tokens: int, features: int, hidden: int, slots: int, count: int) -> Contest:
    """The peer has no routing: with many tokens it is the two products alone, and with few a copy of the chosen weights."""
    x = normal("cuda", tokens, features) / features**0.5
    w_in, w_out = normal("cuda", count, 2 * hidden, features), normal("cuda", count, features, hidden)
    shares, chosen = torch.rand(tokens, count, device="cuda").topk(slots)
    ours = partial(tw.ops.experts, x, w_in, w_out, chosen.int(), shares)
    gate, up = (w_in[chosen[-1]].float() @ x[-1].float()).chunk(2, -1)
    rows = (w_out[chosen[-1]].float() @ (torch.nn.functional.silu(gate) * up)[..., None])[..., 0]
    assert error_of(ours()[-1], shares[-1] @ rows) < 0.05
    if tokens < count:
        half = normal("cuda", len(chosen.unique()), 3 * hidden * features // 2)
        return Contest(
            [ours], [partial(torch.abs, half, out=torch.empty_like(half))], "a copy", 2e-9 * half.nbytes, "GB/s"
        )
    ends = chosen.flatten().bincount(minlength=count).cumsum(0, dtype=torch.int32)
    sorted_x, sorted_hidden = (normal("cuda", tokens * slots, width) for width in (features, hidden))
    multiply = partial(torch.nn.functional.grouped_mm, offs=ends)
    flops = 6e-12 * tokens * slots * hidden * features
    return Contest(
        [ours],
        [lambda: (multiply(sorted_x, w_in.mT), multiply(sorted_hidden, w_out.mT))],
        "grouped_mm twice",
        flops,
        "TFLOP/s",
    )


def rows() -> Iterator[Row]:
    for kind, target in (("gptq4", 3.0), ("gptq8", 1.75), ("q4_0", None), ("mxfp4", None)):
        shapes = [(m, n, k) for m in (1, 16) for n, k in ((14336, 4096), (4096, 14336))]
        for m, n, k in shapes if target else shapes[2:3]:
            yield Row(f"{kind}, {m} x {n} x {k}", "cuda", target, partial(packed, "cuda", kind, m, n, k))
    for kind in ("gptq4", "q4_0", "q4_k", "mxfp4", "gptq8", "q8_0"):
        target = 1.6 if "8" in kind else 2.5
        yield Row(f"{kind}, 1 x 4096 x 4096", "cpu", target, partial(packed, "cpu", kind, 1, 4096, 4096))
    for m in (4, 16):
        yield Row(f"gptq4, {m} x 4096 x 4096", "cpu", None, partial(packed, "cpu", "gptq4", m, 4096, 4096))
    yield Row("gptq4, 4096 x 14336 x 4096", "cuda", 0.92, partial(packed, "cuda", "gptq4", 4096, 14336, 4096))
    yield Row("gptq4, 512 x 4096 x 4096", "cpu", None, partial(packed, "cpu", "gptq4", 512, 4096, 4096))
    for m, n, k in ((4096, 4096, 7168), (4096, 7168, 16384), (64, 4096, 7168)):
        yield Row(f"block-scaled fp8, {m} x {n} x {k}", "cuda", 1.0, partial(block_scaled, m, n, k))
    for m, count, n, k in ((16384, 128, 1536, 2048), (256, 128, 1536, 2048), (65536, 64, 2048, 4096)):
        yield Row(f"{count} groups, {m} x {n} x {k}", "cuda", 1.05, partial(groups, m, count, n, k))
    yield Row("experts, 32768 tokens, 4096 x 1024, 4 of 64", "cuda", None, partial(experts, 32768, 4096, 1024, 4, 64))
    yield Row("experts, 16 tokens, 2048 x 768, 8 of 128", "cuda", 0.85, partial(experts, 16, 2048, 768, 8, 128))


if __name__ == "__main__":
    sys.exit(main(__doc__, rows()))
