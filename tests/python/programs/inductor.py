"""inductor.py DEVICE [NAME...]: each program under torch.compile, with Inductor's Triton kernels, against eager PyTorch."""

import contextlib
import copy
import importlib
import inspect
import os
import sys
from typing import Any, NamedTuple
from unittest import mock

import tilewright as tw
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn, randn
from torch._inductor import config, ir
from torch._inductor.async_compile import AsyncCompile
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from triton.language import minimum
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

DEVICE = sys.argv[1]
torch.manual_seed(0)
INDICES = torch.randint(20, (50,))
CAUSAL = create_block_mask(lambda b, h, i, j: i >= j, None, None, 256, 256, device=DEVICE)
LIMIT = tl.constexpr(0.5)


def treat_the_cpu_as_a_gpu():
    """Inductor otherwise keeps its online softmax and its template for FlexAttention from the CPU."""
    config.cpu_backend = "triton"
    importlib.import_module("torch._inductor.lowering")
    importlib.import_module("torch._inductor.fx_passes.post_grad").prepare_softmax_extra_check = lambda match: True
    front = importlib.import_module("torch.nn.attention.flex_attention")
    front._validate_device = lambda *args: None
    options_of = front._apply_kernel_options
    front._apply_kernel_options = lambda *args, **named: {**options_of(*args, **named), "OUTPUT_LOGSUMEXP": True}
    lowering = importlib.import_module("torch._inductor.kernel.flex.flex_attention")
    text = inspect.getsource(lowering)
    text = text[text.index("@register_lowering(torch.ops.higher_order.flex_attention,") :]
    exec(text[: text.index("\n\n\n")].replace('query.get_device().type == "cpu"', "False"), vars(lowering))


class Program(NamedTuple):
    function: Any
    inputs: list
    backward: bool = False
    dynamic: bool = False
    options: dict | None = None
    tolerance: float | None = None
    split: bool = False


def with_gradients(function, *inputs):
    return Program(function, list(inputs), backward=True)


def flex(q, k, v):
    return flex_attention(q, k, v, score_mod=lambda s, b, h, i, j: s + (j - i) * 0.01, block_mask=CAUSAL)


@triton.jit
def double(x, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)


def with_user_kernel(x):
    y = torch.empty_like(x)
    double[(4,)](x.sin(), y, 50, B=16)
    return y + 1


@triton.constexpr_function
def twice(n):
    return 2 * n


@triton.jit
def squash(x):
    return minimum(libdevice.tanh(x), LIMIT)


@triton.autotune([triton.Config({"B": 32}), triton.Config({"B": 64}, num_warps=2)], key=[])
@triton.jit
def accumulate(total, x, kept, n, step, B: tl.constexpr = 8):
    i = (tl.program_id(0) * twice(B) + tl.arange(0, twice(B))) * step
    tl.store(total + i, tl.load(total + i, i < n) + squash(tl.load(x + i, i < n)), i < n)
    if kept is not None:
        tl.store(kept + i, tl.load(x + i, i < n), i < n)


def with_tuned_kernel(x):
    total, kept = x.cos(), torch.empty_like(x)
    for optional in (None, kept):
        accumulate[lambda chosen: (triton.cdiv(x.numel(), 2 * chosen["B"]),)](total, x, optional, x.numel(), 1)
    return total, kept


@triton.jit
def negate_blocks(source, target):
    target.store([tl.program_id(0) * 16, 0], -source.load([tl.program_id(0) * 16, 0]))


def with_descriptors(x):
    y = torch.empty_like(x)
    negate_blocks[(3,)](TensorDescriptor.from_tensor(x, [16, 64]), TensorDescriptor.from_tensor(y, [16, 64]))
    return y + x.sin()


