import os
import subprocess
import sys
import textwrap
import zlib

import numpy as np
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "torch" in item.fixturenames:
            item.add_marker(pytest.mark.torch)


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def torch():
    module = pytest.importorskip("torch", reason="PyTorch is not installed")
    module.manual_seed(0)
    return module


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(params=["cpu", "sim:sm_90"])
def host_device(request, monkeypatch):
    """Runs the test's kernels over host memory on each of these."""
    monkeypatch.setenv("TILEWRIGHT_DEVICE", request.param)
    return request.param


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new interpreter, and gives the finished process."""

    def run(source, *, launcher=(), arguments=(), env=None, status=0, cwd=None):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        command = [sys.executable, *launcher, script, *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=600, cwd=cwd, check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
