from collections.abc import Mapping, Sequence

from .._frameworks import Tensor

def convolve(
    x: Tensor,
    w: Tensor,
    stride: int | Sequence[int],
    padding: int | Sequence[int],
    dilation: int | Sequence[int],
    groups: int,
    epilogue: str | None,
    functions: str,
    outputs: Sequence[tuple[object, ...]],
    allow_tf32: bool,
    out: Tensor | None,
    out_dtype: object,
    inputs: Mapping[str, object],
) -> Tensor: ...
def gradient(
    is_of_x: bool,
    like: Tensor,
    dy: Tensor,
    factor: Tensor,
    stride: int | Sequence[int],
    padding: int | Sequence[int],
    dilation: int | Sequence[int],
    groups: int,
    allow_tf32: bool,
    /,
) -> Tensor: ...
