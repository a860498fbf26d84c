"""The tutorials, the example under torchrun, and the Python in the docs."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/python"


@pytest.mark.parametrize("name", ["vector_add", "fused_softmax", "tuned_matmul"])
def test_a_tutorial(torch, run_python, tmp_path, name):
    done = run_python((EXAMPLES / f"{name}.py").read_text(), arguments=["--small", "--save", tmp_path])
    assert "match" in done.stdout
    assert len((tmp_path / f"{name.replace('_', '-')}.csv").read_text().splitlines()) == 3


def test_tensor_parallel_ranks_share_one_cache(torch, run_python, tmp_path):
    ranks = 1 if torch.cuda.device_count() == 1 else 2
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        str(ranks),
    ]
    cache = tmp_path / "cache"
    done = run_python(
        (EXAMPLES / "tensor_parallel.py").read_text(), launcher=torchrun, env={"TILEWRIGHT_CACHE_DIR": str(cache)}
    )
    assert f"{ranks} ranks on {'nccl' if torch.cuda.is_available() else 'gloo'}" in done.stdout
    results = json.dumps(json.loads((cache / "tuning.json").read_text()))
    assert results.count("gate_forward") == results.count("gate_backward") == 1
