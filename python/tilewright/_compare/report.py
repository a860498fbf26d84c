"""The table that is printed at exit, and the file of `--compare-out`."""

import collections
import dataclasses
import json
import math
import sys
import textwrap

from .._core import version

FORMAT_VERSION = 1


@dataclasses.dataclass
class Row:
    """One specialization of one kernel. docs/compare.md describes the fields."""

    name: str
    file: str
    line: int
    specialization: dict[str, str]
    launches: int = 0
    spent_seconds: float = 0.0
    refused: str | None = None
    skipped: str | None = None
    difference: float | None = None
    differing_argument: str | None = None
    triton_seconds: float | None = None
    our_seconds: float | None = None
    triton_compile_seconds: float | None = None
    our_compile_seconds: float | None = None
    explanation: str | None = None

    @property
    def ratio(self) -> float | None:
        return self.triton_seconds / self.our_seconds if self.triton_seconds and self.our_seconds else None


def _number(value: float | None, scale: float, decimals: int) -> str:
    return "-" if value is None else f"{value * scale:.{decimals}f}"


def _outcome(row: Row) -> str:
    if row.difference is None:
        return "refused" if row.refused else "skipped"
    return f"{row.difference:.1e} in {row.differing_argument}" if row.difference else "none"


def _labels(rows: list[Row]) -> list[tuple[str, str]]:
    """Each row's name in the table, and what sets it apart from the other rows of that name."""
    namesakes = collections.defaultdict(list)
    for row in rows:
        namesakes[row.name].append(row)
    labels = []
    for row in rows:
        others = namesakes[row.name]
        marks = [f"{row.file}:{row.line}"] * any((o.file, o.line) != (row.file, row.line) for o in others)
        for name, text in row.specialization.items():
            if any(other.specialization.get(name) != text for other in others):
                marks.append(f"{name}={text}")
        number = next(index for index, other in enumerate(others, 1) if other is row)
        labels.append((row.name if len(others) == 1 else f"{row.name} #{number}", "; ".join(marks)))
    return labels


def _summary(rows: list[Row]) -> str:
    compared = sum(row.difference is not None for row in rows)
    refused = sum(bool(row.refused) for row in rows)
    text = f"{compared} compared, {refused} refused, {len(rows) - compared - refused} skipped."
    timed = [(row.spent_seconds, ratio) for row in rows if (ratio := row.ratio) and row.spent_seconds]
    if timed:
        overall = sum(spent for spent, _ in timed) / sum(spent / ratio for spent, ratio in timed)
        text += f" A ratio is Triton's time over ours; weighted by the time spent it is {overall:.2f}."
    return text


def table(rows: list[Row]) -> str:
    if not rows:
        return "tilewright --compare: this process launched no kernel of Triton's"
    heading = "Kernel|Launches|Spent, ms|Difference|Triton, us|Ours, us|Ratio|Triton compile, s|Ours compile, s"
    cells, notes = [heading.split("|")], []
    for row, (label, marks) in zip(rows, _labels(rows)):
        cells.append(
            [label, str(row.launches), _number(row.spent_seconds, 1e3, 2), _outcome(row)]
            + [_number(row.triton_seconds, 1e6, 1), _number(row.our_seconds, 1e6, 1), _number(row.ratio, 1, 2)]
            + [_number(row.triton_compile_seconds, 1, 2), _number(row.our_compile_seconds, 1, 2)]
        )
        for verb, text in (("has", marks), ("was refused:", row.refused), ("was skipped:", row.skipped)):
            if text:
                notes.append(textwrap.indent(f"{label} {verb} {text}", "    ").strip())
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in cells]
    return "\n".join([*lines, "", *notes, *[""] * bool(notes), _summary(rows)])


def save(rows: list[Row], path: str) -> None:
    kernels = [dataclasses.asdict(row) | {"ratio": row.ratio} for row in rows]
    for kernel in kernels:
        # JSON has no infinity.
        if kernel["difference"] == math.inf:
            kernel["difference"] = sys.float_info.max
    triton = getattr(sys.modules.get("triton"), "__version__", None)
    with open(path, "w", encoding="utf-8") as file:
        json.dump(
            {"version": FORMAT_VERSION, "tilewright": version, "triton": triton, "kernels": kernels}, file, indent=1
        )
