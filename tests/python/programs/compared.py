"""Launches of many kinds, for test_compare.py. What it prints must not depend on --compare."""

import atexit
import os
import random
import sys
from typing import NamedTuple

DEVICE = sys.argv[1]
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton
import triton.language as tl
from triton.language import sum as total
from triton.tools.tensor_descriptor import TensorDescriptor

SCALE = tl.constexpr(3.0)
WIDE = tl.constexpr(tl.float32)
calls = []


class Pair(NamedTuple):
    source: torch.Tensor
    count: int


@triton.constexpr_function
def step_for(dtype):
    return 2 if dtype == tl.float32 else 5


@triton.jit
def scaled(x):
    return x.to(WIDE) * SCALE + step_for(x.dtype)


@triton.jit
def accumulate(x, out, n, BLOCK: tl.constexpr = 16):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(out + i, i < n) + scaled(tl.load(x + i, i < n)), i < n)


@triton.jit
def through_alias(first, second, grid):
    """`second` is `first` from its second element on."""
    tl.store(first + 1, 7.0)
    tl.debug_barrier()
    tl.store(grid, tl.load(second))
    tl.store(grid + 1, tl.load(second + 3))


@triton.jit
def from_tuple(pair, out):
    i = tl.arange(0, 16)
    tl.store(out, total(tl.load(pair[0] + i * 2, i < pair[1], 0)))


@triton.jit
def by_descriptor(source, target):
    target.store([0, 0], source.load([8, 0]) + 1)


@triton.jit
def bits(x, out):
    tl.store(out, tl.load(x) >> 23)


@triton.autotune(
    [triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})],
    key=["n"],
    reset_to_zero=["out"],
    do_bench=lambda launch, quantiles: (launch(), calls.append("trial"), [-len(calls)] * 3)[2],
)
@triton.heuristics({"EVEN": lambda named: named["n"] % named["BLOCK"] == 0})
@triton.jit
def tuned(x, out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + i, tl.load(x + i, EVEN | (i < n)), i < n)


@triton.jit
def by_table(table):
    target = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(target, tl.load(target) + 1)


@triton.jit
def by_distance(base, distance):
    tl.store(base + distance, tl.load(base + distance) + 1)


@triton.jit
def printing(x):
    tl.device_print("printed", tl.load(x))


def grid_of(named):
    calls.append("grid")
    return (64 // named["BLOCK"],)


def zeros(*shape, **options):
    return torch.zeros(*shape, device=DEVICE, **options)


def main():
    torch.manual_seed(0)
    random.seed(0)
    x = torch.arange(64.0, device=DEVICE)
    sums, aliased, pair, tuple_sum, tile, exponent = (
        zeros(64),
        x.clone(),
        zeros(2),
        zeros(1),
        zeros(8, 8),
        zeros(1).int(),
    )
    accumulate.add_pre_run_hook(lambda *args, **named: calls.append("hook"))
    accumulate[(0,)](x, sums, 48)
    for n in (48, 32, 64):
        accumulate[grid_of](x, sums, n)
    accumulate[(2,)](x[1:], out=sums, n=32)
    through_alias[(1,)](aliased, torch.from_dlpack(aliased[1:8])[:1], pair)
    from_tuple[(1,)](Pair(x[::2], 5), tuple_sum)
    source = TensorDescriptor.from_tensor(torch.cat([x, x]).view(16, 8), [8, 8])
    by_descriptor[(1,)](source, TensorDescriptor.from_tensor(tile, [8, 8]))
    bits[(1,)](triton.reinterpret(x[4:], tl.int32), exponent)
    tuned_out, counted = zeros(64), zeros(1)
    for _ in range(2):
        tuned[grid_of](x, tuned_out, 64)
    by_table[(1,)](torch.tensor([counted.data_ptr()], device=DEVICE))
    by_distance[(1,)](x, (counted.data_ptr() - x.data_ptr()) // 4)
    printing[(1,)](counted, num_warps=1)
    results = [each.tolist() for each in (x, sums, aliased, pair, tuple_sum, tile, exponent, tuned_out, counted)]
    print(results, sorted(calls), torch.rand(1, device=DEVICE).item(), random.random(), flush=True)


atexit.register(print, "the program's own handler")
main()
sys.exit(7)
