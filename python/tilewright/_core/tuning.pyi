from collections.abc import Callable, Sequence
from typing import Any

from .jit import Launch

def choose(
    kernel: str,
    identity: str,
    key: str,
    names: list[str],
    launches: Sequence[Launch],
    before_run: Callable[[int], None],
    restored: list[object],
    only_measure: bool,
    /,
) -> tuple[int, bool, list[float]]: ...
def settings() -> dict[str, Any]: ...
def configure(enabled: bool, save_buffers: bool, cpu_seconds: float, file: str, /) -> None: ...
