"""`triton.tools.mxfp`: the elements and scales of OCP's microscaling formats, as codes in PyTorch's tensors of bytes."""

import math
from collections.abc import Sequence
from typing import Any

from .._frameworks import Tensor
from ..errors import CallError

_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_E8M0_BIAS, _E8M0_NAN = 127, 255


def _torch() -> Any:
    import torch

    return torch


class _Codes:
    """Made of `data`, which is rounded, or else of a `size` that `random` then fills."""

    def __init__(
        self, data: Tensor | None = None, size: int | Sequence[int] | None = None, device: object = None
    ) -> None:
        if data is None and size is None:
            raise CallError("give either 'data' or 'size'")
        self.device = device if data is None else data.device
        self.size = (size,) if isinstance(size, int) else size
        self.data: Tensor = None if data is None else self._encode(data).to(_torch().uint8)

    def _encode(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def _fill(self, least: int, most: int) -> Any:
        self.data = _torch().randint(least, most + 1, self.size, dtype=_torch().uint8, device=self.device)
        return self


class MXFP4Tensor(_Codes):
    """e2m1, one to a byte."""

    def _encode(self, values: Tensor) -> Tensor:
        """Ties go to the even code. What is too large, or NaN, gets the largest."""
        size, code = values.abs().nan_to_num(math.inf), values.signbit() * 8
        for step in range(1, len(_E2M1)):
            middle = (_E2M1[step - 1] + _E2M1[step]) / 2
            code = code + (size > middle if step % 2 else size >= middle)
        return code

    def random(self) -> Any:
        return self._fill(0, 15)

    def to(self, dtype: object) -> Tensor:
        table = _torch().tensor([*_E2M1, *(-size for size in _E2M1)], dtype=dtype, device=self.data.device)
        return table[self.data.long()]

    def to_packed_tensor(self, dim: int) -> Tensor:
        """Two to a byte along that axis, the first in the low half."""
        codes = self.data.movedim(dim, -1)
        codes = _torch().nn.functional.pad(codes, (0, codes.shape[-1] % 2))
        return (codes[..., 0::2] | codes[..., 1::2] << 4).movedim(-1, dim).contiguous()

    def unpack_packed_tensor(self, packed_tensor: Tensor, dim: int, original_shape: Sequence[int]) -> Tensor:
        pairs = packed_tensor.movedim(dim, -1)
        codes = _torch().stack((pairs & 15, pairs >> 4), -1).flatten(-2)[..., : original_shape[dim]]
        return codes.movedim(-1, dim).to(_torch().uint8).contiguous()


def fp8e8m0_to_float32(scale: Tensor) -> Tensor:
    torch = _torch()
    powers = [2.0 ** (code - _E8M0_BIAS) for code in range(_E8M0_NAN)]
    return torch.tensor([*powers, math.nan], dtype=torch.float32, device=scale.device)[scale.view(torch.uint8).long()]


class MXScaleTensor(_Codes):
    """e8m0: a power of two, or NaN."""

    def _encode(self, values: Tensor) -> Tensor:
        """It rounds down. What is not positive and finite is NaN."""
        code = (values.frexp().exponent - 1 + _E8M0_BIAS).clamp(0, _E8M0_NAN - 1)
        return code.where(values.isfinite() & (values > 0), _E8M0_NAN)

    def random(self, low: float | None = None, high: float | None = None) -> Any:
        least, most = (
            default if bound is None else min(max(int(math.log2(bound)) + _E8M0_BIAS, 0), _E8M0_NAN - 1)
            for bound, default in ((low, 0), (high, _E8M0_NAN - 1))
        )
        return self._fill(least, most)

    def to(self, dtype: object) -> Tensor:
        return fp8e8m0_to_float32(self.data).to(dtype)
