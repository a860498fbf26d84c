"""torch.compile through the drop-in, with PyTorch's default settings."""

from pathlib import Path

import pytest

DROP_IN = ["-m", "tilewright"]
PROGRAMS = (Path(__file__).parent / "programs" / "inductor.py").read_text()


@pytest.fixture
def caches(tmp_path):
    return {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"), "TORCHINDUCTOR_COMPILE_THREADS": "2"}


@pytest.mark.parametrize("part", range(4), ids="part{}".format)
def test_programs_match_eager_pytorch(torch_device, run_python, caches, part):
    env = caches | {"PART": str(part), "PARTS": "4"}
    done = run_python(PROGRAMS, launcher=DROP_IN, arguments=[torch_device], env=env)
    assert done.stdout.count("matches") == len(range(part, 38, 4))
    assert "assuming every input is mutated" not in done.stderr


def test_the_workers_compile_and_a_second_process_finds_it_all(torch_device, run_python, caches, tmp_path):
    env = caches | {"TILEWRIGHT_CACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        done = run_python(PROGRAMS, launcher=DROP_IN, arguments=[torch_device, "softmax_short"], env=env)
        assert done.stdout.splitlines()[-1] == "0 compiles" and any((tmp_path / "cache").iterdir())


def test_pytorch_learns_what_a_kernel_writes_and_keeps_its_own_cpu_back_end(torch, run_python, caches):
    source = """
        import tilewright as tw, torch, triton, triton.language as tl
        from torch._higher_order_ops import triton_kernel_wrap as wrap

        @triton.jit
        def kernel(read, absent, written, N: tl.constexpr, counted, unused, either, flag):
            tl.store(written, tl.load(read))
            tl.atomic_add(counted, N)
            tl.store(either if flag else written, 0)

        tensors = {name: torch.zeros(1) for name in ("read", "written", "counted", "unused", "either")}
        call = kernel, tensors | {"absent": None, "N": 3, "flag": 2}, {}
        if hasattr(wrap, "identify_accessed_tensors"):
            found = wrap.identify_accessed_tensors(*call).read_writes
            written = [each.name for each in found.writes]
            assert [each.name for each in found.reads] == ["read", "counted"]
        else:  # PyTorch 2.11 asks only about writes.
            written = wrap.identify_mutated_tensors(*call)
        assert written == ["written", "counted", "either"]
        assert torch._inductor.config.cpu_backend == "cpp" and tw.compile_count() == 0
    """
    run_python(source, launcher=DROP_IN, env=caches)


def test_cuda_graphs_and_streams(torch, run_python, caches):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    source = """
        import torch
        eager = lambda x: (x.sin() + 1).softmax(-1)
        compiled = torch.compile(eager, mode="reduce-overhead")
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(5):
                x = torch.randn(64, 300, device="cuda")
                torch.testing.assert_close(compiled(x), eager(x))
    """
    run_python(source, launcher=DROP_IN, env=caches)
