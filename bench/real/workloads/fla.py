"""Linear attention from flash-linear-attention, forward and backward."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from .inputs import bf16, f32, rand, randn, size, with_backward
from .registry import Step, workload


def _queries_keys_values() -> tuple[Tensor, Tensor, Tensor]:
    shape = size((2, 4096, 16, 128), (1, 128, 2, 128))
    return randn(*shape), randn(*shape), randn(*shape)


@workload()
def fla_kda() -> Step:
    from fla.ops.kda import chunk_kda

    q, k, v = _queries_keys_values()
    g, beta = logsigmoid(randn(*q.shape, dtype=f32)) / 16, rand(*q.shape[:3]).to(bf16)
    return with_backward(lambda *a: chunk_kda(*a, use_qk_l2norm_in_kernel=True)[0], q, k, v, g, beta)


@workload()
def fla_gated_delta() -> Step:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    q, k, v = _queries_keys_values()
    g, beta = logsigmoid(randn(*q.shape[:3], dtype=f32)) / 16, rand(*q.shape[:3]).to(bf16)
    return with_backward(lambda *a: chunk_gated_delta_rule(*a, use_qk_l2norm_in_kernel=True)[0], q, k, v, g, beta)


@workload()
def fla_gla() -> Step:
    from fla.ops.gla import chunk_gla

    q, k, v = _queries_keys_values()
    g = (logsigmoid(randn(*q.shape, dtype=f32)) / 16).to(bf16)
    return with_backward(lambda *a: chunk_gla(*a)[0], q, k, v, g)


@workload()
def fla_short_conv() -> Step:
    from fla.modules.conv.causal_conv1d import causal_conv1d

    B, T, D = size((2, 4096, 4096), (1, 128, 256))
    return with_backward(lambda x, w: causal_conv1d(x, w, activation="silu")[0], randn(B, T, D), randn(D, 4))


@workload()
def fla_gated_delta_decode() -> Step:
    from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule

    B, H, HV, D = size((128, 16, 32, 128), (2, 1, 2, 128))
    q, k, v, state = randn(B, 1, H, D), randn(B, 1, H, D), randn(B, 1, HV, D), randn(B, HV, D, D, dtype=f32)
    g, beta = logsigmoid(randn(B, 1, HV, dtype=f32)), rand(B, 1, HV).to(bf16)
    return lambda: fused_recurrent_gated_delta_rule(
        q, k, v, g=g, beta=beta, initial_state=state, output_final_state=True, use_qk_l2norm_in_kernel=True
    )
