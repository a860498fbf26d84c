from typing import Any

from .._frameworks import Tensor

def pack(
    format: str,
    qweight: Tensor | None,
    qzeros: Tensor | None,
    scales: Tensor | None,
    g_idx: Tensor | None,
    blocks: Tensor | None,
    /,
) -> tuple[Any, ...]: ...
def unpack(weights: tuple[Any, ...], rows: Tensor | None, out_dtype: object, /) -> Tensor: ...
def quantize(x: Tensor, scale_block: int, /) -> tuple[Tensor, Tensor]: ...
def experts(
    x: Tensor,
    w_in: Tensor,
    w_out: Tensor,
    chosen: Tensor,
    shares: Tensor,
    activation: str,
    w_in_scale: Tensor | None,
    w_out_scale: Tensor | None,
    scale_block: int,
    out: Tensor | None,
    /,
) -> Tensor: ...