PROGRAMS = {
    "pointwise": Program(
        lambda a, b: F.gelu(a) * b.sigmoid() + a.abs().sqrt().tanh() - b.erf(), [randn(37, 65), randn(65)]
    ),
    "pointwise_bf16_transposed": Program(
        lambda a, b: F.silu(a) * b.T, [randn(64, 48).bfloat16(), randn(48, 64).bfloat16()]
    ),
    "integers": Program(
        lambda a, b: (a // b, a % b, a << 2, torch.div(a, b, rounding_mode="trunc"), a**2, a.sign()),
        [torch.randint(-50, 50, (99,)), torch.randint(1, 9, (99,)) * (1 - 2 * (torch.arange(99) % 2))],
    ),
    "min_max_nan": Program(
        lambda a, b: (torch.maximum(a, b), a.amax(1), a.amin(0), a.clamp(-1, 1), a.relu()),
        [randn(9, 33).index_fill(1, torch.tensor([3]), float("nan")), randn(9, 33)],
    ),
    "special": Program(
        lambda a: (
            a.lgamma(),
            a.erfinv(),
            a.log1p(),
            a.expm1(),
            a.atan2(a + 1),
            a**a,
            a.fmod(0.3),
            a.round(),
            a.signbit(),
            a.nextafter(a + 1),
            a.hypot(a),
            a.erfc(),
        ),
        [torch.rand(100) * 0.9 + 0.01],
    ),
    "bessel": Program(
        lambda a: (
            torch.special.bessel_j0(a),
            torch.special.modified_bessel_i0(a),
            torch.special.i1(a),
            torch.special.bessel_y1(a),
        ),
        [torch.rand(100) + 0.1],
    ),
    "frexp": Program(lambda a: torch.frexp(a), [randn(100)]),
    "softmax_short": with_gradients(lambda a: a.softmax(-1), randn(20, 100)),
    "softmax_long_online": with_gradients(lambda a: a.log_softmax(-1), randn(4, 5000)),
    "layer_norm_welford": with_gradients(nn.LayerNorm(3000), randn(6, 3000)),
    "argmax_any_prod": Program(
        lambda a: (a.argmax(1), a.min(0), (a > 2).any(1), (1 + a / 100).prod(1), (a > 0).sum()), [randn(17, 2100)]
    ),
    "variance": Program(lambda a: (torch.var_mean(a, 1), a.std(0)), [randn(17, 300)]),
    "cumsum": Program(lambda a: (a.cumsum(1), a.logcumsumexp(1), a.cummax(1)), [randn(5, 200)]),
    "cumsum_looped": Program(lambda a: a.cumsum(1), [randn(300, 3000)]),
    "split_scan": Program(lambda a: a.cumsum(0), [randn(100000)], split=True),
    "split_scan_64": Program(lambda a: a.cumsum(0), [torch.randint(9, (100000,))], split=True),
    "sort": Program(lambda a: a.sort(dim=1, stable=True, descending=True), [randn(8, 50)]),
    "bucketize": Program(lambda a, b: torch.bucketize(a, b), [randn(200), randn(17).sort()[0]]),
    "embedding": with_gradients(nn.Embedding(20, 32), INDICES),
    "scatter_add": Program(lambda a, i, s: a.index_add(0, i, s), [randn(20, 8), INDICES, randn(50, 8)]),
    "cross_entropy": with_gradients(lambda a, t: F.cross_entropy(a, t), randn(50, 20), INDICES),
    "random": Program(
        lambda a: (F.dropout(a, 0.5).mean(), torch.randn_like(a).std(), torch.randint(0, 10, a.shape).float().mean()),
        [torch.ones(200000)],
        tolerance=0.03,
    ),
    "cat_pad_pool": with_gradients(
        lambda a: F.interpolate(
            F.max_pool2d(F.pad(torch.cat([a, a * 2], 1), (1, 1, 1, 1)), 3, 2), scale_factor=2, mode="bilinear"
        ),
        randn(2, 3, 12, 12),
    ),
    "batch_norm": with_gradients(nn.BatchNorm2d(6), randn(4, 6, 9, 9)),
    "foreach": Program(lambda a, b, c: torch._foreach_add([a, b], [c[:10], c]), [randn(10), randn(3000), randn(3000)]),
    "fp8": Program(lambda a: (a * 3).to(torch.float8_e4m3fn).float(), [randn(300)]),
    "f64_scalars": Program(lambda a: (a * 0.1 + 1e-3).exp().sum(0), [randn(30, 7).double()], tolerance=1e-13),
    "dynamic": Program(
        lambda a: (a.softmax(-1) * a.shape[0] ** 0.5, a[:, : a.shape[1] // 2].mean()), [randn(21, 70)], dynamic=True
    ),
    "dynamic_large_scalars": Program(
        lambda a: a + a.shape[0] * a.shape[0], [torch.zeros(70000, dtype=torch.int64)], dynamic=True
    ),
    "block_pointers": Program(
        lambda a, b: (a + b).sum(1), [randn(33, 70), randn(33, 70)], options={"triton.use_block_ptr": True}
    ),
    "cooperative": Program(
        lambda a: torch.var_mean(a),
        [randn(200000)],
        options={"triton.cooperative_reductions": True, "triton.force_cooperative_reductions": True},
    ),
    "mm_template": Program(
        lambda a, b: (a @ b).relu(),
        [randn(64, 48), randn(48, 32)],
        options={"max_autotune": True, "max_autotune_gemm_backends": "TRITON", "benchmark_epilogue_fusion": False},
    ),
    "online_softmax": Program(lambda a: a.softmax(-1), [randn(4, 50000)]),
    "user_kernel": Program(with_user_kernel, [randn(50)]),
    "tuned_user_kernel": Program(with_tuned_kernel, [randn(300)]),
    "descriptors": Program(with_descriptors, [randn(40, 64)]),
    "flex_attention": with_gradients(flex, randn(1, 2, 256, 64), randn(1, 2, 256, 64), randn(1, 2, 256, 64)),
    "transformer_layer": with_gradients(nn.TransformerEncoderLayer(32, 4, 64, 0.0, batch_first=True), randn(2, 10, 32)),
}


def results_of(function, program, parameters):
    inputs = [
        each.to(DEVICE, copy=True).requires_grad_(each.is_floating_point() and program.backward)
        for each in program.inputs
    ]
    results = torch.utils._pytree.tree_leaves(function(*inputs))
    if program.backward:
        weights = torch.linspace(-1, 1, results[0].numel(), device=DEVICE).view(results[0].shape).sin()
        leaves = [each for each in inputs if each.requires_grad] + parameters
        results += torch.autograd.grad((results[0] * weights).sum(), leaves)
    return results


def check(program):
    torch._dynamo.reset()
    is_module = isinstance(program.function, nn.Module)
    function = copy.deepcopy(program.function).to(DEVICE) if is_module else program.function
    parameters = list(function.parameters()) if is_module else []
    compiled = torch.compile(function, dynamic=program.dynamic, options=program.options, fullgraph=True)
    splitting = mock.patch.object(ir.Scan, "num_splits", return_value=(ir.ReductionHint.DEFAULT, 8))
    with splitting if program.split else contextlib.nullcontext():
        found = results_of(compiled, program, parameters)
    for got, wanted in zip(found, results_of(function, program, parameters), strict=True):
        usual = 2e-2 if got.dtype == torch.bfloat16 else 2e-3 if got.is_floating_point() else 0
        tolerance = program.tolerance or usual
        torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)


if __name__ == "__main__":
    if DEVICE == "cpu":
        treat_the_cpu_as_a_gpu()
    # Until the workers have started, Inductor compiles in this process.
    AsyncCompile.wait_pool_ready()
    for name in sys.argv[2:] or list(PROGRAMS)[int(os.environ.get("PART", "0")) :: int(os.environ.get("PARTS", "1"))]:
        check(PROGRAMS[name])
        print(name, "matches", flush=True)
    print(tw.compile_count(), "compiles")
