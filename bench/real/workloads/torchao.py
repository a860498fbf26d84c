"""torchao's quantizers and products for training in 8 bits, at the sizes of DeepSeek V3 and Llama 3 8B."""

import triton

from .inputs import bf16, fp8, i8, rand, randint, randn, size, zeros
from .registry import Step, returning, workload


@workload()
def torchao_fp8_gemm() -> Step:
    from excerpts.ao_blockwise import triton_fp8_gemm_1x128_128x128

    M, N, K = size((4096, 4096, 7168), (128, 128, 256))
    a, b = randn(M, K, dtype=fp8), randn(N, K, dtype=fp8).T
    a_scales, b_scales = rand(K // 128, M).T, rand(N // 128, K // 128).T
    return lambda: [triton_fp8_gemm_1x128_128x128(a, b, a_scales, b_scales, out_dtype=bf16)]


@workload()
def torchao_int8_gemm() -> Step:
    from excerpts.ao_int8 import _scaled_int8_mm_kernel

    M, N, K = size((4096, 14336, 4096), (128, 128, 256))
    a, b, c = randint(127, M, K, dtype=i8) - 63, (randint(127, N, K, dtype=i8) - 63).T, zeros(M, N)
    arguments = (a, b, c, rand(M).to(bf16), rand(N).to(bf16), M, N, K, *a.stride(), *b.stride(), *c.stride())

    def grid(meta: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(M, meta["BLOCK_M"]) * triton.cdiv(N, meta["BLOCK_N"]),)

    return returning(lambda: _scaled_int8_mm_kernel[grid](*arguments, COL_SCALE_SCALAR=False), c)


@workload(
    _activations=("act_quant_lhs", "act_quant_rhs", "act_quant_transposed_lhs"),
    _weights=("weight_quant_rhs", "weight_quant_transposed_rhs"),
)
def torchao_fp8_quantize(*names: str) -> Step:
    from excerpts import ao_blockwise

    x = randn(*size((8192, 7168), (128, 256)))
    return lambda: [out for name in names for out in getattr(ao_blockwise, f"triton_fp8_blockwise_{name}")(x)]
