from .._frameworks import Tensor

def forward(
    q: Tensor, k: Tensor, v: Tensor, settings: tuple[object, ...], keeps_log_sum_exp: bool, out: Tensor | None
) -> tuple[Tensor, Tensor | None]: ...
def backward(
    d_o: Tensor,
    d_log_sum_exp: Tensor | None,
    o: Tensor,
    log_sum_exp: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    settings: tuple[object, ...],
    gives_d_scores: bool = False,
) -> list[Tensor]: ...
