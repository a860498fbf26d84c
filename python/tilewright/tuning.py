"""What governs the autotuner, in the current context. Each setting starts from a TILEWRIGHT_TUNING variable."""

import os
import sys
from typing import Any

from ._core import tuning as _native

__all__ = ["configure", "settings"]

_SECONDS_BETWEEN_LINES = 10


class _Progress:
    """A line that is redrawn on a terminal, and elsewhere one line every few seconds. A short tuning shows nothing."""

    def __init__(self) -> None:
        self.is_on = True
        self._last_seconds = 0.0
        self._is_drawn = False

    def __call__(self, kernel: str, key: str, fraction: float, seconds: float, is_done: bool) -> None:
        if not self.is_on or sys.stderr is None:
            return
        line = f"tuning {kernel} ({key}): {fraction:.0%}, {seconds:.0f} s"
        if is_done:
            sys.stderr.write("\r\x1b[K" if self._is_drawn else "")
            self._last_seconds, self._is_drawn = 0.0, False
        elif sys.stderr.isatty() and seconds >= 1:
            sys.stderr.write(f"\r{line[-79:]}\x1b[K")
            self._is_drawn = True
        elif seconds >= self._last_seconds + _SECONDS_BETWEEN_LINES:
            sys.stderr.write(f"{line}\n")
            self._last_seconds = seconds
        sys.stderr.flush()


_show_progress = _Progress()


def settings() -> dict[str, Any]:
    """The settings in force, which `configure` takes back."""
    return _native.settings() | {"progress": _show_progress.is_on}


def configure(
    *,
    enabled: bool | None = None,
    save_buffers: bool | None = None,
    cpu_seconds: float | None = None,
    file: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> dict[str, Any]:
    """Changes the settings that are given, and returns all as they were.

    enabled: without it a launch takes the remembered configuration, or else the first that fits.
    save_buffers: without it the candidates run again and again on the caller's data.
    cpu_seconds: on the CPU no further candidate is started after this long.
    file: where results are kept; "" means tuning.json in the cache's folder.
    progress: whether a long tuning reports on standard error.
    """
    old = settings()
    given = {
        "enabled": enabled,
        "save_buffers": save_buffers,
        "cpu_seconds": cpu_seconds,
        "file": file,
        "progress": progress,
    }
    new: dict[str, Any] = old | {name: value for name, value in given.items() if value is not None}
    _native.configure(bool(new["enabled"]), bool(new["save_buffers"]), new["cpu_seconds"], os.fspath(new["file"]))
    _show_progress.is_on = bool(new["progress"])
    return old
