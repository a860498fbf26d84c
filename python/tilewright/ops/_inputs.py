"""The named inputs of an expression."""

from collections.abc import Mapping
from typing import Any

from ..errors import CallError


def merged(keywords: dict[str, Any], inputs: object) -> dict[str, Any]:
    """Those that are given as keywords, and in `inputs={...}`. Any `inputs` but a mapping is an input of that name."""
    if inputs is None:
        return keywords
    if not isinstance(inputs, Mapping):
        return {**keywords, "inputs": inputs}
    for name in inputs:
        if not isinstance(name, str):
            raise CallError(f"the names in 'inputs' must be strings, not {name!r}")
        if name in keywords:
            raise CallError(f"there are two inputs called '{name}'")
    return {**keywords, **inputs}
