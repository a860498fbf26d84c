"""Some code asks `importlib.metadata`, rather than the module, whether Triton is there and in which version."""

import importlib.abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._core.jit import reported_version


class Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, *args: object, **named: object) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[object]:
        """Only to those who ask for it by name: a list of what is installed stays true."""
        if getattr(context, "name", None) != "triton":
            return
        import importlib.metadata

        class Triton(importlib.metadata.Distribution):
            def read_text(self, filename: str) -> str | None:
                return (
                    f"Metadata-Version: 2.1\nName: triton\nVersion: {reported_version()}\n"
                    if filename == "METADATA"
                    else None
                )

            def locate_file(self, path: Any) -> Path:
                return Path(__file__).parent.joinpath("path", path)

        yield Triton()
