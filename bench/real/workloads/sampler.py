"""vLLM's sampler, on a batch of 256 with the vocabulary of Llama 3."""

import torch
from torch import Tensor

from .inputs import f32, i64, ints, rand, randint, randn, size
from .registry import Step, workload


def _logits() -> Tensor:
    return randn(*size((256, 128256), (2, 9000)), dtype=f32, scale=3.0)


@workload()
def sampler_top_k_top_p() -> Step:
    from excerpts.sampler import apply_top_k_top_p_triton

    logits = _logits()
    k, p = randint(40, len(logits)) + 20, rand(len(logits)) * 0.15 + 0.8
    # So few logits are left that a sample would miss them.
    return lambda: [torch.logsumexp(apply_top_k_top_p_triton(logits.clone(), k, p), 1)]


@workload()
def sampler_gumbel() -> Step:
    from excerpts.sampler import gumbel_sample

    logits = _logits()
    B = len(logits)
    requests, temperatures = ints(range(B)), rand(B) + 0.5
    seeds, positions = randint(2**40, B, dtype=i64), randint(4096, B, dtype=i64)
    return lambda: [gumbel_sample(logits, requests, temperatures, seeds, positions, True)]


@workload()
def sampler_logprobs() -> Step:
    from excerpts.sampler import compute_topk_logprobs

    logits = _logits()
    sampled = randint(logits.shape[1], len(logits), dtype=i64)

    def step() -> list[Tensor]:
        found = compute_topk_logprobs(logits, 5, sampled)
        return [found["logprobs"], found["selected_token_ranks"]]

    return step
