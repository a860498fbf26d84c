"""`python -m tilewright --compare`: through Triton's interpreter on CPU tensors, and compiled where there is a GPU."""

import importlib.util
import json
import math
import os
import sys
from pathlib import Path

import pytest
from tilewright._dropin import PATH as STAND_IN

PROGRAM = (Path(__file__).parent / "programs/compared.py").read_text(encoding="utf-8")
INTERPRET = {"TRITON_INTERPRET": "1"}
FILL = """
import torch, triton, triton.language as tl

@triton.jit
def fill(out, value, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), value)
"""


@pytest.fixture
def compare(torch, run_python, tmp_path):
    """Gives the finished process, and the saved rows."""
    if importlib.util.find_spec("triton") is None:
        pytest.skip("Triton is not installed")

    def run(source, **options):
        done = run_python(source, launcher=["-m", "tilewright", "--compare-out", "out.json"], cwd=tmp_path, **options)
        saved = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
        assert saved["version"] == 1
        return done, saved["kernels"]

    return run


def test_every_kind_of_launch_leaves_the_program_as_it_was(compare, run_python, torch_device):
    done, rows = compare(PROGRAM, arguments=[torch_device], status=7)
    assert sorted(done.stdout.split("\n")) == sorted(
        run_python(PROGRAM, arguments=[torch_device], status=7).stdout.split("\n")
    )
    spent = [row["spent_seconds"] for row in rows]
    assert spent == sorted(spent, reverse=True) and min(spent) > 0

    compared = [row for row in rows if not row["skipped"]]
    assert sorted((row["name"], row["launches"], row["difference"], row["refused"]) for row in compared) == [
        ("accumulate", 1, 0, None),
        ("accumulate", 3, 0, None),
        ("bits", 1, 0, None),
        ("by_descriptor", 1, 0, None),
        ("from_tuple", 1, 0, None),
        ("through_alias", 1, 0, None),
        ("tuned", 2, 0, None),
    ]
    for row in compared:
        assert row["our_compile_seconds"] and row["explanation"]
        times = [row[field] for field in ("triton_seconds", "our_seconds", "ratio", "triton_compile_seconds")]
        assert all(times) if torch_device == "cuda" else not any(times)
    assert "x=torch.float32, unaligned" in done.stderr

    reasons = {row["name"]: row["skipped"] for row in rows if row["skipped"]}
    assert reasons.keys() == {"by_table", "by_distance", "printing"}
    assert "raw addresses" in reasons["by_table"] and "out of bounds" in reasons["by_distance"]
    assert "printing was skipped: it prints" in done.stderr and "7 compared, 0 refused, 3 skipped" in done.stderr


def test_a_difference_and_a_refusal_are_reported_after_an_exception(compare):
    source = """
@triton.jit
def unlike(out):
    tl.store(out + tl.arange(0, 2), tl.full((2,), 4.0, tl.float32) + IS_INTERPRETED() * tl.arange(0, 2))

@triton.jit
def unknown(out):
    try:
        tl.store(out, 1.0)
    finally:
        pass

import os, sys
IS_INTERPRETED = lambda: int(sys._getframe(1).f_code.co_name == "unlike")
out = torch.full((8,), 1e30)
unlike[(1,)](out)
unknown[(1,)](out)
os.chdir("/")
raise KeyError(out[:2].tolist())
"""
    done, rows = compare(FILL + source, env=INTERPRET, status=1)
    found = {row["name"]: row for row in rows}
    assert (found["unlike"]["difference"], found["unlike"]["differing_argument"]) == (0.2, "out")
    assert "script.py:14" in found["unknown"]["refused"]
    assert "KeyError: [1.0, 5.0]" in done.stderr and "2.0e-01 in out" in done.stderr


