"""Copies of a launch's buffers, which overlap and are aligned as the buffers are."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .signature import is_descriptor

# That of PyTorch's allocations on a GPU, which is more than any instruction needs.
_ALIGNMENT = 512
# Long buffers are read in parts, so that what is computed from them stays small.
_PART_BYTES = 1 << 24


class Unsafe(Exception):
    """The message says why the kernel is not run on copies."""


def with_tensors(value: Any, replace: Callable[[torch.Tensor], Any], wrap: Callable[[Any, Any], Any]) -> Any:
    """`value` with each tensor in it replaced. `wrap` gets a descriptor or a reinterpretation, and its new base."""
    if isinstance(value, torch.Tensor):
        return replace(value)
    if isinstance(value, (tuple, list)):
        items = [with_tensors(item, replace, wrap) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if is_descriptor(value) or type(value).__name__ == "TensorWrapper":
        return wrap(value, with_tensors(value.base, replace, wrap))
    if hasattr(value, "data_ptr"):
        raise Unsafe(f"only PyTorch's tensors can be copied, and it takes a {type(value).__name__}")
    return value


def _parts(start: int, end: int) -> Iterator[slice]:
    return (slice(first, min(first + _PART_BYTES, end)) for first in range(start, end, _PART_BYTES))


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """All of its storage, since a kernel may step outside a view."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


class Buffer(NamedTuple):
    name: str
    tensor: torch.Tensor
    dtype: torch.dtype
    """As the kernel reads it."""


class Region:
    """A copy of storages that overlap. Slices count bytes from its start."""

    def __init__(self, buffers: list[Buffer]) -> None:
        self._buffers = sorted(buffers, key=lambda buffer: buffer.tensor.data_ptr())
        storages = [_bytes_of(buffer.tensor) for buffer in buffers]
        self._storages = {(storage.data_ptr(), len(storage)): storage for storage in storages}
        self.address = min(address for address, _ in self._storages)
        self.size = max(address + size for address, size in self._storages) - self.address
        room = torch.empty(self.size + _ALIGNMENT, dtype=torch.uint8, device=storages[0].device)
        self.copy = room[(self.address - room.data_ptr()) % _ALIGNMENT :][: self.size]
        self.reset()

    def _fill(self, target: torch.Tensor, part: slice) -> torch.Tensor:
        for (address, size), storage in self._storages.items():
            at = address - self.address
            start, end = max(at, part.start), min(at + size, part.stop)
            if start < end:
                target[start - part.start : end - part.start] = storage[start - at : end - at]
        return target

    def reset(self) -> None:
        self._fill(self.copy, slice(0, self.size))

    def original(self, part: slice) -> torch.Tensor:
        return self._fill(torch.empty_like(self.copy[part]), part)

    def has_changed(self) -> bool:
        return not all(torch.equal(self.copy[part], self.original(part)) for part in _parts(0, self.size))

    def shares(self) -> Iterator[tuple[Buffer, list[slice]]]:
        """Each byte goes to the argument that starts last before it, in parts of whole elements."""
        starts = [buffer.tensor.data_ptr() - self.address for buffer in self._buffers]
        starts[0] %= self._buffers[0].dtype.itemsize
        for buffer, start, end in zip(self._buffers, starts, [*starts[1:], self.size]):
            yield buffer, list(_parts(start, end - (end - start) % buffer.dtype.itemsize))

    def view(self, tensor: torch.Tensor, to_end: bool) -> torch.Tensor:
        at, item = tensor.data_ptr() - self.address, tensor.element_size()
        offset, misfit = divmod(int(self.copy.storage_offset()) + at, item)
        if misfit:
            raise Unsafe("one of its tensors is not aligned to its elements")
        layout = (((self.size - at) // item,), (1,)) if to_end else (tensor.shape, tensor.stride())
        empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return empty.set_(self.copy.untyped_storage(), offset, *layout)


def _overlapping(buffers: list[Buffer]) -> tuple[list[list[Buffer]], int]:
    """The groups whose storages overlap, and the bytes of all."""
    groups: list[list[Buffer]] = []
    total = reach = 0
    for buffer in sorted(buffers, key=lambda buffer: buffer.tensor.untyped_storage().data_ptr()):
        storage = buffer.tensor.untyped_storage()
        start, end = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        if start >= reach:
            groups.append([])
        groups[-1].append(buffer)
        total += max(end - max(start, reach), 0)
        reach = max(reach, end)
    return groups, total


def _free_host_bytes() -> int:
    return 1024 * int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0])


class Copies:
    def __init__(self, buffers: list[Buffer]) -> None:
        """A null pointer has nothing to copy."""
        buffers = [buffer for buffer in buffers if buffer.tensor.data_ptr()]
        groups, self.size = _overlapping(buffers)
        # A GPU refuses what it has no room for, but Linux grants it and later ends the process.
        if any(buffer.tensor.is_cpu for buffer in buffers) and 2 * self.size > _free_host_bytes():
            raise MemoryError
        self.regions = [Region(group) for group in groups]

    def view(self, tensor: torch.Tensor, to_end: bool = False) -> torch.Tensor:
        """The tensor's place in the copies. With `to_end`, a vector from there to the end of its region."""
        owners = (region for region in self.regions if 0 <= tensor.data_ptr() - region.address < region.size)
        owner = next(owners, None)
        return tensor.new_empty(0) if owner is None else owner.view(tensor, to_end)
