"""The quantizers and optimizers of bitsandbytes, on one of Llama 3 8B's matrices."""

import torch
from torch import Tensor

from .inputs import DEVICE, bf16, f32, rand, randint, randn, size, u8, zeros
from .registry import Step, workload


def _weights() -> Tensor:
    return randn(size(14336 * 4096, 2048), scale=0.02)


def _code(lowest: float) -> Tensor:
    """256 rising values, which are closest near zero as those of its dynamic type are."""
    return torch.linspace(lowest, 1, 256, device=DEVICE) ** 3


@workload()
def bnb_nf4() -> Step:
    from excerpts.bnb import dequantize_4bit_impl, quantize_4bit_blockwise_triton

    weights = _weights()
    N = len(weights)
    packed, largest, restored = zeros(N // 2, dtype=u8), zeros(N // 64, dtype=f32), zeros(N)

    def step() -> list[Tensor]:
        quantize_4bit_blockwise_triton(weights, 64, "nf4", N // 64, largest, N, packed)
        dequantize_4bit_impl(packed, largest, 64, "nf4", bf16, restored)
        return [packed, largest, restored]

    return step


@workload()
def bnb_blockwise_8bit() -> Step:
    from excerpts.bnb import dequant_8bit_blockwise, quantize_blockwise_triton

    weights, code = _weights().float(), _code(-1)

    def step() -> list[Tensor]:
        packed, largest = quantize_blockwise_triton(weights, code, 256)
        return [packed, largest, dequant_8bit_blockwise(packed, largest, code, 256, f32)]

    return step


@workload()
def bnb_adam_8bit() -> Step:
    from excerpts.bnb import optimizer_update_8bit_blockwise_impl

    weights, gradient, codes = _weights(), _weights(), (_code(-1), _code(0))
    N = len(weights)
    moments = randint(256, N, dtype=u8), randint(128, N, dtype=u8) + 128
    start = weights, *moments, rand(N // 256) * 0.01 + 0.01, rand(N // 256) * 1e-3 + 1e-3

    def step() -> list[Tensor]:
        state = [x.clone() for x in start]
        settings = (0.9, 0.999, 0.0, 0.0, 1e-8, 100, 1e-2)
        optimizer_update_8bit_blockwise_impl("adam", gradient, *state[:3], *settings, *codes, *state[3:], 0.01)
        return state

    return step


@workload()
def bnb_lamb_32bit() -> Step:
    """One kernel adds up the norm of the update with atomics, and a second applies it."""
    from excerpts.bnb import optimizer_update_32bit_impl

    weights, gradient, norm = _weights(), _weights(), zeros(1, dtype=f32)
    start = weights, _weights().float(), rand(len(weights)) * 1e-3 + 1e-4

    def step() -> list[Tensor]:
        state = [x.clone() for x in start]
        settings = (1.0, 150.0, 0.9, 0.999, 0.0, 0.0, 1e-8, 0.01, 100, 1e-2)
        optimizer_update_32bit_impl("lamb", gradient, *state, norm, *settings)
        return state

    return step
