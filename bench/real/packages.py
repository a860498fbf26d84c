"""Which packages are timed, and what is taken from each. No kernel is changed.

fla and Liger are imported as they are. Of the others only kernels and their launchers are taken, into the package
`excerpts`, so that nothing else of them has to be installed. A few lines stand in for what those would have imported.
"""

import ast
import re
from collections.abc import Callable

PINS = [
    "bitsandbytes==0.51.0",
    "cut-cross-entropy==25.1.1",
    "fla-core==0.5.2",
    "flag-gems==5.0.2",
    "liger-kernel==0.8.7",
    "sageattention==1.0.6",
    "sglang==0.5.10",
    "torchao==0.18.0",
    "unsloth==2026.10.9",
    "vllm==0.20.2",
    "xformers==0.0.36",
]

HEAD = """\
import functools, logging, math
from enum import IntEnum
from typing import Any, Callable, Literal, Optional, Tuple, overload
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
"""

Sources = dict[str, str]


def _name_of(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def _statements(text: str, is_wanted: Callable[[ast.stmt], bool]) -> str:
    lines, taken = text.splitlines(), ""
    for statement in filter(is_wanted, ast.parse(text).body):
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        taken += "\n\n" + "\n".join(lines[first - 1 : statement.end_lineno]) + "\n"
    return taken


def named(text: str, names: str) -> str:
    """The definitions of, and the assignments to, those names."""
    return _statements(text, lambda statement: _name_of(statement) in names.split())


def definitions(text: str) -> str:
    return _statements(text, lambda statement: isinstance(statement, (ast.FunctionDef, ast.ClassDef)))


def without_imports(text: str) -> str:
    return _statements(text, lambda statement: not isinstance(statement, (ast.Import, ast.ImportFrom, ast.Try)))


def _imported_whole(sources: Sources) -> Sources:
    # fla refuses one backward pass on Hopper under Triton 3.4 to 3.7.0.
    guard = "IS_NVIDIA_HOPPER and TRITON_ABOVE_3_4_0 and not TRITON_ABOVE_3_7_1"
    kept = ("fla/", "liger_kernel/ops/", "liger_kernel/utils")
    files = {name: text.replace(guard, "False") for name, text in sources.items() if name.startswith(kept)}
    emptied = {f"{package}/__init__.py": "" for package in ("fla/ops", "liger_kernel", "liger_kernel/ops")}
    return files | emptied | {"fla/__init__.py": '__version__ = "0.5.2"\n'}


def _serving(sources: Sources) -> Sources:
    layers, attention = "vllm/model_executor/layers/", "vllm/v1/attention/ops/triton_"
    fp8_configs = """
def get_w8a8_block_fp8_configs(*_):
    return {16: dict(BLOCK_SIZE_M=16, BLOCK_SIZE_N=32, BLOCK_SIZE_K=128, GROUP_SIZE_M=64, num_warps=4, num_stages=3),
            4096: dict(BLOCK_SIZE_M=64, BLOCK_SIZE_N=128, BLOCK_SIZE_K=128, GROUP_SIZE_M=32, num_warps=4, num_stages=3)}
"""
    return {
        "moe": named(
            sources[layers + "fused_moe/fused_moe.py"],
            "write_zeros_to_output fused_moe_kernel_gptq_awq fused_moe_kernel invoke_fused_moe_wna16_triton_kernel "
            "invoke_fused_moe_triton_kernel get_moe_wna16_block_config",
        ),
        "unified": "is_batch_invariant = False\nfloat8_info = torch.finfo(torch.float8_e4m3fn)\n"
        + named(sources["vllm/v1/kv_cache_interface.py"], "KVQuantMode")
        + definitions(sources[attention + "attention_helpers.py"])
        + definitions(sources[attention + "unified_attention.py"]),
        "decode": "is_hip_ = False\n" + definitions(sources[attention + "decode_attention.py"]),
        "awq": without_imports(sources[layers + "quantization/awq_triton.py"]),
        "fp8": fp8_configs
        + named(
            sources[layers + "quantization/utils/fp8_utils.py"],
            "_per_token_group_quant_fp8 _w8a8_triton_block_scaled_mm w8a8_triton_block_scaled_mm",
        ),
        "extend": "_is_cuda, _is_hip, CUDA_CAPABILITY = True, False, (9, 0)\n"
        + named(
            sources["sglang/srt/layers/attention/triton_ops/extend_attention.py"],
            "_get_block_sizes_for_extend_attention tanh _fwd_kernel extend_attention_fwd",
        ),
    }


def _mamba_and_sampler(sources: Sources) -> Sources:
    mamba = "triton_helpers mamba_ssm ssd_bmm ssd_chunk_state ssd_state_passing ssd_chunk_scan ssd_combined"
    sampler = ["sample/ops/topk_topp_triton", "worker/gpu/sample/gumbel", "worker/gpu/sample/logprob"]
    return {
        "mamba": "from einops import rearrange\nfrom packaging import version\nHAS_TRITON, NULL_BLOCK_ID = True, 0\n"
        + "".join(without_imports(sources[f"vllm/model_executor/layers/mamba/ops/{n}.py"]) for n in mamba.split()),
        "sampler": "LogprobsTensors, next_power_of_2 = dict, triton.next_power_of_2\n"
        + "num_compute_units = lambda index: torch.cuda.get_device_properties(index).multi_processor_count\n"
        + "".join(without_imports(sources[f"vllm/v1/{name}.py"]) for name in sampler),
    }


def _torchao(sources: Sources) -> Sources:
    operators = (
        "blockwise_act_quant_lhs blockwise_act_quant_rhs blockwise_act_quant_transposed_lhs "
        "blockwise_weight_quant_rhs blockwise_weight_quant_transposed_rhs gemm_1x128_128x128"
    )
    blockwise = named(
        sources["torchao/prototype/blockwise_fp8_training/kernels.py"],
        "FP8_E4M3_DTYPES EPS fp8_gemm_configs_max_autotune quant_kernel_configs quant_kernel_configs_with_groups "
        "_is_column_major _is_row_major " + re.sub(r"\w+", r"triton_fp8_\g<0> triton_fp8_\g<0>_kernel", operators),
    )
    return {
        "ao_blockwise": "e4m3_dtype = torch.float8_e4m3fn\n"
        + "triton_op, wrap_triton = lambda *_, **__: lambda function: function, lambda kernel: kernel\n"
        # Two accumulators of 256 x 256 fit in no block's registers, and only make the tuning slow.
        + blockwise.replace("in [64, 128, 256]", "in [64, 128]"),
        "ao_int8": named(sources["torchao/prototype/quantized_training/int8_mm.py"], "configs _scaled_int8_mm_kernel"),
    }


def _unsloth(sources: Sources) -> Sources:
    shared = (
        "triton_tanh, triton_cast, torch_gpu_device = libdevice.tanh, tl.cast, torch.cuda.device\n"
        "is_cdna, _eviction_hints_ok, next_power_of_2 = lambda: False, lambda device: False, triton.next_power_of_2\n"
    ) + named(sources["unsloth/kernels/utils.py"], "MAX_FUSED_SIZE calculate_settings")
    loss = sources["unsloth/kernels/cross_entropy_loss.py"]
    return {
        "unsloth_geglu": shared + without_imports(sources["unsloth/kernels/geglu.py"]),
        "unsloth_loss": shared + without_imports(loss[: loss.index("\ndef fast_cross_entropy_loss")]),
    }


def _flag_gems(sources: Sources) -> Sources:
    """`libentry` is its cache of compiled kernels, in front of Triton's own."""
    shared = """\
import triton.language.core as core
from triton.language.standard import _log2, zeros_like
from torch._prims_common import is_boolean_dtype, is_integer_dtype
from . import gems_language as tle
from .gems_language import get_dtype_max, get_dtype_min
libentry, HAS_TLE, use_c_extension = lambda: lambda kernel: kernel, False, False
torch_device_fn, get_device_properties, tl_extra_shim = torch.cuda, torch.cuda.get_device_properties, libdevice
class device:
    name = "cuda"
"""
    operators = (
        "ops/cumsum ops/embedding ops/groupnorm ops/topk ops/sort fused/fused_add_rms_norm "
        "fused/reshape_and_cache_flash fused/topk_softmax"
    )
    return {
        "gems_language": named(sources["flag_gems/utils/triton_lang_extension.py"], "program_id num_programs")
        + definitions(sources["flag_gems/utils/limits.py"]),
        "gems": shared + "".join(without_imports(sources[f"flag_gems/{name}.py"]) for name in operators.split()),
    }


def _others(sources: Sources) -> Sources:
    def joined(pattern: str, names: str) -> str:
        return "".join(without_imports(sources[pattern.format(name)]) for name in names.split())

    xformers = joined("xformers/ops/_triton/{}.py", "rmsnorm_kernels k_index_select_cat k_scaled_index_add")
    return {
        "bnb": joined("bitsandbytes/backends/triton/kernels_{}.py", "8bit_quant 4bit optim"),
        # Its launchers would refuse the CPU tensors of a tiny run.
        "xformers": "libdevice_find = lambda name: getattr(libdevice, name)\n"
        + re.sub(r"\w+\.is_cuda", "True", xformers),
        "sage": joined("sageattention/{}.py", "quant_per_block attn_qk_int8_per_block_causal"),
        "cce": "from triton import Config\nfrom triton.runtime import autotuner\n"
        + "tl_libdevice, _AUTOTUNE = libdevice, False\n"
        + named(
            sources["cut_cross_entropy/tl_autotune.py"],
            "_heuristics_from_config _cce_forward_best_config cce_forward_autotune _cce_backward_best_config "
            "cce_backward_autotune _indexed_dot_best_config indexed_dot_autotune",
        )
        + joined("cut_cross_entropy/{}.py", "tl_utils cce_lse_forward indexed_dot cce_backward"),
    }


def files_from(sources: Sources) -> Sources:
    """From the wheels' files to those of the prepared folder, both by their paths."""
    files = _imported_whole(sources) | {"excerpts/__init__.py": ""}
    for take in (_serving, _mamba_and_sampler, _torchao, _unsloth, _flag_gems, _others):
        files |= {f"excerpts/{name}.py": HEAD + text for name, text in take(sources).items()}
    return files
