"""PyTorch's operators as FlagGems writes them: sorts, scans, norms and copies."""

from torch import Tensor

from .inputs import f32, i32, i64, rand, randint, randn, randperm, size, zeros
from .registry import Step, returning, workload


@workload()
def gems_sort() -> Step:
    """A radix sort, whose programs wait for the counts of those before them."""
    from excerpts.gems import sort

    x = randn(*size((64, 32768), (1, 3000)), dtype=f32)
    return lambda: sort(x)


@workload()
def gems_topk() -> Step:
    from excerpts.gems import topk

    x = randn(*size((256, 32768), (2, 2048)), dtype=f32)
    return lambda: topk(x, 8)


@workload()
def gems_cumsum() -> Step:
    """Rows that one program scans, and rows that take three passes."""
    from excerpts.gems import cumsum

    short, long = rand(size(8192, 2), 4096), rand(*size((256, 128256), (1, 20000)))
    return lambda: (cumsum(short), cumsum(long))


@workload()
def gems_group_norm() -> Step:
    """A layer of Stable Diffusion's decoder, forward and backward.

    A group's channels are a power of two. With any other number these kernels write over their neighbours' results.
    """
    from excerpts.gems import group_norm, group_norm_backward

    N, C, pixels, groups = size((32, 512, 1024, 32), (2, 32, 256, 2))
    x, gradient, weight, bias = randn(N, C, pixels), randn(N, C, pixels), randn(C), randn(C)

    def step() -> list[Tensor]:
        y, mean, rstd = group_norm(x, weight, bias, N, C, pixels, groups)
        return [y, *group_norm_backward(gradient, x, mean, rstd, weight, N, C, pixels, groups, [True] * 3)]

    return step


@workload()
def gems_add_rms_norm() -> Step:
    from excerpts.gems import fused_add_rms_norm

    x, residual, weight = randn(size(8192, 2), 7168), randn(size(8192, 2), 7168), randn(7168)
    return lambda: fused_add_rms_norm(x.clone(), residual.clone(), [7168], weight)


@workload()
def gems_embedding() -> Step:
    """A gather of rows, and its gradient by atomics."""
    from excerpts.gems import embedding, embedding_backward

    T, V, D = size((16384, 32000, 4096), (8, 5, 4096))
    table, tokens, gradient = randn(V, D), randint(V, T, dtype=i64), randn(T, D)
    return lambda: (embedding(table, tokens), embedding_backward(gradient, tokens, V))


@workload()
def gems_kv_cache() -> Step:
    from excerpts.gems import reshape_and_cache_flash

    T, H, D, page = size(16384, 16), 8, 128, 16
    k, v, slots, one = randn(T, H, D), randn(T, H, D), randperm(2 * T)[:T], zeros(1, dtype=f32) + 1
    caches = zeros(2 * T // page, page, H, D), zeros(2 * T // page, page, H, D)
    return returning(lambda: reshape_and_cache_flash(k, v, *caches, slots, "auto", one, one), *caches)


@workload()
def gems_route_to_experts() -> Step:
    from excerpts.gems import topk_softmax

    T, experts, top_k = size(16384, 16), 128, 8
    logits = randn(T, experts, dtype=f32)
    outputs = zeros(T, top_k, dtype=f32), zeros(T, top_k, dtype=i32), zeros(T, top_k, dtype=i32)
    return returning(lambda: topk_softmax(*outputs, logits, True), *outputs)
