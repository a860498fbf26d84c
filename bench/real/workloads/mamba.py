"""Mamba 2 as vLLM serves it, at the sizes of Codestral Mamba 7B."""

from torch import Tensor

from .inputs import f32, i32, ints, rand, randn, randperm, size, zeros
from .registry import Step, workload

FEATURES, STATE = 64, 128


@workload()
def mamba_prefill() -> Step:
    from excerpts.mamba import mamba_chunk_scan_combined_varlen

    sequences, length, chunk, H, G = size((2, 4096, 256, 128, 8), (2, 128, 64, 2, 1))
    T, chunks = sequences * length, length // chunk
    x, dt, A, out = randn(T, H, FEATURES), randn(T, H) - 4, -rand(H) - 1, zeros(T, H, FEATURES)
    B, C, D, bias = randn(T, G, STATE), randn(T, G, STATE), rand(H), rand(H)
    starts, chunk_starts = ints(range(0, T + 1, length)), ints(range(0, T + 1, chunk))
    last_chunks = ints(range(chunks - 1, sequences * chunks, chunks))
    owners = ints([index // chunks for index in range(sequences * chunks)])
    layout = (chunk, starts, chunk_starts, last_chunks, owners)
    return lambda: (
        mamba_chunk_scan_combined_varlen(x, dt, A, B, C, *layout, out, D, None, bias, dt_softplus=True),
        out,
    )


@workload()
def mamba_decode() -> Step:
    from excerpts.mamba import selective_state_update

    N, H, G = size((128, 128, 8), (2, 2, 1))
    # Slot 0 means no slot.
    start, slots = randn(N + 1, H, FEATURES, STATE), (randperm(N) + 1).to(i32)
    x, out, B, C = randn(N, H, FEATURES), zeros(N, H, FEATURES), randn(N, G, STATE), randn(N, G, STATE)
    dt, A = (randn(N, H, 1) - 4).expand(N, H, FEATURES), (-rand(H, 1, 1) - 1).expand(H, FEATURES, STATE)
    D, bias = (randn(H, 1, dtype=f32).expand(H, FEATURES) for _ in range(2))

    def step() -> list[Tensor]:
        state = start.clone()
        selective_state_update(state, x, dt, A, B, C, D, bias, dt_softplus=True, state_batch_indices=slots, out=out)
        return [state, out]

    return step
