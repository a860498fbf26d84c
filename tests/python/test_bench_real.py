"""bench/real: its report, on results of the test's own, and how it survives a worker."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

REAL = Path(__file__).resolve().parents[2] / "bench/real"

WORKER = """
import json, os, sys, time
for line in sys.stdin:
    name = line.strip()
    if name == "crash": os._exit(3)
    if name == "hang": time.sleep(600)
    print(json.dumps([{"error": str(os.getpid())}, name != "stray"]), flush=True)
"""


@pytest.fixture
def real(monkeypatch):
    monkeypatch.syspath_prepend(REAL)
    return importlib.import_module


def command(name, *words):
    return subprocess.run([sys.executable, REAL / name, *map(str, words)], check=False, capture_output=True, text=True)


@pytest.fixture
def saved(real, tmp_path):
    results = real("results")

    def result(values=(3, 4), **fields):
        return results.Result(samples=[results.pack(values)], **fields)

    theirs = {
        "layer": result(kernel_us={"product": 60, "norm": 20, "tiny": 1}, with_dot=["product"], cold_seconds=6),
        "wrong": result(kernel_us={"scan": 50}),
        "idiom_copy": result(kernel_us={"copy": 30}),
    }
    ours = {
        "layer": result(kernel_us={"product": 30, "norm": 25, "tiny": 5}, cold_seconds=2),
        "wrong": result((3, 5), kernel_us={"scan": 1}),
        "idiom_copy": result(kernel_us={"copy": 60}),
    }
    results.Run("a card", theirs).save(tmp_path / "triton.json")
    results.Run("a card", ours).save(tmp_path / "tilewright.json")
    return tmp_path


def test_the_report_gives_ratios_but_none_for_a_wrong_result(saved):
    done = command("report.py", "--results", saved)
    assert done.returncode == 1
    assert {
        "| Workloads | 1 | 1.35 | 1.35 | 1.35 | 0 |",
        "| Their kernels of 10 us or more, with a dot | 1 | 2.00 | 2.00 | 2.00 | 0 |",
        "| Their kernels of 10 us or more, without | 1 | 0.80 | 0.80 | 0.80 | 1 |",
        "| Idioms without | 1 | 0.50 | 0.50 | 0.50 | 1 |",
        "| layer | 81.0 | 60.0 | 1.35 | 0e+00 | 6.0 | 2.0 |",
        "| wrong | 50.0 | 1.0 |  | 2e-01 |  |  |",
        "| norm | layer |  | 20.0 | 25.0 | 0.80 |",
    } <= set(done.stdout.splitlines())
    assert command("report.py", "--results", saved, "layer").returncode == 0


def test_results_of_two_cards_are_not_compared(saved):
    path = saved / "triton.json"
    path.write_text(path.read_text().replace("a card", "another card"))
    assert "from another card, and ours from a card" in command("report.py", "--results", saved).stderr


def test_only_a_lost_worker_is_replaced(real):
    supervisor = real("supervisor").Supervisor([sys.executable, "-c", WORKER], os.environ, limit_seconds=3)
    answers = [supervisor.measure(name).error for name in ("a", "stray", "b", "crash", "hang", "c")]
    supervisor.stop()
    assert answers[3:5] == ["its process ended with status 3", "it ran out of time"]
    assert answers[0] == answers[1] != answers[2] != answers[5]


def test_an_idiom_runs_at_a_tiny_size(torch, real, tmp_path):
    pytest.importorskip("triton")
    done = command("run.py", "--tiny", "--out", tmp_path, "idiom_widen_fp8")
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = real("results").Run.load(tmp_path / "tilewright.json").results.values()
    assert len(result.samples) == 1 and bool(result.kernel_us) == torch.cuda.is_available()
