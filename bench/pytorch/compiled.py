#!/usr/bin/env python3
"""Training steps under torch.compile with its default settings, on the real Triton and on Tilewright.

Each side runs in a process of its own, with empty caches. The models are those of `transformers`, with random weights.
With --jobs, processes compile side by side and take turns at timing; their first steps then share the host's cores.
"""

import argparse
import contextlib
import fcntl
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

STEPS = 10
LAUNCHERS = {"triton": [], "tilewright": ["-m", "tilewright"]}
TARGETS = {
    "llama": 1.05,
    "resnet18": 1.05,
    "gpt2": 1.0,
    "bert": 1.0,
    "vit": 1.0,
    "flex_causal": 1.2,
    "flex_window": 1.2,
}


def flex_step(name: str, device: str, batch: int, tokens: int) -> tuple[Callable[[], Any], list[Any]]:
    import torch
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    window = tokens // 4 if name == "flex_window" else tokens
    mask = create_block_mask(lambda b, h, i, j: (i >= j) & (i - j < window), None, None, tokens, tokens, device=device)
    qkv = [torch.randn(batch, 16, tokens, 128, device=device, dtype=torch.bfloat16, requires_grad=True) for _ in "qkv"]
    attend: Any = torch.compile(flex_attention)
    return lambda: attend(*qkv, block_mask=mask).float().square().mean(), qkv


def model_step(name: str, is_small: bool) -> tuple[Callable[[], Any], list[Any]]:
    import torch
    import transformers as hf

    width, images, batch, tokens = (128, 2, 2, 32) if is_small else (2048, 128, 8, 1024)
    sizes = {"num_hidden_layers": 2, "hidden_size": width, "num_attention_heads": width // 64}
    if name in ("resnet18", "vit"):
        side = 64 if is_small else 224
        stages = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
        config = hf.ResNetConfig(**stages) if name == "resnet18" else hf.ViTConfig(image_size=side, **sizes)
        model = hf.AutoModelForImageClassification.from_config(config).to(memory_format=torch.channels_last)
        pixels = torch.randn(images, 3, side, side, dtype=torch.bfloat16).to(memory_format=torch.channels_last)
        inputs = {"pixel_values": pixels, "labels": torch.randint(2, (images,))}
    else:
        config = hf.AutoConfig.for_model(
            name, vocab_size=16 * width, max_position_embeddings=tokens, use_cache=False, **sizes
        )
        model = (hf.AutoModelForMaskedLM if name == "bert" else hf.AutoModelForCausalLM).from_config(config)
        inputs = dict.fromkeys(("input_ids", "labels"), torch.randint(16 * width, (batch, tokens)))
    compiled = torch.compile(model.bfloat16())
    return lambda: compiled(**inputs).loss, list(model.parameters())


class Card:
    """Gives the processes their turns at timing."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "turn"
        self.waited = 0.0

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self._path.open("w") as file:
            start = time.perf_counter()
            fcntl.flock(file, fcntl.LOCK_EX)
            self.waited += time.perf_counter() - start
            yield


def measure(name: str, device: str, card: Card) -> dict[str, Any]:
    """In a child. The CPU takes small sizes, and only shows that the results are sane."""
    import torch
    import torch._inductor.config
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    CachingAutotuner.benchmark_all_configs = card.turn()(CachingAutotuner.benchmark_all_configs)  # type: ignore[method-assign]
    torch._inductor.config.cpu_backend = "triton"
    torch.manual_seed(0)
    is_flex = name.startswith("flex")
    with torch.device(device):
        loss_of, leaves = flex_step(name, device, 4, 4096) if is_flex else model_step(name, device == "cpu")

    def step() -> float:
        gradients = torch.autograd.grad(loss_of(), leaves, allow_unused=True)
        return math.hypot(*(each.float().norm().item() for each in gradients if each is not None))

    start = time.perf_counter()
    norm = step()
    first = time.perf_counter() - start - card.waited
    step()  # A second step may compile and tune again, which takes turns of its own.
    with torch.profiler.profile() as profile, card.turn():
        for _ in range(STEPS):
            step()
    events = {each.key.removeprefix("tw_"): each for each in profile.key_averages() if each.device_type.name == "CUDA"}
    kernels = {name: each.device_time_total / STEPS for name, each in events.items() if name.startswith("triton_")}
    return {"first": first, "norm": norm, "kernels": kernels}


def in_child(name: str, side: str, folder: Path) -> dict[str, Any]:
    owners = ("TORCHINDUCTOR", "TRITON", "TILEWRIGHT")
    caches = {f"{owner}_CACHE_DIR": str(folder / name / side / owner.lower()) for owner in owners}
    command = [sys.executable, *LAUNCHERS[side], __file__, "--child", "cuda", "--caches", str(folder), name]
    done = subprocess.run(command, env=os.environ | caches, stdout=subprocess.PIPE, text=True, check=True)
    found: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return found


def show(name: str, theirs: dict[str, Any], ours: dict[str, Any], lists_kernels: bool) -> None:
    if not math.isclose(ours["norm"], theirs["norm"], rel_tol=0.05):
        raise ValueError(f"the gradient's norm is {ours['norm']}, and {theirs['norm']} on Triton")
    their_time, our_time = (sum(side["kernels"].values()) for side in (theirs, ours))
    speeds = f"{their_time:.0f} | {our_time:.0f} | {their_time / our_time:.2f} | {TARGETS[name]}"
    print(f"| {name} | {speeds} | {theirs['first']:.1f} | {ours['first']:.1f} |", flush=True)
    for kernel, spent in ours["kernels"].items() if lists_kernels else ():
        print(f"  {theirs['kernels'].get(kernel, math.nan):9.1f} {spent:9.1f}  {kernel}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TARGETS))
    parser.add_argument("--kernels", action="store_true", help="also list each kernel's time")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes compile side by side")
    parser.add_argument("--caches", type=Path, help="keeps the caches, with Inductor's kernels, in this new folder")
    parser.add_argument("--child", metavar="DEVICE", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options.names[0], options.child, Card(options.caches))))
        return 0
    print("| Step | Triton's kernels, us | Ours, us | Ratio | Target | Triton's first step, s | Ours, s |")
    print("|---" * 7 + "|")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = options.caches or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        runs = {name: [pool.submit(in_child, name, side, folder) for side in LAUNCHERS] for name in options.names}
        for name, (theirs, ours) in runs.items():
            try:
                show(name, theirs.result(), ours.result(), options.kernels)
            except (subprocess.CalledProcessError, ValueError) as error:
                print(f"{name} failed: {error}", file=sys.stderr)
                failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
