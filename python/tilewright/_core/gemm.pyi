from .._frameworks import Tensor

def multiply(
    a: Tensor,
    b: Tensor,
    c: Tensor | None,
    alpha: complex,
    beta: complex,
    epilogue: str | None,
    out: Tensor | None,
    out_dtype: object,
    split_k: int | None,
    settings: dict[str, object],
    inputs: dict[str, object],
) -> Tensor: ...
def result_type(a: object, b: object, /) -> str: ...
