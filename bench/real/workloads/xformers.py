"""The norms of xFormers, and the indexing with which DINOv2 drops layers for some of a batch."""

from torch import Tensor

from .inputs import randn, randperm, size, zeros
from .registry import Step, workload


@workload()
def xformers_rms_norm() -> Step:
    from excerpts.xformers import _rms_norm_add_forward, _rms_norm_forward

    x, y, weight = randn(size(8192, 2), 5120), randn(size(8192, 2), 5120), randn(5120)
    return lambda: (_rms_norm_forward(x, weight, 1e-6), _rms_norm_add_forward(x.clone(), y, weight, 1e-6))


@workload()
def xformers_index_select() -> Step:
    from excerpts.xformers import index_select_cat_bwd, index_select_cat_fwd

    B, kept, width = size((256, 154, 257 * 1536), (4, 2, 1000))
    x, index, out, gradient = randn(B, width), randperm(B)[:kept], zeros(kept, width), zeros(B, width)

    def step() -> list[Tensor]:
        index_select_cat_fwd(out, x, index)
        index_select_cat_bwd(gradient, index, out)
        return [out, gradient]

    return step


@workload()
def xformers_scaled_index_add() -> Step:
    from excerpts.xformers import scaled_index_add_bwd, scaled_index_add_fwd

    B, kept, T, D = size((256, 154, 257, 1536), (4, 2, 3, 1536))
    x, index, source, scales = randn(B, T, D), randperm(B)[:kept], randn(kept, T, D), randn(D)
    gradients = zeros(kept, T, D), zeros(kept, T, D)

    def step() -> list[Tensor]:
        total = x.clone()
        scaled_index_add_fwd(total, index, source, scales, 1.6)
        scaled_index_add_bwd(x, *gradients, source, scales, index, 1.6)
        return [total, *gradients]

    return step