def test_tritons_compiler_is_watched_and_timed(compare, tmp_path):
    """Its driver is a stand-in that runs nothing, so this needs no GPU."""
    source = """
import types
from triton.backends.compiler import GPUTarget

triton.runtime.driver.set_active(types.SimpleNamespace(
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    launcher_cls=lambda source, metadata: lambda *arguments: None,
    utils=types.SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 1 << 17}, load_binary=lambda *_: (1, 1, 32, 0, 1024)
    ),
))

@triton.constexpr_function
def twice(value):
    return 2 * value

@triton.autotune([triton.Config({"N": n}) for n in (4, 8)], [], do_bench=lambda run, quantiles: [bool(run())] * 3)
@triton.jit
def calling(out, N: tl.constexpr):
    fill(out, tl.sum(tl.arange(0, twice(N))), N)

out = torch.zeros(8)
for _ in range(3):
    calling[(1,)](out)
assert not out.any()
"""
    done, (row,) = compare(FILL + source, env={"TRITON_CACHE_DIR": str(tmp_path / "triton")})
    assert (row["name"], row["launches"], row["difference"], row["skipped"]) == ("calling", 3, sys.float_info.max, None)
    assert all(row[field] for field in ("triton_seconds", "our_seconds", "ratio", "triton_compile_seconds"))
    assert "inf in out" in done.stderr and "weighted by the time spent" in done.stderr


def test_a_launch_during_capture_is_skipped(compare, torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    source = """
out, graph = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
fill[(1,)](out, 1.0, 8)
fill.warmup(out, 2.0, 4, grid=(1,))._init_handles()
with torch.cuda.graph(graph):
    fill[(1,)](out, 3.0, 8)
    fill[(1,)](out, 2.0, 4)
graph.replay()
assert out.tolist() == [2] * 4 + [3] * 4
"""
    _, (compared, captured) = compare(FILL + source)
    assert (compared["launches"], compared["difference"]) == (2, 0) and "CUDA graph" in captured["skipped"]


def test_a_buffer_too_large_to_copy_is_skipped(compare, torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    source = """
torch.cuda.set_per_process_memory_fraction(1.5 * 2**28 / torch.cuda.mem_get_info()[1])
out = torch.zeros(2**26, device="cuda")
fill[(1,)](out, 1.0, 8)
assert out[7].item() == 1
"""
    _, (row,) = compare(FILL + source)
    assert "too little memory" in row["skipped"]


def test_copies_keep_alignment_strides_and_overlap(torch):
    from tilewright._compare.copies import Buffer, Copies

    whole = torch.arange(100, dtype=torch.int16)
    views = [torch.from_dlpack(whole[3:50]), torch.from_dlpack(whole[40:]).view(6, 10).T, torch.ones(3)]
    copies = Copies([Buffer("x", view, view.dtype) for view in views])
    first, second, third = map(copies.view, views)
    for copy, view in zip((first, second, third), views):
        assert torch.equal(copy, view) and copy.stride() == view.stride()
        assert copy.data_ptr() != view.data_ptr() and (copy.data_ptr() - view.data_ptr()) % 512 == 0
    first[37] = -1
    assert second[0, 0] == -1 and whole[40] == 40 and len(copies.regions) == 2


@pytest.mark.parametrize(
    "dtype, theirs, ours, expected",
    [
        ("float32", [math.nan, -math.inf, 0.0], [math.nan, -math.inf, -0.0], 0),
        ("bfloat16", [4, 2, 9], [4, 3, 9], 0.25),
        ("float8_e4m3fn", [4, 2, 9], [4, 9, 9], 1.75),
        ("float32", [1, 2, 3], [1, math.nan, 3], math.inf),
        ("int64", [2**60, 9, 9], [2**60 + 1, 9, 9], 2.0**-60),
    ],
)
def test_the_difference_is_of_what_was_written(torch, dtype, theirs, ours, expected):
    from tilewright._compare.copies import Buffer, Region
    from tilewright._compare.difference import differences

    before, theirs, ours = (torch.tensor(values).to(getattr(torch, dtype)) for values in ([9, 9, 9], theirs, ours))
    region = Region([Buffer("x", before, before.dtype)])
    region.copy.copy_(ours.view(torch.uint8))
    assert list(differences(region, theirs.view(torch.uint8))) == [(expected, "x")]


def test_without_the_real_triton_it_says_so(run_python):
    path = os.pathsep.join([STAND_IN, os.environ.get("PYTHONPATH", "")])
    done = run_python("print('ran')", launcher=["-m", "tilewright", "--compare"], env={"PYTHONPATH": path}, status=2)
    assert "needs the real Triton" in done.stderr and not done.stdout


def test_the_script_is_never_taken_for_the_file_to_write(run_python):
    done = run_python("pass", launcher=["-m", "tilewright", "--compare-out"], status=2)
    assert "needs the name of a file" in done.stderr
