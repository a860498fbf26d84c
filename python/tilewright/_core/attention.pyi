from .._frameworks import Tensor

def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool,
    scale: float | None,
    lengths: Tensor | None,
    page_table: Tensor | None,
    keeps_log_sum_exp: bool,
    out: Tensor | None,
) -> tuple[Tensor, Tensor | None]: ...
def backward(
    d_o: Tensor,
    o: Tensor,
    log_sum_exp: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool,
    scale: float | None,
    lengths: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]: ...
