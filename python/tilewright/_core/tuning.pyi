from collections.abc import Callable
from typing import Any

from .jit import Launch

def choose(
    kernel: str,
    identity: str,
    key: str,
    names: list[str],
    launches: list[Launch],
    before_run: Callable[[int], None],
    restored: list[object],
    /,
) -> tuple[int, bool, list[float]]: ...
def settings() -> dict[str, Any]: ...
def configure(enabled: bool, save_buffers: bool, cpu_seconds: float, file: str, /) -> None: ...
