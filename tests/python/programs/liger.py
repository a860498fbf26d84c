"""Run through the drop-in: liger-kernel's layers against PyTorch's, forward and backward."""

import sys

import torch
import torch.nn.functional as F
from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
from liger_kernel.ops.geglu import LigerGELUMulFunction
from liger_kernel.ops.layer_norm import LigerLayerNormFunction
from liger_kernel.ops.rms_norm import LigerRMSNormFunction
from liger_kernel.ops.rope import LigerRopeFunction
from liger_kernel.ops.swiglu import LigerSiLUMulFunction

DEVICE = sys.argv[1]
torch.manual_seed(0)
ANGLES = torch.rand(1, 9, 16, device=DEVICE).repeat(1, 1, 2) * 6
LABELS = torch.tensor([3, 999, -100, 0, 17], device=DEVICE)


def rope(q, k):
    def rotate(x):
        low, high = x.chunk(2, -1)
        return x * ANGLES.cos() + torch.cat([-high, low], -1) * ANGLES.sin()

    return torch.cat([rotate(q), rotate(k)], 1)


def liger_rope(q, k):
    return torch.cat(LigerRopeFunction.apply(q, k, ANGLES.cos().to(q.dtype), ANGLES.sin().to(q.dtype)), 1)


ROWS = (3, 7, 200)
CASES = {
    "RMSNorm": (
        [ROWS, (200,)],
        lambda x, w: LigerRMSNormFunction.apply(x, w, 1e-6),
        lambda x, w: F.rms_norm(x, (200,), w, 1e-6),
    ),
    "LayerNorm": (
        [ROWS, (200,), (200,)],
        lambda x, w, b: LigerLayerNormFunction.apply(x, w, b, 1e-6),
        lambda x, w, b: F.layer_norm(x, (200,), w, b, 1e-6),
    ),
    "SwiGLU": ([ROWS, ROWS], LigerSiLUMulFunction.apply, lambda a, b: F.silu(a) * b),
    "GeGLU": ([ROWS, ROWS], LigerGELUMulFunction.apply, lambda a, b: F.gelu(a, approximate="tanh") * b),
    "RoPE": ([(2, 4, 9, 32), (2, 2, 9, 32)], liger_rope, rope),
    "cross entropy": (
        [(5, 1000)],
        lambda x: LigerCrossEntropyFunction.apply(x, LABELS, None)[0],
        lambda x: F.cross_entropy(x, LABELS),
    ),
}


def result_and_gradients(function, inputs, dtype):
    leaves = [each.to(dtype, copy=True).requires_grad_() for each in inputs]
    # Some of the layers overwrite their inputs, or the gradient that they get.
    result = function(*(each.clone() for each in leaves))
    kept = result.detach().clone()
    result.backward(torch.linspace(1, -1, result.numel(), device=DEVICE).view(result.shape).bfloat16().to(result.dtype))
    return [kept, *(each.grad for each in leaves)]


for name, (shapes, liger, reference) in CASES.items():
    inputs = [torch.randn(shape, device=DEVICE).bfloat16() for shape in shapes]
    wanted = result_and_gradients(reference, inputs, torch.float64)
    for dtype, tolerance in ((torch.float32, 2e-5), (torch.bfloat16, 3e-2)):
        for got, want in zip(result_and_gradients(liger, inputs, dtype), wanted, strict=True):
            torch.testing.assert_close(got.double(), want, rtol=tolerance, atol=tolerance * want.abs().mean().item())
        print(f"{name} in {dtype} matches")
