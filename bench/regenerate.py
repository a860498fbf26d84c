#!/usr/bin/env python3
"""Runs the benchmarks of docs/performance.md, and replaces their tables with what they print.

A table stands between `<!-- bench DEVICE [MODULE]...: COMMAND -->` and `<!-- end -->`. The command runs in the root of the
repository, if this machine has that device and those Python modules. The lines of its output that begin with `|` are
the table, less its Target column. Work that was timed against several peers keeps only the row of the strongest. Tables
that cannot be measured here stay as they are.
"""

import argparse
import importlib.util
import itertools
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(
    r"^<!-- bench (?P<needs>[\w ]+): (?P<command>.+) -->\n(?P<body>(?:(?!<!-- ).*\n)*)<!-- end -->$", re.MULTILINE
)

Table = list[list[str]]  # The headings, the rule under them, and the rows. A cell keeps its padding.


@dataclass
class Benchmark:
    device: str
    modules: list[str]
    command: str

    @staticmethod
    def of(block: re.Match[str]) -> "Benchmark":
        device, *modules = block["needs"].split()
        return Benchmark(device, modules, block["command"])


def hardware(build: Path) -> dict[str, str]:
    """What `cpu` and, if there is one, `cuda` are."""
    info = subprocess.run([build / "tilewright", "info"], capture_output=True, text=True, check=True).stdout
    found = dict(re.findall(r"^\s*(cpu|cuda)(?::0)?\s+(\S.*?)(?: \(auto\))?$", info, re.MULTILINE)[::-1])
    if model := re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
        found["cpu"] = f"{model[1]}, {found['cpu']}"
    return found


def column(table: Table, heading: str) -> int | None:
    return next((index for index, cell in enumerate(table[0]) if cell.strip() == heading), None)


def without_targets(table: Table) -> Table:
    target = column(table, "Target")
    return [[cell for index, cell in enumerate(row) if index != target] for row in table]


def without_weaker_peers(table: Table) -> Table:
    """Of the rows that name the same work, keeps the one with the lowest ratio."""
    ratio = column(table, "Ratio")
    if ratio is None or column(table, "Peer") is None:
        return table
    hardest: dict[str, list[str]] = {}
    for row in table[2:]:
        if row[0] not in hardest or float(row[ratio]) < float(hardest[row[0]][ratio]):
            hardest[row[0]] = row
    return [*table[:2], *hardest.values()]


def tables_in(output: str) -> str:
    """The tables as the page shows them, with an empty line between two."""
    lines = [line.rstrip() for line in output.splitlines() if line.startswith("|")]
    tables: list[Table] = []
    for line, following in itertools.pairwise([*lines, ""]):
        if not tables or re.fullmatch(r"[-:| ]*-[-:| ]*", following):
            tables.append([])
        tables[-1].append(line[1:].removesuffix("|").split("|"))
    shown = (without_targets(without_weaker_peers(table)) for table in tables)
    return "\n\n".join("\n".join(f"|{'|'.join(row)}|" for row in table) for table in shown)


def with_table(page: str, benchmark: Benchmark, machine: str, table: str) -> str:
    def replace(block: re.Match[str]) -> str:
        if Benchmark.of(block) != benchmark:
            return block[0]
        return f"{block[0].splitlines()[0]}\n`{benchmark.command}`, on {machine}:\n\n{table}\n<!-- end -->"

    return BLOCK.sub(replace, page)


def measure(benchmark: Benchmark, build: Path) -> str:
    """Its output, which is also shown as it comes. Empty if it fails."""
    words = [re.sub(r"^build(?=/)", lambda _: str(build), word) for word in shlex.split(benchmark.command)]
    if words[0].endswith(".py"):
        words.insert(0, sys.executable)
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(build / "python")]))
    environment = {**os.environ, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}
    output = ""
    try:
        with subprocess.Popen(words, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                output += line
    except OSError as error:
        print(error, file=sys.stderr)
        return ""
    return output if process.returncode == 0 else ""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the tables whose device or command contains one of these")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="stands for build/ in the commands")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--list", action="store_true", help="prints the commands, and runs nothing")
    parser.add_argument("--paste", type=Path, metavar="LOG", help="takes one table from the output of a run elsewhere")
    parser.add_argument("--hardware", help="where that run was")
    options = parser.parse_args()
    if bool(options.paste) != bool(options.hardware):
        parser.error("--paste and --hardware go together")
    return options


def main() -> int:
    options = parse_options()
    page: Path = options.page
    chosen = [Benchmark.of(block) for block in BLOCK.finditer(page.read_text("utf-8"))]
    chosen = [one for one in chosen if any(word in f"{one.device} {one.command}" for word in options.words or [""])]
    if not chosen or (options.paste and len(chosen) > 1):
        sys.exit(f"{len(chosen)} tables of {page} match {options.words}; --list names them")
    if options.list:
        print("\n".join(f"{one.device}: {one.command}" for one in chosen))
        return 0

    build = options.build.resolve()
    machines = {chosen[0].device: options.hardware} if options.paste else hardware(build)
    failures = 0
    for benchmark in chosen:
        lacking = [name for name in benchmark.modules if not options.paste and not importlib.util.find_spec(name)]
        lacking += [benchmark.device] * (benchmark.device not in machines)
        print(
            f"== {benchmark.command}" + (f": kept, for want of {' and '.join(lacking)}" if lacking else ""), flush=True
        )
        if lacking:
            continue
        table = tables_in(options.paste.read_text("utf-8") if options.paste else measure(benchmark, build))
        if table:
            page.write_text(with_table(page.read_text("utf-8"), benchmark, machines[benchmark.device], table), "utf-8")
        else:
            print("== it failed, so its table is kept", flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
