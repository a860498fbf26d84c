"""The names that element types have here, in Triton, and in NumPy and PyTorch."""

import functools
import numbers
import sys
from typing import Any

# NumPy, with ml_dtypes, and PyTorch agree on these.
ARRAY_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "cf32": "complex64",
    "cf64": "complex128",
}

_SHORT_NAMES = {
    **{short: short for short in ARRAY_NAMES},
    **{long: short for short, long in ARRAY_NAMES.items()},
    **{f"fp{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "int1": "bool",
    "fp8e4nv": "e4m3",
    "fp8e5": "e5m2",
}


def short_name(dtype: object) -> str | None:
    """The library's name for a type of `tl`, NumPy or PyTorch, or for a name. None if it has no such type."""
    try:
        return _find_short_name(dtype)
    except TypeError:
        return None


@functools.lru_cache(maxsize=256, typed=True)
def _find_short_name(dtype: Any) -> str | None:
    if isinstance(dtype, type):
        return _SHORT_NAMES.get({int: "i64", float: "f64", complex: "cf64"}.get(dtype, dtype.__name__.rstrip("_")))
    return _SHORT_NAMES.get(str(dtype).removeprefix("torch."))


def plain_number(value: Any) -> bool | int | float | None:
    """Python's own form of another library's real scalar. None for anything else."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.generic):
        value = value.item()
    if isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None
