"""Imported while `torch.compile` reads an operator's call."""

from collections.abc import Callable
from typing import Any

import torch

from ._operator import PUBLIC


def _call_operator(name: str, /, *args: object, **named: object) -> Any:
    return PUBLIC[name](*args, **named)


call_operator: Callable[..., Any] = torch.compiler.allow_in_graph(_call_operator)
