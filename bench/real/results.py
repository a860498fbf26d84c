"""What one compiler's run has measured, and the file that keeps it."""

import array
import base64
import dataclasses
import json
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

VERSION = 1
TRITON, TILEWRIGHT = "triton", "tilewright"
# Of a sample's norm. It allows for bf16 results that are summed in another order.
TOLERANCE = 2e-2


@dataclass
class Result:
    """One workload on one compiler. Kernels are named without leading underscores."""

    error: str | None = None
    cold_seconds: float | None = None
    kernel_us: dict[str, float] = field(default_factory=dict)
    configs: dict[str, str] = field(default_factory=dict)
    with_dot: list[str] = field(default_factory=list)
    samples: list[str] = field(default_factory=list)

    @property
    def us(self) -> float:
        return sum(self.kernel_us.values())


@dataclass
class Run:
    """Times can be compared where `setting` is the same."""

    setting: str
    results: dict[str, Result] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps({"version": VERSION} | dataclasses.asdict(self), indent=1), "utf-8")
        draft.replace(path)

    @staticmethod
    def load(path: Path) -> "Run":
        try:
            saved = json.loads(path.read_bytes())
            if saved["version"] != VERSION:
                sys.exit(f"error: {path} has version {saved['version']}, and this program reads version {VERSION}")
            return Run(saved["setting"], {name: Result(**fields) for name, fields in saved["results"].items()})
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"error: {path} holds no results: {error!r}")


def pack(values: Iterable[float]) -> str:
    return base64.b64encode(array.array("f", values)).decode()


def difference(reference: str, other: str) -> float:
    """Of two samples, the norm of the difference over that of the first. Infinite unless both are finite."""
    expected, found = (array.array("f", base64.b64decode(sample)) for sample in (reference, other))
    if len(expected) != len(found) or not all(map(math.isfinite, expected + found)):
        return math.inf
    return math.dist(expected, found) / max(math.hypot(*expected), 1e-30)


def is_picked(name: str, words: list[str]) -> bool:
    return not words or any(word in name for word in words)
