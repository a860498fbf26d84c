"""bench/regenerate.py, on a page and with benchmarks of the test's own."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

PAGE = """# Speeds
<!-- bench cpu: build/good 'two words' -->
old
<!-- end -->
Prose.
<!-- bench cpu: build/bad -->
kept after a failure
<!-- end -->
<!-- bench cuda: build/good -->
kept without a GPU
<!-- end -->
<!-- bench cpu no_such_module: build/good other -->
kept without a module
<!-- end -->
"""

PROGRAMS = {
    "tilewright": "echo '  cpu   2 threads (auto)'",
    "good": r"""printf 'noise\n| a |\n|---|\n| %s \\1 |\n| b |\n|--:|\n' "$1" """,
    "bad": "echo '| wrong |'; exit 1",
}


def regenerate(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, ROOT / "bench/regenerate.py", *map(str, words)], check=False, capture_output=True, text=True
    )


def test_only_what_is_measured_is_replaced(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text(PAGE)
    for name, text in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    assert regenerate("--build", tmp_path, "--page", page).returncode == 1
    before, after = PAGE.split("old\n")
    text = page.read_text()
    assert text.startswith(before + "`build/good 'two words'`, on ")
    assert text.endswith("2 threads:\n\n| a |\n|---|\n| two words \\1 |\n\n| b |\n|--:|\n" + after)


def test_targets_and_weaker_peers_are_left_out(tmp_path: Path) -> None:
    page, log = tmp_path / "page.md", tmp_path / "log"
    page.write_text(PAGE)
    log.write_text(
        "| Work | Peer | Ratio | Target |\n|---|---|---|---|\n"
        "| add | slow | 10.0 | 0.9 |\n| copy | slow | 1.1 |  |\n| add | fast | 2.0 |  |\n"
        "| Work | Target | Details |\n|---|---|--:|\n| sum  | >= 1, **missed** |    3 us |\n"
    )
    assert regenerate("--page", page, "--paste", log, "--hardware", "a card", "two words").returncode == 0
    assert (
        "on a card:\n\n| Work | Peer | Ratio |\n|---|---|---|\n| add | fast | 2.0 |\n| copy | slow | 1.1 |\n\n"
        "| Work | Details |\n|---|--:|\n| sum  |    3 us |\n<!-- end -->"
    ) in page.read_text()


def test_every_table_of_the_performance_page_has_a_command() -> None:
    commands = regenerate("--list").stdout.splitlines()
    text = (ROOT / "docs/performance.md").read_text("utf-8")
    assert len(set(commands)) == text.count("<!-- bench ") == text.count("<!-- end -->") > 0
    assert "| Target " not in text
