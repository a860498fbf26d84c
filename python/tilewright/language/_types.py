"""The dialect's types and constants, as host code sees them."""

import enum
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from .._dtypes import short_name

# Bits, bits of fraction, and the exponent's bias.
_FLOATS = {
    "fp8e4b15": (8, 3, 15),
    "fp8e4nv": (8, 3, 7),
    "fp8e4b8": (8, 3, 8),
    "fp8e5": (8, 2, 15),
    "fp8e5b16": (8, 2, 16),
    "fp16": (16, 10, 15),
    "bf16": (16, 7, 127),
    "fp32": (32, 23, 127),
    "fp64": (64, 52, 1023),
}


class dtype:
    """An element type, by Triton's short name for it, such as "fp16" or "int32"."""

    SINT_TYPES: ClassVar = ["int8", "int16", "int32", "int64"]
    UINT_TYPES: ClassVar = ["int1", "uint8", "uint16", "uint32", "uint64"]
    FP_TYPES: ClassVar = list(_FLOATS)
    STANDARD_FP_TYPES: ClassVar = ["fp16", "bf16", "fp32", "fp64"]
    OTHER_TYPES: ClassVar = ["void"]
    SIGNEDNESS = enum.Enum("SIGNEDNESS", ["SIGNED", "UNSIGNED"])
    KIND = enum.Enum("KIND", ["BOOLEAN", "INTEGRAL", "FLOATING"], start=0)

    def __init__(self, name: str) -> None:
        self.name: str = unwrap(name)
        if self.name in _FLOATS:
            self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOATS[self.name]
        elif self.is_int():
            self.primitive_bitwidth = self.int_bitwidth = int(self.name.removeprefix("u").removeprefix("int"))
            self.int_signedness = self.SIGNEDNESS["SIGNED" if self.is_int_signed() else "UNSIGNED"]
        elif self.name == "void":
            self.primitive_bitwidth = 0
        else:
            raise ValueError(f"{name!r} is not the name of a type")
        self.itemsize = self.primitive_bitwidth // 8

    def __getattr__(self, name: str) -> Callable[[], bool]:
        """`is_fp16`, `is_int32` and their kin."""
        if name.startswith("is_") and name[3:] in (*_FLOATS, *self.SINT_TYPES, *self.UINT_TYPES, "void"):
            return lambda: self.name == name[3:]
        raise AttributeError(f"a type has no attribute {name!r}")

    def is_bool(self) -> bool:
        return self.name == "int1"

    def is_int(self) -> bool:
        return self.is_int_signed() or self.is_int_unsigned()

    def is_int_signed(self) -> bool:
        return self.name in self.SINT_TYPES

    def is_int_unsigned(self) -> bool:
        return self.name in self.UINT_TYPES

    def is_floating(self) -> bool:
        return self.name in _FLOATS

    def is_standard_floating(self) -> bool:
        return self.name in self.STANDARD_FP_TYPES

    def is_fp8(self) -> bool:
        return self.name.startswith("fp8")

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_const(self) -> bool:
        return isinstance(self, pointer_type) and self.const

    @staticmethod
    def is_dtype(name: str) -> bool:
        return name in (*dtype.SINT_TYPES, *dtype.UINT_TYPES, *dtype.FP_TYPES, *dtype.OTHER_TYPES)

    def kind(self) -> enum.Enum:
        return self.KIND["BOOLEAN" if self.is_bool() else "INTEGRAL" if self.is_int() else "FLOATING"]

    def with_element_ty(self, element_ty: "dtype") -> "dtype":
        return block_type(element_ty, self.shape) if isinstance(self, block_type) else element_ty

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def get_int_min_value(self) -> int:
        return -(1 << (self.int_bitwidth - 1)) if self.is_int_signed() else 0

    def get_int_max_value(self) -> int:
        return self.get_int_min_value() + (1 << self.int_bitwidth) - 1

    @property
    def scalar(self) -> "dtype":
        return self

    def codegen_name(self) -> str:
        return self.name.replace("fp", "float", 1).replace("bf", "bfloat", 1)

    def _expression(self) -> str:
        return f"tl.{self.codegen_name()}"

    def __eq__(self, other: object) -> bool:
        other = unwrap(other)
        return isinstance(other, dtype) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self._expression().replace("tl.", "triton.language.")


