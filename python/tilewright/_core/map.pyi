from .._frameworks import Tensor

def apply(
    wanted: tuple[tuple[object, object, bool, object], ...], functions: str, any_layout: bool, inputs: dict[str, object]
) -> list[Tensor]: ...
def fold(
    kind: str,
    expression: str,
    axis: object,
    keepdims: bool,
    order: float,
    out: Tensor | None,
    accumulate: bool,
    out_dtype: object,
    functions: str,
    inputs: dict[str, object],
) -> Tensor: ...
def derivative(expression: str, inputs: list[str], functions: str, by: str, seed: str, /) -> tuple[str, str]: ...
def result_type(kind: str | None, expression: str, functions: str, inputs: dict[str, object], /) -> str: ...
