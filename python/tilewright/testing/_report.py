import csv
import html
import importlib.util
import os
import urllib.parse
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CallError, TilewrightWarning

_NAMES_OF_2021 = {"y_name": "line_arg", "y_vals": "line_vals", "y_lines": "line_names"}


class Benchmark:
    """One plot. The function gets each of `x_vals` as `x_names`, each of `line_vals` as `line_arg`, and `args`.

    A value of x that is a sequence has one item for each name. The spellings of 2021 work too: `y_name`, `y_vals`,
    `y_lines` and `loglog`, and `ylabel, loglog` before `plot_name` by position.
    """

    def __init__(self, *positional: Any, **named: Any) -> None:
        if len(positional) > 6 and isinstance(positional[6], bool) or len(positional) == 6 and "plot_name" in named:
            named = dict(zip(("ylabel", "loglog", "plot_name", "args"), positional[5:]), **named)
            positional = positional[:5]
        if named.pop("loglog", False):
            named |= {"x_log": True, "y_log": True}
        self._define(*positional, **{_NAMES_OF_2021.get(name, name): value for name, value in named.items()})

    def _define(
        self,
        x_names: Sequence[str],
        x_vals: Iterable[Any],
        line_arg: str,
        line_vals: Iterable[Any],
        line_names: Iterable[str],
        plot_name: str,
        args: dict[str, Any] | None = None,
        xlabel: str = "",
        ylabel: str = "",
        x_log: bool = False,
        y_log: bool = False,
        styles: Sequence[tuple[str, str]] | None = None,
    ) -> None:
        self.x_names, self.x_vals = list(x_names), list(x_vals)
        self.line_arg, self.line_vals, self.line_names = line_arg, list(line_vals), list(line_names)
        self.plot_name, self.args = plot_name, args or {}
        self.xlabel, self.ylabel, self.x_log, self.y_log, self.styles = xlabel, ylabel, x_log, y_log, styles
        if len(self.line_vals) != len(self.line_names):
            raise CallError(f"{plot_name} has {len(self.line_vals)} lines, but {len(self.line_names)} names for them")


class _Point(NamedTuple):
    value: Any
    low: Any = None
    high: Any = None


def _point_of(result: Any) -> _Point:
    """The numbers of NumPy and PyTorch become Python's."""
    result = result.tolist() if hasattr(result, "tolist") else result
    parts = result if isinstance(result, Iterable) and not isinstance(result, str) else [result]
    return _Point(*(part.item() if hasattr(part, "item") else part for part in parts))


class _Results:
    def __init__(self, function: Callable[..., Any], bench: Benchmark, more: dict[str, Any]) -> None:
        self.bench = bench
        self.file_name = bench.plot_name.replace(os.sep, "_") or "results"
        self.xs = [list(x) if isinstance(x, (list, tuple)) else [x] * len(bench.x_names) for x in bench.x_vals]
        self.points: list[list[_Point]] = []
        for x in self.xs:
            if len(x) != len(bench.x_names):
                raise CallError(f"{x} does not have one value for each of {bench.x_names}")
            named = dict(zip(bench.x_names, x)) | bench.args | more
            self.points.append([_point_of(function(**named, **{bench.line_arg: line})) for line in bench.line_vals])

    def table(self, has_difference: bool) -> list[list[Any]]:
        """With its heading."""
        rows = [[*x, *(point.value for point in points)] for x, points in zip(self.xs, self.points)]
        heading = [*self.bench.x_names, *self.bench.line_names]
        if has_difference and len(self.bench.line_names) == 2:
            return [[*heading, "Diff"], *([*row, row[-1] - row[-2]] for row in rows)]
        return [heading, *rows]

    def draw(self, figure: Any) -> None:
        bench, axes = self.bench, figure.subplots()
        x = [each[0] for each in self.xs]
        lines = []
        for index in range(len(bench.line_names)):
            values, lows, highs = ([points[index][part] for points in self.points] for part in range(3))
            color, style = bench.styles[index] if bench.styles else (None, None)
            lines += axes.plot(x, values, color=color, linestyle=style)
            if all(bound is not None for bound in lows + highs):
                axes.fill_between(x, lows, highs, alpha=0.15, color=lines[-1].get_color())
        axes.legend(lines, [_literal(name) for name in bench.line_names])
        axes.set(
            xlabel=_literal(bench.xlabel or bench.x_names[0]),
            ylabel=_literal(bench.ylabel),
            title=_literal(bench.plot_name),
        )
        if bench.x_log:
            axes.set_xscale("log")
        if bench.y_log:
            axes.set_yscale("log")


