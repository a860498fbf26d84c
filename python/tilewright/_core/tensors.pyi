from .._frameworks import Tensor

def describe(tensor: Tensor, name: str = "tensor") -> tuple[str, tuple[int, ...], tuple[int, ...], str, int]:
    """The element type, the shape, the strides, the device and the address."""

def empty_like(tensor: Tensor, dtype: object = None) -> Tensor: ...
