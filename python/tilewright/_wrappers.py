"""What host code wraps a tensor in before it passes it to a kernel."""

from collections.abc import Sequence
from typing import Any

from ._core.tensors import describe
from ._frameworks import Tensor


class TensorDescriptor:
    """A tensor that a kernel loads and stores by whole blocks. `padding` is "zero" or "nan"."""

    def __init__(
        self,
        base: Tensor,
        shape: Sequence[int],
        strides: Sequence[int],
        block_shape: Sequence[int],
        padding: str = "zero",
        round_f32_to_tf32: bool = False,
    ) -> None:
        if padding not in ("zero", "nan"):
            raise ValueError(f"'padding' is {padding!r}, but must be 'zero' or 'nan'")
        self.base = base
        self.shape = shape
        self.strides = strides
        self.block_shape = block_shape
        self.padding = padding
        self.round_f32_to_tf32 = round_f32_to_tf32

    @staticmethod
    def from_tensor(
        tensor: Tensor, block_shape: Sequence[int], padding: str = "zero", round_f32_to_tf32: bool = False
    ) -> "TensorDescriptor":
        shape, strides = (
            (tuple(tensor.shape), tensor.stride()) if hasattr(tensor, "stride") else describe(unwrapped(tensor))[1:3]
        )
        return TensorDescriptor(tensor, shape, strides, block_shape, padding, round_f32_to_tf32)


class TensorWrapper:
    """A tensor whose bits a kernel reads as another type."""

    def __init__(self, base: Tensor, dtype: object) -> None:
        self.base = base
        self.dtype = dtype

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "base"), name)


def unwrapped(tensor: Tensor) -> Tensor:
    return tensor.base if isinstance(tensor, TensorWrapper) else tensor


def reinterpret(tensor: Tensor, dtype: object) -> TensorWrapper:
    return TensorWrapper(unwrapped(tensor), dtype)


class StandIn:
    """A tensor of one element at an address where there is none, for a kernel that is only compiled."""

    def __init__(self, dtype: object, address: int) -> None:
        self.dtype = dtype
        self.address = address


class MockTensor:
    """Stands for an aligned tensor of that type when a kernel is only compiled."""

    def __init__(self, dtype: object, shape: Sequence[int] = (1,)) -> None:
        self.dtype = dtype
        self.shape = shape

    @staticmethod
    def wrap_dtype(value: object) -> object:
        is_dtype = type(value).__module__ == "torch" and type(value).__name__ == "dtype"
        return MockTensor(value) if is_dtype else value

    def data_ptr(self) -> int:
        return 256
