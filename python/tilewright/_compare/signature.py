"""Which launches of one of Triton's kernels share a specialization."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple


class Call(NamedTuple):
    """The arguments stay by position or by name as they came: a parameter may be called `grid` or `num_warps`."""

    args: tuple[Any, ...]
    named: dict[str, Any]
    grid: Any

    def made_by(self, run: Callable[..., Any], warmup: object = False) -> Any:
        return run(*self.args, grid=self.grid, warmup=warmup, **self.named)


def is_descriptor(value: object) -> bool:
    return hasattr(value, "base") and hasattr(value, "block_shape")


def _kind(value: Any, by_value: bool, by_alignment: bool) -> str:
    """What Triton compiles in of an argument that is no constexpr."""
    if isinstance(value, (bool, float)):
        return type(value).__name__
    if isinstance(value, int):
        width = "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"
        return "1" if by_value and value == 1 else width + ", a multiple of 16" * (by_alignment and value % 16 == 0)
    if isinstance(value, (tuple, list)):
        return f"({'; '.join(_kind(item, by_value, by_alignment) for item in value)})"
    if is_descriptor(value):
        return f"descriptor of {value.base.dtype}, {list(value.block_shape)}"
    if hasattr(value, "data_ptr"):
        return str(value.dtype) + ", unaligned" * (by_alignment and value.data_ptr() % 16 != 0)
    return type(value).__name__ if hasattr(value, "__float__") and not hasattr(value, "value") else repr(value)


def option_of(kernel: Any, name: str) -> Any:
    """One that was given to `@triton.jit`. The interpreter keeps them apart."""
    return getattr(kernel, "kwargs", vars(kernel)).get(name)


class Signature:
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.place: tuple[str, str, int] = (
            kernel.fn.__name__,
            kernel.fn.__code__.co_filename,
            kernel.fn.__code__.co_firstlineno,
        )
        self._signature = inspect.signature(kernel.fn)
        general, unaligned = (option_of(kernel, f"do_not_specialize{end}") or () for end in ("", "_on_alignment"))
        # For each parameter but the constexprs, whether it is specialized by value and by alignment.
        self._rules: dict[str, tuple[bool, bool]] = {}
        for position, (name, parameter) in enumerate(self._signature.parameters.items()):
            if "constexpr" not in str(parameter.annotation):
                by_value = {position, name}.isdisjoint(general)
                self._rules[name] = by_value, by_value and {position, name}.isdisjoint(unaligned)

    def bind(self, args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Every parameter by its name, and then the options such as `num_warps`."""
        bound = self._signature.bind(*args, **self.without_options(named))
        bound.apply_defaults()
        return bound.arguments | dict(sorted(named.items()))

    def without_options(self, named: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in named.items() if name in self._signature.parameters}

    def specialization(self, arguments: dict[str, Any]) -> tuple[tuple[str, str], ...]:
        return tuple(
            (name, _kind(value, *self._rules[name]) if name in self._rules else repr(value))
            for name, value in arguments.items()
        )
