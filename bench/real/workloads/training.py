"""Losses and activations from Unsloth and Cut Cross-Entropy, and SageAttention's attention in 8 bits."""

import torch
from torch import Tensor

from .inputs import DEVICE, f16, f32, i64, randint, randn, size, with_backward
from .registry import Step, workload


@workload()
def cce_linear_cross_entropy() -> Step:
    """Gemma 2 2B's last layer and loss, whose programs add to shared rows under locks."""
    from excerpts import cce

    T, V, D = size((2048, 256000, 2304), (128, 512, 64))
    x, w, target = randn(T, D), randn(V, D, scale=D**-0.5).requires_grad_(), randint(V, T, dtype=i64)
    one = torch.ones((), device=DEVICE)

    def step() -> list[Tensor]:
        lse = cce.cce_lse_forward_kernel(x, w)
        loss = cce.indexed_neg_dot_forward_kernel(x, w, target, False, None, None, f32) + lse
        # The gradient of x is left out: it is summed in bf16, in whatever order the locks are taken.
        return [loss, cce.cce_backward_kernel(one, x, w, lse, None, None, 2.0**-12, targets=target)[1]]

    return step


@workload()
def sage_attention() -> Step:
    from excerpts.sage import forward, per_block_int8

    q, k, v = (randn(*size((4, 32, 4096, 128), (1, 2, 256, 128)), dtype=f16) for _ in range(3))

    def step() -> list[Tensor]:
        q_bytes, q_scales, k_bytes, k_scales = per_block_int8(q, k)
        return [forward(q_bytes, k_bytes, v, q_scales, k_scales), q_bytes, k_scales]

    return step


@workload(_mistral=(32000, 0.0), _gemma=(256000, 30.0))
def unsloth_cross_entropy(vocabulary: int, cap: float) -> Step:
    from excerpts.unsloth_loss import Fast_CrossEntropyLoss

    T = size(2048, 2)
    target = randint(vocabulary, T, dtype=i64)
    return with_backward(lambda x: Fast_CrossEntropyLoss.apply(x, target, cap, 0), randn(T, vocabulary, scale=3.0))


@workload(_exact=("exact",), _tanh=("approx",))
def unsloth_geglu(form: str) -> Step:
    from excerpts import unsloth_geglu

    forward, backward = (getattr(unsloth_geglu, f"geglu_{form}_{way}_kernel") for way in ("forward", "backward"))
    gate, up, gradient = (randn(size(4096, 1), 14336) for _ in range(3))
    return lambda: [forward(gate[None], up[None]), *backward(gradient.clone(), gate.clone(), up.clone())]
