#!/usr/bin/env python3
"""tilewright.ops.gemm, untuned, against cuBLAS as PyTorch calls it, and against PyTorch on the CPU."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator

import tilewright as tw
import torch
from turns import Contest, Row, copies_to_outrun_cache, main

SHAPES = [
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (16, 14336, 4096),
    (128, 4096, 4096),
    (256, 256, 65536),
    (4000, 4104, 4072),
    (1536, 3072, 8192),
]
GROUP_SIZES = [700, 1333, 90, 2048, 513, 1200, 1501, 807]
WEIGHT_GROUP = 128

Tensor = torch.Tensor
Multiply = Callable[..., object]  # Takes a, b and out.


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    if dtype == torch.int8:
        return torch.randint(-127, 128, shape, device="cuda", dtype=dtype)
    return torch.randn(shape, device="cuda", dtype=dtype if dtype.itemsize > 1 else torch.float32).to(dtype)


def error_of(got: Tensor, expected: Tensor) -> float:
    """The largest, as a part of the typical element."""
    return float((got.to(expected.dtype) - expected).abs().max() / expected.abs().square().mean().sqrt())


def exact(a: Tensor, b: Tensor) -> Tensor:
    wide = torch.complex128 if a.is_complex() else torch.float64
    return a.to(wide) @ b.to(wide)


def contest(
    operands: Callable[[], tuple[Tensor, Tensor]],
    out_dtype: torch.dtype,
    ours: Multiply = tw.ops.gemm,
    peer: Multiply = torch.matmul,
    expected: Callable[[Tensor, Tensor], Tensor] = exact,
    peer_name: str = "cuBLAS",
) -> Contest:
    a, b = operands()
    reference = expected(a, b)
    out = torch.full(reference.shape, torch.nan if out_dtype != torch.int32 else 77, device="cuda", dtype=out_dtype)
    ours(a, b, out=out)
    error = error_of(out, reference)
    assert error < (0.04 if out_dtype == torch.bfloat16 else 0.01), f"the error is {error}"
    copies = min(24, copies_to_outrun_cache(a.nbytes + b.nbytes + out.nbytes))
    inputs = [(*operands(), torch.empty_like(out)) for _ in range(copies)]
    sides = [[functools.partial(side, x, y, out=z) for x, y, z in inputs] for side in (ours, peer)]
    products = out.numel() * a.shape[-1] * (4 if a.is_complex() else 1)
    return Contest(sides[0], sides[1], peer_name, 2e-12 * products, "TFLOP/s")


def matrices(m: int, n: int, k: int, layout: str = "NT", dtype: torch.dtype = torch.bfloat16) -> tuple[Tensor, Tensor]:
    return normal(m, k, dtype=dtype), normal(n, k, dtype=dtype).T if layout == "NT" else normal(k, n, dtype=dtype)


def plain(m: int, n: int, k: int, layout: str) -> Contest:
    return contest(lambda: matrices(m, n, k, layout), torch.bfloat16)


def of_type(dtype: torch.dtype, allow_tf32: bool = False) -> Contest:
    torch.backends.cuda.matmul.allow_tf32 = allow_tf32
    operands = functools.partial(matrices, 4096, 4096, 4096, dtype=dtype)
    if dtype == torch.int8:
        return contest(operands, torch.int32, peer=torch._int_mm)
    return contest(operands, dtype, ours=functools.partial(tw.ops.gemm, allow_tf32=allow_tf32))


def fp8() -> Contest:
    one = torch.ones((), device="cuda")
    ours = functools.partial(tw.ops.gemm, a_scale=one, b_scale=one)
    a, b = matrices(1024, 1024, 16384, dtype=torch.float8_e4m3fn)
    results = ours(a, b, out_dtype=torch.float32), torch._scaled_mm(a, b, one, one, out_dtype=torch.float32)
    errors = [float((result - exact(a, b)).norm() / exact(a, b).norm()) for result in results]
    print(f"fp8 at k = 16384: our relative error is {errors[0]:.3e}, and that of cuBLAS {errors[1]:.3e}")
    assert errors[0] <= errors[1] * 1.001

    def peer(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
        return torch._scaled_mm(a, b, one, one, out_dtype=out.dtype, out=out)

    return contest(lambda: matrices(4096, 4096, 4096, dtype=torch.float8_e4m3fn), torch.bfloat16, ours, peer)


def fused() -> Contest:
    bias, residual = normal(4096), normal(4096, 4096)
    gelu = torch.nn.functional.gelu
    return contest(
        lambda: matrices(4096, 4096, 4096),
        torch.bfloat16,
        functools.partial(tw.ops.gemm, epilogue="gelu(acc + bias) + residual", bias=bias, residual=residual),
        lambda a, b, out: torch.add(gelu(torch.addmm(bias, a, b)), residual, out=out),
        lambda a, b: gelu(exact(a, b) + bias) + residual,
        "addmm, gelu, add",
    )


def batched() -> Contest:
    return contest(lambda: (normal(64, 1024, 1024), normal(64, 1024, 1024).mT), torch.bfloat16)


def grouped() -> Contest:
    def one_by_one(a: Tensor, b: Tensor, out: Tensor) -> None:
        for rows, matrix, result in zip(a.split(GROUP_SIZES), b, out.split(GROUP_SIZES), strict=True):
            torch.matmul(rows, matrix, out=result)

    return contest(
        lambda: (normal(sum(GROUP_SIZES), 4096), normal(len(GROUP_SIZES), 4096, 4096).mT),
        torch.bfloat16,
        functools.partial(tw.ops.gemm, group_sizes=torch.tensor(GROUP_SIZES, device="cuda")),
        one_by_one,
        lambda a, b: torch.cat([exact(rows, matrix) for rows, matrix in zip(a.split(GROUP_SIZES), b, strict=True)]),
        "cuBLAS, group by group",
    )


def int4_weights(m: int, n: int, k: int) -> Contest:
    x, out = normal(m, k), torch.full((m, n), torch.nan, device="cuda", dtype=torch.bfloat16)
    ours, peer = [], []
    for _ in range(copies_to_outrun_cache(n * k // 2)):
        nibbles, scale = torch.randint(-8, 8, (n, k), device="cuda", dtype=torch.int8), normal(k // WEIGHT_GROUP, n)
        packed = nibbles[:, 0::2] & 15 | nibbles[:, 1::2] << 4
        weights = nibbles * scale.T.repeat_interleave(WEIGHT_GROUP, 1)
        ours.append(functools.partial(tw.ops.gemm, x, packed.T, b_packing="nibbles", b_scale=scale, out=out))
        peer.append(functools.partial(torch.matmul, x, weights.T, out=out))
        assert error_of(ours[-1](), exact(x, weights.T)) < 0.04
    return Contest(ours, peer, "cuBLAS in bf16", 2e-12 * m * n * k, "TFLOP/s")


def on_cpu(m: int, n: int, k: int, dtype: torch.dtype, has_int4_weights: bool = False) -> Contest:
    """Whole numbers keep every product exact. With weights of 4 bits, PyTorch gets them widened."""
    multiply: Multiply = torch._int_mm if dtype == torch.int8 else torch.matmul
    x = torch.randint(-2, 3, (m, k)).to(dtype)
    out = torch.empty((m, n), dtype=torch.int32 if dtype == torch.int8 else dtype)
    ours, peer = [], []
    for _ in range(copies_to_outrun_cache(n * k) if m < 64 else 1):
        nibbles = torch.randint(-8, 8, (n, k), dtype=torch.int8)
        weights = nibbles.to(dtype).T
        if has_int4_weights:
            packed, scale = nibbles[:, 0::2] & 15 | nibbles[:, 1::2] << 4, torch.ones(k // WEIGHT_GROUP, n, dtype=dtype)
            ours.append(functools.partial(tw.ops.gemm, x, packed.T, b_packing="nibbles", b_scale=scale, out=out))
        else:
            ours.append(functools.partial(tw.ops.gemm, x, weights, out=out))
        peer.append(functools.partial(multiply, x, weights, out=out))
    assert torch.equal(ours[-1](), exact(x, weights).to(out.dtype))
    return Contest(ours, peer, "PyTorch", 2e-9 * m * n * k, "GFLOP/s")


def rows() -> Iterator[Row]:
    def row(name: str, target: float | None, prepare: Callable[..., Contest], *arguments: object) -> Row:
        return Row(f"gemm {name}", "cuda", target, functools.partial(prepare, *arguments))

    for layout, (m, n, k) in itertools.product(("NT", "NN"), SHAPES):
        yield row(f"bf16 {layout} {m} x {n} x {k}", 0.85, plain, m, n, k, layout)
    yield row("bf16 NT 4095 x 4097 x 4099", 3.3, plain, 4095, 4097, 4099, "NT")
    yield row("bf16 NT 4096 x 50257 x 768", 5, plain, 4096, 50257, 768, "NT")
    yield row("bf16 with bias, GELU and residual", 1.15, fused)
    yield row("fp8", 0.9, fp8)
    yield row("int8", 0.9, of_type, torch.int8)
    yield row("tf32", 0.9, of_type, torch.float32, True)
    yield row("f32", 0.8, of_type, torch.float32)
    yield row("f64", 0.8, of_type, torch.float64)
    yield row("complex f32", None, of_type, torch.complex64)
    yield row("bf16, 64 batches of 1024 cubed", 0.85, batched)
    yield row("bf16, 8 uneven groups by 4096 x 4096", 0.85, grouped)
    yield row("int4 weights, 16 x 14336 x 4096", 1.8, int4_weights, 16, 14336, 4096)
    kinds = {"bf16": (torch.bfloat16, False), "int8": (torch.int8, False), "bf16, int4 weights": (torch.bfloat16, True)}
    for (name, kind), (m, n, k) in itertools.product(
        kinds.items(), [(4096, 4096, 4096), (16, 4096, 4096), (1, 4096, 4096)]
    ):
        yield Row(f"gemm {name}, NT {m} x {n} x {k}", "cpu", None, functools.partial(on_cpu, m, n, k, *kind))


if __name__ == "__main__":
    sys.exit(main(__doc__, rows()))
