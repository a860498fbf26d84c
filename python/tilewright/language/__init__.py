"""`triton.language`. Its functions, such as `tl.load`, are for kernels; its types and `constexpr` serve host code too."""

import enum as _enum
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any
from typing import TypeAlias as _TypeAlias

from . import _builtins, _decorators, _types
from ._decorators import builtin as builtin
from ._decorators import constexpr_function as constexpr_function
from ._decorators import must_use_result as must_use_result
from ._types import block_type as block_type
from ._types import constexpr_type as constexpr_type
from ._types import dtype as dtype
from ._types import get_int_dtype as get_int_dtype
from ._types import pointer_type as pointer_type
from ._types import str_to_ty as str_to_ty
from ._types import tensor_descriptor_type as tensor_descriptor_type
from ._types import tuple_type as tuple_type

void = dtype("void")
int1 = dtype("int1")
int8, int16, int32, int64 = map(dtype, dtype.SINT_TYPES)
uint8, uint16, uint32, uint64 = map(dtype, dtype.UINT_TYPES[1:])
float16, bfloat16, float32, float64 = map(dtype, dtype.STANDARD_FP_TYPES)
float8e4nv, float8e5 = dtype("fp8e4nv"), dtype("fp8e5")
float8e4b8, float8e4b15, float8e5b16 = dtype("fp8e4b8"), dtype("fp8e4b15"), dtype("fp8e5b16")
pi32_t = pointer_type(int32)

TRITON_MAX_TENSOR_NUMEL = 1 << 20
CONSTEXPR_0 = _types.constexpr(0)

_unwrap_if_constexpr = _constexpr_to_value = _types.unwrap
_log2 = _builtins.Builtin("tl._log2")
extern, _aggregate = builtin, _decorators.aggregate


class PropagateNan(_enum.IntEnum):
    NONE = 0
    ALL = 1


if _TYPE_CHECKING:
    # A kernel's values take their types from its arguments.
    tensor: _TypeAlias = _Any  # noqa: PYI042
    constexpr: _TypeAlias = _Any  # noqa: PYI042
else:
    tensor, constexpr = _types.tensor, _types.constexpr


class const:
    """As an annotation, marks a pointer that is only read."""


def __getattr__(name: str) -> _Any:
    if name in ("core", "standard", "random"):
        return _sys.modules[__name__]
    if name in ("extra", "math", "target_info"):
        return __import__(f"{__name__}.{name}", fromlist=[name])
    if name == "__all__":
        return [name for name in __dir__() if not name.startswith("_")]
    if name in _builtins.builtins_of("tl"):
        return _builtins.builtins_of("tl")[name]
    raise _builtins.missing(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_builtins.builtins_of("tl"), "extra", "math"})
