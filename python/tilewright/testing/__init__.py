"""Timing, reports and comparisons, as `triton.testing` spells them today and spelled them in 2021."""

from .._timing import do_bench, do_bench_cudagraph
from ._compare import allclose, assert_close, mask_tensor, sparsify_tensor
from ._peaks import get_dram_gbps, get_max_simd_tflops, get_max_tensorcore_tflops, nvsmi
from ._report import Benchmark, Mark, perf_report

# Triton has these to time by its profiler.
do_bench_proton, do_bench_cudagraph_proton = do_bench, do_bench_cudagraph

__all__ = [
    "Benchmark",
    "Mark",
    "allclose",
    "assert_close",
    "do_bench",
    "do_bench_cudagraph",
    "do_bench_cudagraph_proton",
    "do_bench_proton",
    "get_dram_gbps",
    "get_max_simd_tflops",
    "get_max_tensorcore_tflops",
    "mask_tensor",
    "nvsmi",
    "perf_report",
    "sparsify_tensor",
]