def _literal(text: object) -> str:
    """Matplotlib reads what stands between dollars as a formula."""
    return str(text).replace("$", r"\$")


def _formatted(table: list[list[Any]], digits: int) -> list[list[str]]:
    return [[f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row] for row in table]


def _print_table(title: str, table: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*table)]
    print(f"{title}:", *("  ".join(map(str.rjust, row, widths)) for row in table), sep="\n")


def _plot(results: _Results, folder: Path | None, show: bool) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        warnings.warn("nothing is plotted, because matplotlib is not installed", TilewrightWarning, stacklevel=3)
        return
    from matplotlib import figure

    if folder is not None:
        saved = figure.Figure()
        results.draw(saved)
        saved.savefig(folder / f"{results.file_name}.png")
    if show:
        from matplotlib import pyplot

        results.draw(pyplot.figure())
        pyplot.show()


def _write_index(folder: Path, names: list[str]) -> None:
    images = "".join(f'<img src="{urllib.parse.quote(name)}.png" alt="{html.escape(name)}">\n' for name in names)
    page = f'<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head><body>\n{images}</body></html>\n'
    (folder / "results.html").write_text(page, encoding="utf-8")


class Mark:
    """A function with its benchmarks."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Iterable[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = benchmarks

    def run(
        self,
        show_plots: bool | str | os.PathLike[str] = False,
        print_data: bool | None = None,
        save_path: str | os.PathLike[str] = "",
        return_df: bool = False,
        *,
        diff_col: bool = False,
        save_precision: int = 6,
        result_path: str | os.PathLike[str] = "",
        with_plot: bool = True,
        **more: Any,
    ) -> Any:
        """Writes a CSV file and a plot for each benchmark, and results.html, into `save_path`.

        `return_df` needs pandas. `run(result_path, with_plot)` is the spelling of 2021. Other arguments go to the function.
        """
        if isinstance(show_plots, (str, os.PathLike)):
            result_path, with_plot, show_plots, print_data = (
                show_plots,
                with_plot if print_data is None else print_data,
                False,
                False,
            )
        folder = Path(save_path or result_path) if save_path or result_path else None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        tables, names = [], []
        for bench in [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks:
            results = _Results(self.fn, bench, more)
            tables.append(results.table(diff_col))
            if print_data:
                _print_table(bench.plot_name, _formatted(tables[-1], 6))
            if folder is not None:
                with open(folder / f"{results.file_name}.csv", "w", newline="", encoding="utf-8") as file:
                    csv.writer(file, lineterminator="\n").writerows(_formatted(tables[-1], save_precision))
            if bench.plot_name and (show_plots or folder is not None and with_plot):
                _plot(results, folder, show_plots)
                names.append(results.file_name)
        if folder is not None:
            _write_index(folder, names)
        return self._as_frames(tables) if return_df else None

    def _as_frames(self, tables: list[list[list[Any]]]) -> Any:
        pandas = importlib.import_module("pandas")
        frames = [pandas.DataFrame(table[1:], columns=table[0]) for table in tables]
        return frames[0] if isinstance(self.benchmarks, Benchmark) else frames


def perf_report(benchmarks: Benchmark | Iterable[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    """A decorator for a function that returns a figure, or (figure, low, high). Call `run` on the result."""
    return lambda fn: Mark(fn, benchmarks)
