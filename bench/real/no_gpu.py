"""Lets code that assumes a GPU run on CPU tensors."""

import contextlib
import types

import torch


class _Device(contextlib.nullcontext[None]):
    def __init__(self, *_: object) -> None:
        super().__init__()


def pretend() -> None:
    """From now on torch.cuda answers as an H100 with 4 multiprocessors would."""
    properties = types.SimpleNamespace(
        multi_processor_count=4,
        major=9,
        minor=0,
        name="NVIDIA H100",
        total_memory=80 << 30,
        shared_memory_per_block=49152,
        shared_memory_per_block_optin=232448,
    )
    vars(torch.cuda).update(
        device=_Device,
        get_device_capability=lambda *_, **__: (9, 0),
        get_device_name=lambda *_, **__: properties.name,
        get_device_properties=lambda *_, **__: properties,
    )
