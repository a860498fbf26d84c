"""Trains a gated feed-forward layer whose hidden units are split among processes.

    torchrun --standalone --nproc-per-node 2 examples/python/tensor_parallel.py

It uses NCCL if each process can have a GPU, and else gloo on the CPU. The ranks need no set-up to share one cache of
compiled kernels and one file of tuning results: both are safe for processes that use them at the same time.
"""

import os
from typing import Any

import tilewright as tw
import tilewright.language as tl
import torch
from torch import distributed

TOKENS, FEATURES, HIDDEN, STEPS = 64, 32, 128, 10
tuned = tw.autotune([tw.Config({"BLOCK": 256}), tw.Config({"BLOCK": 1024})], key=["n"])


@tuned
@tw.jit
def gate_forward(y: tl.tensor, gate: tl.tensor, up: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g, u = tl.load(gate + i, mask=i < n), tl.load(up + i, mask=i < n)
    tl.store(y + i, g * tl.sigmoid(g) * u, mask=i < n)


# It overwrites its inputs with their gradients. The tuner restores them between its trials.
@tuned
@tw.jit
def gate_backward(dy: tl.tensor, gate: tl.tensor, up: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    d, g, u = tl.load(dy + i, mask=i < n), tl.load(gate + i, mask=i < n), tl.load(up + i, mask=i < n)
    s = tl.sigmoid(g)
    tl.store(gate + i, d * u * s * (1 + g * (1 - s)), mask=i < n)
    tl.store(up + i, d * g * s, mask=i < n)


def over_elements(kernel: tw.Autotuner, *tensors: torch.Tensor) -> None:
    n = tensors[0].numel()
    kernel[lambda chosen: (tw.cdiv(n, chosen["BLOCK"]),)](*tensors, n)


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        y = torch.empty_like(gate)
        over_elements(gate_forward, y, gate, up)
        ctx.save_for_backward(gate, up)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        gate, up = ctx.saved_tensors
        over_elements(gate_backward, gradients[0].contiguous(), gate, up)
        return gate, up


class SumOverRanks(torch.autograd.Function):
    """Every rank computes the same loss from the sum, so each already has the whole gradient."""

    @staticmethod
    def forward(ctx: Any, part: torch.Tensor) -> torch.Tensor:
        total = part.clone()
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return gradients[0]


def split_layer(x: torch.Tensor, weights: torch.Tensor) -> Any:
    gate: Any = Gate.apply
    sum_over_ranks: Any = SumOverRanks.apply
    return sum_over_ranks(gate(x @ weights[0].T, x @ weights[1].T) @ weights[2])


def whole_layer(x: torch.Tensor, weights: torch.Tensor) -> Any:
    return (torch.nn.functional.silu(x @ weights[0].T) * (x @ weights[1].T)) @ weights[2]


def train(layer: Any, initial: torch.Tensor, x: torch.Tensor, target: torch.Tensor) -> list[float]:
    weights = torch.nn.Parameter(initial.clone())
    optimizer = torch.optim.AdamW([weights], lr=0.01)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = (layer(x, weights) - target).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if has_gpus else torch.device("cpu")
    distributed.init_process_group("nccl" if has_gpus else "gloo", device_id=device if has_gpus else None)
    rank, ranks = distributed.get_rank(), distributed.get_world_size()

    torch.manual_seed(0)
    x, target = torch.randn(2, TOKENS, FEATURES).to(device)
    weights = torch.randn(3, HIDDEN, FEATURES).to(device) / FEATURES**0.5
    losses = train(split_layer, weights.tensor_split(ranks, dim=1)[rank], x, target)
    torch.testing.assert_close(losses, train(whole_layer, weights, x, target), rtol=1e-3, atol=0)
    if rank == 0:
        print(
            f"{ranks} ranks on {distributed.get_backend()}: the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}, as it does in PyTorch."
        )
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
