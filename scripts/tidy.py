#!/usr/bin/env python3
"""Runs clang-tidy on source files, several to a run.

Nearly all of a run's time goes on the standard headers, so files that have the same flags and no name in common are
checked as one. A run that fails is repeated file by file, and only that is reported.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

MOST_FILES_IN_A_RUN = 12
DEFINED_NAME = re.compile(
    r"^(?:(?:class|struct|enum class|using|#define) (\w+)(?![\w:]| \w)|\w[^(=\n]*?[ *&](\w+)(?:\[\w*\])?(?:\(| =|\{|;))",
    re.MULTILINE,
)


@dataclass
class Run:
    kind: tuple[str, ...]
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def write_commands(build: Path, folder: Path) -> dict[Path, str]:
    """Copies the compile commands without GCC's precompiled headers, which Clang cannot read. Gives each file's flags."""
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries:
        entry["command"] = re.sub(r" -Winvalid-pch -include [^ ]*( [^-][^ ]*)*", "", entry["command"])
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return {Path(entry["file"]).resolve(): entry["command"].split(" -o ")[0] for entry in entries}


def plan_runs(files: list[Path], flags: dict[Path, str]) -> list[Run]:
    runs: list[Run] = []
    for file in files:
        text = file.read_text(encoding="utf-8")
        kind = (flags.get(file, str(file)), str(file.parent), *re.findall(r"^using namespace .*", text, re.MULTILINE))
        names = {name for pair in DEFINED_NAME.findall(text) for name in pair if name}
        fitting = (run for run in runs if run.kind == kind and len(run.files) < MOST_FILES_IN_A_RUN)
        run = next((run for run in fitting if run.names.isdisjoint(names)), None)
        if run is None:
            runs.append(run := Run(kind))
        run.files.append(file)
        run.names |= names
    return sorted(runs, key=lambda run: -len(run.files))


def findings(files: list[Path], commands: Path) -> str:
    # Clang's own warnings are left to the compiler that builds the project.
    extra = ["-w", *(f"-include{file}" for file in files[:-1])]
    command = ["clang-tidy", "--quiet", f"-p={commands}", *(f"--extra-arg={flag}" for flag in extra), str(files[-1])]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    return done.stdout + done.stderr if len(files) == 1 else "".join(findings([file], commands) for file in files)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = plan_runs([file.resolve() for file in options.files], write_commands(options.build, Path(folder)))
        report = "".join(pool.map(lambda run: findings(run.files, Path(folder)), runs))
    print(report, end="")
    return 1 if report else 0


if __name__ == "__main__":
    sys.exit(main())
