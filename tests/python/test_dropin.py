"""`import triton` as Tilewright. Each case runs in a process of its own."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

DROP_IN = ["-m", "tilewright"]
PROGRAMS = Path(__file__).parent / "programs"


def test_the_surface_that_code_bases_use(run_python):
    run_python(
        """
        import importlib.metadata, importlib.util, sys
        import tilewright as tw
        import triton, triton.language as tl, triton.language.extra.libdevice as libdevice, triton.testing
        from triton.backends import backends
        from triton.compiler.errors import CompilationError
        from triton.language import core, math
        from triton.language.extra.cuda.libdevice import rsqrt
        from triton.language.math import tanh
        from triton.runtime import Autotuner, JITFunction, driver
        from triton.runtime.autotuner import OutOfResources
        from triton.runtime.driver import driver as same
        from triton.tools.tensor_descriptor import TensorDescriptor

        assert sys.argv[1:] == ["--flag", "a b"] and __name__ == "__main__"
        assert triton.jit is tw.jit and tl is tw.language and Autotuner is tw.Autotuner and same is driver
        assert triton.__version__ == importlib.metadata.version("triton") == "3.9.0"
        assert all(importlib.util.find_spec(name) for name in ("triton", "triton.language", "triton.runtime.jit"))
        assert importlib.util.find_spec("triton.profiler") is None and not hasattr(tl, "no_such_function")
        assert triton.runtime.jit.JITFunction is JITFunction and rsqrt is libdevice.rsqrt and core.load is tl.load
        assert [backend.driver.is_active() for backend in backends.values()] == [True, False]
        has_gpu = tw.devices()[0].startswith("cuda")
        assert triton.runtime.driver.active.get_current_target().backend == ("cuda" if has_gpu else "cpu")
        assert driver.active.utils.get_device_properties(0)["multiprocessor_count"] > 0
        assert not triton.knobs.runtime.interpret
        triton.set_allocator(lambda size, alignment, stream: None)
        """,
        launcher=DROP_IN,
        arguments=["--flag", "a b"],
    )


def test_a_variable_sets_the_reported_version(run_python):
    source = """
        import importlib.metadata, triton
        assert triton.__version__ == importlib.metadata.version("triton") == "3.6.0"
        triton.runtime.cache.RedisRemoteCacheBackend
    """
    done = run_python(source, launcher=DROP_IN, env={"TILEWRIGHT_TRITON_VERSION": "3.6.0"}, status=1)
    assert "'RedisRemoteCacheBackend': if Triton has it, Tilewright does not support it" in done.stderr


def test_microscaling_tensors(torch, run_python):
    source = """
        import torch
        from triton.tools.mxfp import MXFP4Tensor, MXScaleTensor

        values = torch.tensor([[0.25, 0.75, -1.25, 2.5, 5.0], [-0.0, 3.5, 100.0, -1.75, 0.3]])
        elements = MXFP4Tensor(values)
        assert elements.to(torch.float32).tolist() == [[0, 1, -1, 2, 4], [0, 4, 6, -2, 0.5]]
        packed = elements.to_packed_tensor(1)
        assert packed.tolist() == [[0x20, 0x4A, 0x06], [0x68, 0xC7, 0x01]]
        assert elements.unpack_packed_tensor(packed, 1, values.shape).equal(elements.data)
        assert MXScaleTensor(torch.tensor([1.0, 7.9, 0.5, 0.0])).data.tolist() == [127, 129, 126, 255]
        scales = MXScaleTensor(size=(200,)).random(0.5, 4).to(torch.float32)
        assert set(scales.tolist()) == {0.5, 1, 2, 4}
    """
    run_python(source, launcher=DROP_IN)


def test_ragged_descriptors(run_python):
    source = """
        import numpy as np, triton, triton.language as tl
        from triton.tools.ragged_tma import atomic_add_ragged, create_ragged_descriptor, load_ragged, store_ragged

        @triton.jit
        def kernel(x, y, seen, first, count):
            block = load_ragged(x, first, count, [1, 0])
            tl.store(seen + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8), block)
            store_ragged(y, first, count, [0, 0], block + 100)
            atomic_add_ragged(y, first, count, [2, 0], block)

        x = np.arange(80, dtype="f4").reshape(10, 8)
        y, seen = np.zeros_like(x), np.ones((4, 8), "f4")
        kernel[(1,)](create_ragged_descriptor(x, [4, 8]), create_ragged_descriptor(y, [4, 8]), seen, 5, 3)
        assert (seen[:2] == x[6:8]).all() and not seen[2:].any()
        assert (y[5:7] == x[6:8] + 100).all() and (y[7] == x[6] + 100).all() and not y[:5].any() and not y[8:].any()
    """
    run_python(source, launcher=DROP_IN, env={"TILEWRIGHT_CHECKED": "1"})


def test_gluon_imports_but_does_not_launch(run_python):
    source = """
        from triton.experimental import gluon
        from triton.experimental.gluon import language as gl
        from triton.experimental.gluon.language.nvidia.ampere import async_copy

        LAYOUT = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0]))

        @gluon.jit(do_not_specialize=[])
        def kernel(x: gl.tensor | None): pass

        kernel[(1,)](None)
    """
    assert "script.py:8:1: error: 'kernel' is in Gluon" in run_python(source, launcher=DROP_IN, status=1).stderr


CHILDREN = """
    import multiprocessing, subprocess, sys

    def check():
        import triton.language as tl
        assert tl.__name__ == "tilewright.language"

    if __name__ == "__main__":
        {start}
        child = multiprocessing.get_context("spawn").Process(target=check)
        child.start()
        child.join()
        sys.exit(child.exitcode)
