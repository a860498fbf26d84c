#!/usr/bin/env python3
"""Runs the benchmarks of docs/performance.md, and replaces their tables with what they print.

A table stands between `<!-- bench DEVICE [MODULE]...: COMMAND -->` and `<!-- end -->`. The command runs in the root of the
repository, if this machine has that device and those Python modules. The lines of its output that begin with `|` are
the table. Tables that cannot be measured here stay as they are.
"""

import argparse
import importlib.util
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


def tables_in(output: str) -> str:
    """The lines of tables, with an empty line before each further heading."""
    rows = [line.rstrip() for line in output.splitlines() if line.startswith("|")]
    for index in range(len(rows) - 2, 0, -1):
        if re.fullmatch(r"[-:| ]*-[-:| ]*", rows[index + 1]):
            rows.insert(index, "")
    return "\n".join(rows)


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
