"""Liger's layers at the sizes of Llama 3 8B, forward and backward."""

from .inputs import bf16, i64, rand, randint, randn, size, with_backward
from .registry import Step, workload


@workload()
def liger_rms_norm() -> Step:
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    x, weight = randn(size(16384, 12), 4096), randn(4096)
    return with_backward(lambda *a: LigerRMSNormFunction.apply(*a, 1e-6, 0.0, "llama", False), x, weight)


@workload()
def liger_layer_norm() -> Step:
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    x, weight, bias = randn(size(16384, 12), 4096), randn(4096), randn(4096)
    return with_backward(lambda *a: LigerLayerNormFunction.apply(*a, 1e-6), x, weight, bias)


@workload()
def liger_rope() -> Step:
    from liger_kernel.ops.rope import LigerRopeFunction

    B, T = size((4, 4096), (1, 8))
    angle = (rand(1, T, 64) * 6.28).repeat(1, 1, 2)
    cos, sin = angle.cos().to(bf16), angle.sin().to(bf16)
    return with_backward(
        lambda q, k: LigerRopeFunction.apply(q.transpose(1, 2), k.transpose(1, 2), cos, sin),
        randn(B, T, 32, 128),
        randn(B, T, 8, 128),
        clone=True,
    )


@workload()
def liger_swiglu() -> Step:
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    M = size(8192, 4)
    return with_backward(LigerSiLUMulFunction.apply, randn(M, 14336), randn(M, 14336), clone=True)


@workload()
def liger_cross_entropy() -> Step:
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    M, V = size(4096, 4), 128256
    target = randint(V, M, dtype=i64)
    return with_backward(lambda x: LigerCrossEntropyFunction.apply(x, target, None)[0], randn(M, V), clone=True)
