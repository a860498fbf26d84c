#!/usr/bin/env python3
"""Times map and reduce against PyTorch's aligned add, against a copy, and on the CPU against PyTorch's operators."""

import sys
from functools import partial

import tilewright as tw
import torch
from turns import Contest, Row, Work, main

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "i8": torch.int8}
# How many elements past a cache line x, y and the result start, and how many each falls short of 2^27.
ALIGNMENTS = {
    "aligned": (0, 0, 0, 0),
    "odd length": (0, 0, 0, 1),
    "equally misaligned, odd length": (3, 3, 3, 5),
    "differently misaligned, odd length": (1, 6, 3, 7),
}
SIDE = 16384


def data(device: str, dtype: str, *shape: int) -> torch.Tensor:
    if dtype == "i8":
        return torch.randint(-60, 60, shape, device=device, dtype=torch.int8)
    return torch.randn(shape, device=device, dtype=TYPES[dtype])


def poisoned(like: torch.Tensor) -> torch.Tensor:
    return torch.full(like.shape, torch.nan if like.is_floating_point() else 127, dtype=like.dtype, device=like.device)


def against_a_copy(ours: Work, moved: int, device: str) -> Contest:
    """The copy reads and writes as many bytes in all as we do."""
    source = data(device, "f32", moved // 8)
    target = torch.empty_like(source)
    # In a CUDA graph copy_ may go to a copy engine, which is a fifth slower than any kernel.
    peer = partial(torch.abs, source, out=target) if device == "cuda" else partial(target.copy_, source)
    return Contest([ours], [peer], "a copy", moved / 1e9, "GB/s")


def add(dtype: str, alignment: str) -> Contest:
    *offsets, short = ALIGNMENTS[alignment]
    x, y = data("cuda", dtype, 1 << 27), data("cuda", dtype, 1 << 27)
    z = poisoned(x)
    a, b, out = (whole[first : first + len(x) - short] for whole, first in zip((x, y, z), offsets, strict=True))
    ours = partial(tw.ops.map, "x + y", x=a, y=b, out=out)
    assert torch.equal(ours(), a + b)
    return Contest([ours], [partial(torch.add, x, y, out=z)], "PyTorch, aligned", 3 * x.nbytes / 1e9, "GB/s")


def bias(dtype: str, shape: tuple[int, ...], bias_shape: tuple[int, ...]) -> Contest:
    x, b = data("cuda", dtype, *shape), data("cuda", dtype, *bias_shape)
    ours = partial(tw.ops.map, "x + b", x=x, b=b, out=poisoned(x))
    assert torch.equal(ours(), x + b)
    return against_a_copy(ours, 2 * x.nbytes, "cuda")


def transposed(device: str, dtype: str, side: int) -> Contest:
    x, y = data(device, dtype, side, side), data(device, dtype, side, side).T
    ours = partial(tw.ops.map, "x + y", x=x, y=y, out=poisoned(x))
    assert torch.equal(ours(), x + y)
    return against_a_copy(ours, 3 * x.nbytes, device)


def permute(device: str, dtype: str, shape: tuple[int, ...], order: tuple[int, ...]) -> Contest:
    x = data(device, dtype, *shape).permute(order)
    ours = partial(tw.ops.map, "x", x=x, out=poisoned(x))
    assert torch.equal(ours(), x)
    return against_a_copy(ours, 2 * x.nbytes, device)


def reduce(device: str, kind: str, dtype: str, shape: tuple[int, ...], axis: int | tuple[int, ...] | None) -> Contest:
    x = data(device, dtype, *shape)
    ours = partial(tw.ops.reduce, kind, x, axis)
    wanted = torch.argmax(x, axis) if kind == "argmax" else getattr(torch, kind)(x.double(), dim=axis)  # type: ignore[arg-type]
    got = ours(out=poisoned(ours()))
    tolerance = 0 if not got.is_floating_point() else 8 * torch.finfo(got.dtype).eps * wanted.abs().max().item()
    torch.testing.assert_close(got.double(), wanted.double(), rtol=0, atol=tolerance)
    return against_a_copy(partial(ours, out=got), x.nbytes + got.nbytes, device)


def chain() -> Contest:
    x, y, z = (data("cpu", "f32", 4096, 1024) for _ in range(3))
    out, sigmoid = poisoned(x), torch.sigmoid

    def peer() -> torch.Tensor:
        # In place, or most of PyTorch's time would go on page faults.
        return sigmoid(x, out=out).mul_(x).mul_(y).add_(z).relu_()

    ours = partial(tw.ops.map, "relu(x * sigmoid(x) * y + z)", x=x, y=y, z=z, out=out)
    torch.testing.assert_close(ours().clone(), peer())
    return Contest([ours], [peer], "PyTorch, in place", 4 * x.nbytes / 1e9, "GB/s")


def fresh_chain() -> Contest:
    x, y, z = (data("cpu", "f32", 4096, 1024) for _ in range(3))

    def peer() -> torch.Tensor:
        return torch.relu(x * torch.sigmoid(x) * y + z)

    ours = partial(tw.ops.map, "relu(x * sigmoid(x) * y + z)", x=x, y=y, z=z)
    torch.testing.assert_close(ours(), peer())
    return Contest([ours], [peer], "PyTorch", 4 * x.nbytes / 1e9, "GB/s")


def gpu_rows() -> list[Row]:
    square = (SIDE, SIDE)
    rows = []
    for dtype in ("f32", "f16", "i8"):
        for alignment in ALIGNMENTS:
            target = 0.9 if dtype == "i8" and alignment.startswith("differently") else 0.95
            rows.append(Row(f"x + y, 2^27 {dtype}, {alignment}", "cuda", target, partial(add, dtype, alignment)))
    for dtype in ("f32", "bf16"):
        for name, prepare in (
            ("a bias for each column", partial(bias, dtype, square, (SIDE,))),
            ("a bias for each row", partial(bias, dtype, square, (SIDE, 1))),
            ("x + y.T", partial(transposed, "cuda", dtype, SIDE)),
            ("x.T", partial(permute, "cuda", dtype, square, (1, 0))),
            ("sum over axis 0", partial(reduce, "cuda", "sum", dtype, square, 0)),
            ("sum over axis 1", partial(reduce, "cuda", "sum", dtype, square, 1)),
        ):
            rows.append(Row(f"{name}, {SIDE} x {SIDE} {dtype}", "cuda", 0.9, prepare))
    others = {
        "a bias for each column, 4096 x 50257 bf16": partial(bias, "bf16", (4096, 50257), (50257,)),
        "a bias for each column, 2^18 x 781 bf16": partial(bias, "bf16", (1 << 18, 781), (781,)),
        "a bias for each channel, 512 x 1024 x 14 x 14 f16": partial(bias, "f16", (512, 1024, 14, 14), (1024, 1, 1)),
        "x.T, 16384 x 16384 i8": partial(permute, "cuda", "i8", square, (1, 0)),
        "x.T, 16383 x 16385 bf16": partial(permute, "cuda", "bf16", (SIDE - 1, SIDE + 1), (1, 0)),
        "NHWC to NCHW, 512 x 224 x 224 x 3 f32": partial(permute, "cuda", "f32", (512, 224, 224, 3), (0, 3, 1, 2)),
        "sum of all, 2^28 f32": partial(reduce, "cuda", "sum", "f32", square, None),
        "sum over axis 0, 2^22 x 32 f32": partial(reduce, "cuda", "sum", "f32", (1 << 22, 32), 0),
        "sum over axis 1, 2^22 x 32 f32": partial(reduce, "cuda", "sum", "f32", (1 << 22, 32), 1),
        "sum over axis 0, 4096 x 50257 bf16": partial(reduce, "cuda", "sum", "bf16", (4096, 50257), 0),
        "sum over axis 1, 4096 x 50257 bf16": partial(reduce, "cuda", "sum", "bf16", (4096, 50257), 1),
        "sum over axis 1, 16384 x 16384 i8": partial(reduce, "cuda", "sum", "i8", square, 1),
        "argmax over axis 1, 4096 x 50257 bf16": partial(reduce, "cuda", "argmax", "bf16", (4096, 50257), 1),
        "norm over axis 1, 16384 x 16384 bf16": partial(reduce, "cuda", "norm", "bf16", square, 1),
        "mean of each channel, 512 x 1024 x 14 x 14 f16": partial(
            reduce, "cuda", "mean", "f16", (512, 1024, 14, 14), (0, 2, 3)
        ),
    }
    return rows + [Row(name, "cuda", None, prepare) for name, prepare in others.items()]


CPU_ROWS = [
    Row("relu(x * sigmoid(x) * y + z), 2^22 f32", "cpu", 2.5, fresh_chain),
    Row("the same into a given tensor", "cpu", None, chain),
    Row("x.T, 4096 x 4096 f32", "cpu", None, partial(permute, "cpu", "f32", (4096, 4096), (1, 0))),
    Row("x.T, 4000 x 4000 bf16", "cpu", None, partial(permute, "cpu", "bf16", (4000, 4000), (1, 0))),
    Row("x + y.T, 4000 x 4000 f32", "cpu", None, partial(transposed, "cpu", "f32", 4000)),
    Row("sum over axis 0, 4096 x 4096 f32", "cpu", None, partial(reduce, "cpu", "sum", "f32", (4096, 4096), 0)),
    Row("sum over axis 1, 4096 x 4096 f32", "cpu", None, partial(reduce, "cpu", "sum", "f32", (4096, 4096), 1)),
    Row("sum over axis 1, 2^19 x 32 f32", "cpu", None, partial(reduce, "cpu", "sum", "f32", (1 << 19, 32), 1)),
    Row("argmax over axis 1, 4096 x 4096 f32", "cpu", None, partial(reduce, "cpu", "argmax", "f32", (4096, 4096), 1)),
]

if __name__ == "__main__":
    sys.exit(main(__doc__, gpu_rows() + CPU_ROWS))
