"""Run by overhead.py, with `triton` and `tl` bound to one package or the other."""

# ruff: noqa: F821

from typing import Any

triton: Any
tl: Any


@triton.jit
def add(z, x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


tuned_add = triton.autotune([triton.Config({"BLOCK": block}) for block in (512, 1024)], key=["n"])(add)