class pointer_type(dtype):
    def __init__(self, element_ty: dtype, address_space: int = 1, const: bool = False) -> None:
        self.element_ty: dtype = unwrap(element_ty)
        self.address_space = address_space
        self.const = const
        self.name = f"pointer<{self.element_ty}>"

    def _expression(self) -> str:
        return f"tl.pointer_type({self.element_ty._expression()})"


class block_type(dtype):
    def __init__(self, element_ty: dtype, shape: Sequence[int]) -> None:
        self.element_ty = element_ty
        self.shape = tuple(shape)
        self.name = f"<{self.shape}, {element_ty}>"

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    def _expression(self) -> str:
        return f"tl.block_type({self.element_ty._expression()}, {self.shape})"


def dtype_like(other: object) -> dtype | None:
    """The dialect's type for one of NumPy or PyTorch."""
    name = short_name(other)
    if name is None or name.startswith("c"):
        return None
    special = {"bool": "int1", "e4m3": "fp8e4nv", "e5m2": "fp8e5", "bf16": "bf16"}
    return dtype(special.get(name) or {"i": "int", "u": "uint", "f": "fp"}[name[0]] + name[1:])


class tensor_descriptor_type(NamedTuple):
    block_type: block_type


class constexpr_type(NamedTuple):
    value: Any


class tuple_type(NamedTuple):
    types: Sequence[Any]
    fields: Sequence[str] | None = None


def str_to_ty(name: Any, c: object = None) -> Any:
    """The type that a signature spells so, such as "i64", "*kbf16" or "tensordesc<fp16[64, 32]>"."""
    if isinstance(name, tuple):
        return tuple_type([str_to_ty(item, c) for item in name], getattr(name, "_fields", None))
    if name.startswith("*"):
        return pointer_type(str_to_ty(name[1:].removeprefix("k")), const=name.startswith("*k"))
    if name.startswith("tensordesc<"):
        element, _, extents = name.removeprefix("tensordesc<").partition("[")
        shape = [int(extent) for extent in extents.partition("]")[0].split(",")]
        return tensor_descriptor_type(block_type(str_to_ty(element), shape))
    if name.startswith("constexpr"):
        return constexpr_type(c)
    return dtype("int1" if name in ("u1", "B") else {"i": "int", "u": "uint"}.get(name[:1], name[:1]) + name[1:])


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    return dtype(f"{'' if signed or bitwidth == 1 else 'u'}int{bitwidth}")


class constexpr:
    """As an annotation, marks a parameter whose value is compiled in. An instance wraps such a value."""

    def __init__(self, value: object) -> None:
        self.value: Any = unwrap(value)

    @property
    def type(self) -> constexpr_type:
        return constexpr_type(self.value)

    def logical_and(self, other: object) -> "constexpr":
        return constexpr(self.value and unwrap(other))

    def logical_or(self, other: object) -> "constexpr":
        return constexpr(self.value or unwrap(other))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __hash__(self) -> int:
        return hash(self.value)

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __call__(self, *args: object, **named: object) -> Any:
        return self.value(*args, **named)

    def __repr__(self) -> str:
        return f"constexpr[{self.value!r}]"

    def __class_getitem__(cls, item: object) -> Any:
        return cls


class tensor:
    """The class of a kernel's run-time values, for annotations."""


def unwrap(value: Any) -> Any:
    return value.value if isinstance(value, constexpr) else value


def _add_operator(name: str, has_reflection: bool) -> None:
    function = getattr(operator, f"__{name}__")
    setattr(constexpr, f"__{name}__", lambda *operands: constexpr(function(*map(unwrap, operands))))
    if has_reflection:
        setattr(constexpr, f"__r{name}__", lambda right, left: constexpr(function(left, right.value)))


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"]:
    _add_operator(_name, has_reflection=True)
for _name in ["eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "invert", "getitem"]:
    _add_operator(_name, has_reflection=False)
