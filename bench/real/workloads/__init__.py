"""What is timed. Each runs unchanged on Triton and on Tilewright."""

import importlib

from .registry import WORKLOADS, Workload

# The slowest to compile come first, so that no core waits for them at the end.
for _module in ("fla", "mamba", "torchao", "vllm", "gems", "training", "sampler", "bitsandbytes", "xformers", "liger"):
    importlib.import_module(f".{_module}", __name__)
importlib.import_module(".idioms", __name__)

__all__ = ["WORKLOADS", "Workload"]
