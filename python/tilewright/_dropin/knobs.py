"""`triton.knobs`. Those that can change a result stand for their environment variables, which each launch reads."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import CallError

env = object()
"""Assigned to a knob, it leaves the knob to its variable."""


class _Variable(NamedTuple):
    name: str
    default: bool | None
    """None for a text."""


class Knobs:
    """Any other knob can be set and read, is None until then, and has no effect."""

    _variables: dict[str, _Variable]

    def __init__(self, **variables: _Variable) -> None:
        vars(self)["_variables"] = variables

    def __getattr__(self, knob: str) -> object:
        if knob.startswith("_"):
            raise AttributeError(knob)
        if knob not in self._variables:
            return None
        name, default = self._variables[knob]
        text = os.environ.get(name)
        if text is None:
            return default
        return text if default is None else text.lower() in ("1", "y", "on", "yes", "true")

    def __setattr__(self, knob: str, value: object) -> None:
        if knob == "add_stages_inspection_hook" and value is not None:
            raise CallError(f"'{knob}' cannot be set: the compiler has none of Triton's stages")
        if value is env:
            delattr(self, knob)
        elif knob not in self._variables:
            vars(self)[knob] = value
        else:
            name, default = self._variables[knob]
            _set_variable(name, value if value is None or default is None else int(bool(value)))

    def __delattr__(self, knob: str) -> None:
        """As in Triton, its variable stays as it is."""
        vars(self).pop(knob, None)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Afterwards these knobs and their variables are as they were."""
        knobs = dict(vars(self))
        texts = {name: os.environ.get(name) for name, _ in self._variables.values()}
        try:
            yield
        finally:
            vars(self).clear()
            vars(self).update(knobs)
            for name, text in texts.items():
                _set_variable(name, text)


def _set_variable(name: str, value: object) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = str(value)


def refresh_knobs() -> None:
    """Triton reads some variables only here and when it is imported. Tilewright always has their present values."""


runtime = Knobs(debug=_Variable("TRITON_DEBUG", False), interpret=_Variable("TRITON_INTERPRET", False))
language = Knobs(
    fp32_default=_Variable("TRITON_F32_DEFAULT", None),
    default_fp_fusion=_Variable("TRITON_DEFAULT_FP_FUSION", True),
    force_disable_fp_fusion=_Variable("TRITON_FORCE_DISABLE_FP_FUSION", False),
)
compilation = Knobs(override=_Variable("TRITON_KERNEL_OVERRIDE", False))
autotuning = Knobs(print=_Variable("TRITON_PRINT_AUTOTUNING", False))
amd, build, cache, nvidia, proton = (Knobs() for _ in range(5))