"""


def test_child_processes_get_it_too(run_python):
    run_python(CHILDREN.format(start="import tilewright; tilewright.install_as_triton()"))
    command = "subprocess.run([sys.executable, '-c', 'import triton; triton.kernel'], check=True)"
    run_python(CHILDREN.format(start=command), launcher=DROP_IN)


def test_the_command_line(run_python, tmp_path):
    (tmp_path / "beside.py").write_text("STATUS = 3")
    run_python("import beside; raise SystemExit(beside.STATUS)", launcher=DROP_IN, status=3)
    assert "no file" in run_python("", launcher=[*DROP_IN, "absent.py"], status=2).stderr
    assert "usage" in run_python("", launcher=[*DROP_IN, "--what"], status=2).stderr
    assert "NAME" in run_python("word", launcher=[*DROP_IN, "-m", "tokenize"]).stdout


@pytest.fixture(params=["Triton present", "Triton absent"])
def triton_environment(request, tmp_path):
    """The interpreter's options and environment. Triton is made absent by links to all that is installed beside it."""
    installed = importlib.util.find_spec("triton")
    if request.param == "Triton present" and installed is None:
        pytest.skip("Triton is not installed")
    if request.param == "Triton present" or installed is None:
        return [], {}
    site, others = Path(installed.origin).parents[1], tmp_path / "site-packages"
    others.mkdir()
    for entry in site.iterdir():
        if not entry.name.startswith(("triton", "pytorch_triton")):
            (others / entry.name).symlink_to(entry)
    return ["-S"], {"PYTHONPATH": os.pathsep.join(str(others) if Path(each) == site else each for each in sys.path)}


def test_pytorch_keeps_working(torch_device, triton_environment, run_python):
    options, env = triton_environment
    run_python(
        (PROGRAMS / "beside_pytorch.py").read_text(), launcher=[*options, *DROP_IN], arguments=[torch_device], env=env
    )


def test_kernels_call_the_helpers_of_pytorchs_compiler(torch_device, run_python):
    source = """
        import sys, torch, triton, triton.language as tl
        from torch._inductor.runtime import triton_compat, triton_helpers
        from torch._inductor.runtime.triton_helpers import libdevice, math as tl_math

        triton_helpers.set_driver_to_gpu()
        assert triton_compat.HAS_TRITON

        @triton.jit
        def kernel(rows, largest, order):
            columns = tl.arange(0, 16)[None, :].broadcast_to(4, 16)
            at = tl.arange(0, 4)[:, None] * 16 + columns
            x = libdevice.tanh(tl_math.abs(tl.load(rows + at)))
            tl.store(largest + tl.arange(0, 4), triton_helpers.max_with_index(x, columns, 1)[0])
            tl.store(order + at, triton_helpers.sort_with_index(x, columns, None, 1, stable=True)[1])

        rows = torch.arange(64, device=sys.argv[1]).view(4, 16) * 7 % 11 / -8
        largest, order = rows.new_empty(4), torch.empty_like(rows, dtype=torch.int64)
        kernel[(1,)](rows, largest, order)
        torch.testing.assert_close(largest, rows.abs().tanh().amax(1))
        assert order.equal(rows.abs().argsort(dim=1, stable=True))
    """
    run_python(source, launcher=DROP_IN, arguments=[torch_device])


def test_liger_kernel(torch_device, run_python):
    if importlib.util.find_spec("liger_kernel") is None:
        pytest.skip("liger-kernel is not installed")
    done = run_python((PROGRAMS / "liger.py").read_text(), launcher=DROP_IN, arguments=[torch_device])
    assert done.stdout.count("matches") == 12
