"""The arguments of an operator's call, apart from their tensors."""

import json
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from .._dtypes import plain_number, short_name
from .._frameworks import Tensor
from ..errors import CallError

Call: TypeAlias = types.SimpleNamespace
"""By name: tensors, plain values, and tuples and dicts of those."""

_VERSION = 1
"""Of the text in which a graph holds a call."""
_TENSOR = {"$": "tensor"}
_INTEGER = {"$": "integer"}


def replaced(value: Any, replace: Callable[[Any, str], Any], path: str = "") -> Any:
    """With `replace` applied to all but the containers. It also gets a path, such as "inputs.bias"."""
    if isinstance(value, types.SimpleNamespace):
        return Call(**{name: replaced(item, replace, name) for name, item in vars(value).items()})
    if isinstance(value, dict) and "$" not in value:
        return {name: replaced(item, replace, f"{path}.{name}") for name, item in value.items()}
    if isinstance(value, (tuple, list)):
        return tuple(replaced(item, replace, f"{path}.{index}") for index, item in enumerate(value))
    return replace(value, path)


def take_apart(call: Call) -> tuple[Call, dict[str, Tensor]]:
    """The call without its tensors, and those by their paths."""
    tensors, tensor_type = {}, sys.modules["torch"].Tensor

    def take(value: object, path: str) -> object:
        if isinstance(value, tensor_type):
            tensors[path] = value
            return _TENSOR
        if hasattr(value, "__dlpack__"):
            kind = type(value).__name__
            raise CallError(
                f"PyTorch follows this call, so all must be PyTorch's tensors, but one is of the type {kind}"
            )
        return value

    return replaced(call, take), tensors


def put_together(outline: Call, tensors: Iterable[Tensor]) -> Call:
    rest = iter(tensors)
    whole: Call = replaced(outline, lambda value, _: next(rest) if value is _TENSOR else value)
    return whole


def to_text(outline: Call) -> tuple[list[Any], str]:
    """The symbolic integers, and JSON for all else."""
    torch, integers = sys.modules["torch"], []

    def spell(value: Any, path: str) -> object:
        if value is None or value is _TENSOR or isinstance(value, str):
            return value
        if isinstance(value, torch.SymInt):
            integers.append(value)
            return _INTEGER
        if isinstance(value, (torch.SymFloat, torch.SymBool)):
            return float(value) if isinstance(value, torch.SymFloat) else bool(value)
        if isinstance(value, complex):
            return {"$": "complex", "parts": [value.real, value.imag]}
        if (plain := plain_number(value)) is None and (plain := short_name(value)) is None:  # type: ignore[assignment]
            raise CallError(f"'{path}' is of the type {type(value).__name__}, which a graph of PyTorch cannot hold")
        return plain

    return integers, json.dumps([_VERSION, vars(replaced(outline, spell))], separators=(",", ":"))


def from_text(integers: Iterable[Any], text: str) -> Call:
    version, arguments = json.loads(text)
    if version != _VERSION:
        raise CallError(f"this graph holds its calls in version {version}, which needs a later release of Tilewright")
    rest = iter(integers)

    def read(value: Any, _: str) -> object:
        if not isinstance(value, dict):
            return value
        return _TENSOR if value == _TENSOR else next(rest) if value == _INTEGER else complex(*value["parts"])

    outline: Call = replaced(Call(**arguments), read)
    return outline
