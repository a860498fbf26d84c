"""When a kernel cannot tell two values apart. Equality is too loose: 4 == 4.0, True == 1 and 0.0 == -0.0."""

import contextlib
import types
from typing import Any

from .language._types import constexpr

_EXACT = {bool, int, str, bytes, types.NoneType, types.MethodType, types.BuiltinMethodType}


class _Itself:
    """Equal only for the same object, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Itself) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def is_record(value: object) -> bool:
    """Whether it is hashed and compared by what it holds."""
    if type(value).__eq__ is object.__eq__:
        return False
    try:
        return hash(value) != id(value)
    except TypeError:
        return False


def fingerprint(value: object, opens_instances: bool = False) -> object:
    """Hashable, and equal only for values of the same types throughout, with the same contents in the same order.

    An instance that is compared by identity stands for itself, unless `opens_instances` is set and it has fields.
    """
    try:
        return _fingerprint(value, opens_instances)
    except RecursionError:
        return _Itself(value)


def are_alike(new: object, old: object, opens_instances: bool = False) -> bool:
    return new is old or fingerprint(new, opens_instances) == fingerprint(old, opens_instances)


def _fingerprint(value: Any, opens_instances: bool) -> object:
    kind = type(value)
    if kind in _EXACT:
        return kind, value
    if kind is float:
        return kind, value.hex()
    if isinstance(value, (type, types.FunctionType, types.ModuleType)):
        return _Itself(value)
    fields = _fields_of(value)
    parts = [*fields.values()]
    whole = None
    if isinstance(value, (tuple, list, set, frozenset, dict)):
        parts += value.items() if isinstance(value, dict) else value
    elif kind.__eq__ is object.__eq__:  # type: ignore[comparison-overlap]
        if not (opens_instances and fields) or callable(value):
            return _Itself(value)
    elif not (hasattr(kind, "__dataclass_fields__") or kind in (types.SimpleNamespace, constexpr)):
        if not is_record(value):
            return _Itself(value)
        # Its fields, if it has any, may not be all of it.
        whole = value, None if fields else repr(value)
    return kind, whole, tuple(fields), *[_fingerprint(part, opens_instances) for part in parts]


def _fields_of(value: object) -> dict[str, object]:
    fields = dict(getattr(value, "__dict__", ()))
    for base in type(value).__mro__ if hasattr(type(value), "__slots__") else ():
        for name, slot in vars(base).items() if vars(base).get("__slots__") else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    fields[name] = slot.__get__(value)
    return fields
