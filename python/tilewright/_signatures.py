"""Triton's signatures, such as {"x": "*fp16", "n": "i64"}: from arguments, and back to arguments that stand for them."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from . import language
from ._wrappers import StandIn, TensorDescriptor
from .language._types import constexpr, dtype_like, unwrap

Path: TypeAlias = tuple[int, ...]
"""The position of a parameter, and then of an item in each tuple."""

_SPACING = 1 << 32
"""Between stand-ins, which are then disjoint."""
_ODD, _ROUND = 1001, 1040
"""Stand for an integer of which nothing is promised, and for a multiple of 16."""


def _spelled(dtype: Any) -> str:
    name: str = (dtype if isinstance(dtype, language.dtype) else dtype_like(dtype) or dtype).name
    return "u1" if name == "int1" else name.replace("uint", "u").replace("int", "i")


def mangle_type(value: Any, specialize: bool = False) -> Any:
    """How a signature spells the type of an argument."""
    if isinstance(value, bool):
        return "u1"
    if isinstance(value, int):
        return "i32" if -(1 << 31) <= value < 1 << 31 else "i64" if value < 1 << 63 else "u64"
    if isinstance(value, float):
        return "fp32"
    if isinstance(value, tuple):
        return like(value, map(mangle_type, value))
    if isinstance(value, TensorDescriptor):
        return f"tensordesc<{_spelled(value.base.dtype)}{list(value.block_shape)}>"
    return f"*{_spelled(value.dtype)}" if hasattr(value, "dtype") and hasattr(value, "shape") else "constexpr"


def like(model: Any, items: Iterator[object]) -> object:
    """A tuple, with the names of `model` if that has any."""
    return model._make(items) if hasattr(model, "_make") else tuple(items)


class StandIns:
    """The arguments that a launch is likely to have. One that differs in what the code relies on compiles its own."""

    def __init__(self, constants: Mapping[Path, object], attributes: Mapping[Path, Any]) -> None:
        self._constants = constants
        self._attributes = attributes
        self._address = 0

    def make(self, path: Path, spelling: Any) -> object:
        if path in self._constants:
            return constexpr(self._constants[path]) if len(path) > 1 else unwrap(self._constants[path])
        if isinstance(spelling, tuple):
            return like(spelling, (self.make((*path, index), item) for index, item in enumerate(spelling)))
        kind = language.str_to_ty(spelling)
        is_round = any(name == "tt.divisibility" and value % 16 == 0 for name, value in self._attributes.get(path, ()))
        if isinstance(kind, language.constexpr_type):
            return None
        if isinstance(kind, language.tensor_descriptor_type):
            block = kind.block_type
            strides = [_ROUND] * (len(block.shape) - 1) + [1]
            return TensorDescriptor(self._tensor(block.element_ty, True), [_ROUND] * len(strides), strides, block.shape)
        if kind.is_ptr():
            return self._tensor(kind.element_ty, is_round)
        if kind.is_floating() or kind.is_bool():
            return 0.5 if kind.is_floating() else False
        number = _ROUND if is_round else _ODD
        return (
            number % 128
            if kind.primitive_bitwidth == 8
            else number + (len(path) > 1 and kind.int_bitwidth == 64) * _SPACING
        )

    def _tensor(self, element: language.dtype, is_aligned: bool) -> StandIn:
        self._address += _SPACING
        return StandIn(element, self._address + (0 if is_aligned else max(element.itemsize, 1)))
