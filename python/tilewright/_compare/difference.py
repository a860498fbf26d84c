"""How far what the two compilers' kernels have written is apart."""

import math
from collections.abc import Iterator

import torch

from .copies import Region

_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _distance_and_size(versions: list[torch.Tensor], dtype: torch.dtype) -> tuple[float, float]:
    """Of the elements that either side has changed. The others may hold anything, as those of `torch.empty` do."""
    before, theirs, ours = (version.clone().view(_BITS[dtype.itemsize]) for version in versions)
    is_written = (theirs != before) | (ours != before)
    theirs, ours = theirs[is_written], ours[is_written]
    if not len(theirs):
        return 0.0, 0.0
    expected, found = theirs.view(dtype).double(), ours.view(dtype).double()
    gaps = (expected - found).abs()
    if dtype.is_floating_point:
        is_same = (expected == found) | (expected.isnan() & found.isnan())
    else:
        # A double cannot tell all 64-bit integers apart.
        is_same, gaps = theirs == ours, gaps.clamp(min=1)
    gaps = gaps.nan_to_num(math.inf, math.inf).masked_fill(is_same, 0)
    return float(gaps.max()), float(expected.nan_to_num(0, 0, 0).abs().max())


def differences(region: Region, theirs: torch.Tensor | None) -> Iterator[tuple[float, str]]:
    """For each argument, the largest difference over Triton's largest value.

    The region holds our results. `theirs` is None if Triton's kernel left it as it was.
    """
    for buffer, parts in region.shares():
        distance = size = 0.0
        for part in parts:
            before = region.original(part)
            found = _distance_and_size(
                [before, before if theirs is None else theirs[part], region.copy[part]], buffer.dtype
            )
            distance, size = max(distance, found[0]), max(size, found[1])
        yield (distance / size if size else math.inf) if distance else 0.0, buffer.name
