#!/usr/bin/env python3
"""Downloads the packages whose kernels are timed, and keeps a few megabytes of their Python in a folder that git ignores."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import packages

DEFAULT_SITE = Path(__file__).resolve().parents[2] / "build/real-site"
# A folder that has this file was made here, and may be replaced.
STAMP = "prepared.txt"
# Named, so that the same wheels come whatever Python runs pip.
WHEEL_TAGS = ["--python-version=3.12", *(f"--platform=manylinux_2_{glibc}_x86_64" for glibc in (24, 28, 35))]


def python_in(wheels: Path) -> dict[str, str]:
    sources: packages.Sources = {}
    for path in sorted(wheels.glob("*.whl")):
        with zipfile.ZipFile(path) as wheel:
            sources |= {name: wheel.read(name).decode() for name in wheel.namelist() if name.endswith(".py")}
    return sources


def download(wheels: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", *WHEEL_TAGS]
    if subprocess.run([*pip, "--dest", wheels, *packages.PINS], check=False).returncode != 0:
        sys.exit("error: the packages could not be downloaded; prepare.py can make the folder on another machine")


def prepare(site: Path, wheels: Path | None = None) -> None:
    if site.exists() and any(site.iterdir()) and not (site / STAMP).exists():
        sys.exit(f"error: {site} holds other files; name a new or an empty folder")
    with tempfile.TemporaryDirectory() as scratch:
        download(wheels or Path(scratch))
        files = packages.files_from(python_in(wheels or Path(scratch)))
    if site.exists():
        shutil.rmtree(site)
    for name, text in ({STAMP: "\n".join(packages.PINS) + "\n"} | files).items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, nargs="?", default=DEFAULT_SITE, help="the folder to make")
    parser.add_argument("--wheels", type=Path, help="keeps the downloads here, for the next time")
    options = parser.parse_args()
    prepare(options.site, options.wheels)
