"""`tw.compile`: a kernel from a signature, with no arguments at hand."""

import gc
import os
import pickle
import signal
import threading
import weakref

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl
from tilewright import _background

OFFSET = tl.constexpr(100)
HOST = ("cpu", 0, 32)
SIGNATURE = {"out": "*i64", "n": "i64", "x": "fp64", "BLOCK": "constexpr"}
ALIGNED = {(0,): [["tt.divisibility", 16]]}


def make_kernel():
    @tw.jit
    def kernel(out, n, x, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), n * n + (x * 1e12).to(tl.int64) + OFFSET)

    return kernel


def compiled(target=HOST):
    return tw.compile(
        tw.ASTSource(make_kernel(), SIGNATURE, {"BLOCK": 4}, ALIGNED), target, {"num_warps": 2, "other": 1}
    )


def test_scalars_have_the_types_of_the_signature(host_device):
    out, kernel = np.zeros(4, "i8"), compiled()
    kernel[(1,)](out, 70000, 0.1)
    assert (out == 70000**2 + 10**11 + 100).all()
    kernel.run(1, 1, 1, 0, None, None, None, None, None, out.ctypes.data, 3, 0.0, "a constant is not read")
    assert (out == 109).all()


def test_the_launch_compiles_nothing_more(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_SIZE", "0")
    with tw.Context():
        kernel, out = compiled(), np.zeros(6, "i8")
        kernel[(1,)](out[out.ctypes.data % 16 // 8 :], 7, 0.0)
        assert tw.compile_count() == 1


def test_it_crosses_to_another_process_without_its_launcher():
    state = pickle.dumps(vars(compiled()) | {"run": None})
    copy = tw.CompiledKernel.__new__(tw.CompiledKernel)
    vars(copy).update(pickle.loads(state))
    out = np.zeros(4, "i8")
    copy[(1,)](out, 2, 0.0)
    assert (out == 104).all() and copy.metadata.name == "kernel"


@pytest.fixture
def slow_compiler(monkeypatch, tmp_path):
    """Holds each compile of a kernel until the function that this gives is called."""
    go = threading.Event()
    job = _background.Job
    monkeypatch.setattr(_background, "Job", lambda name, work: job(name, lambda: go.wait() and work()))
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    with tw.Context():
        yield lambda: threading.Timer(0.05, go.set).start()
    go.set()


def test_a_launch_need_not_wait_for_a_compile_that_is_queued(slow_compiler):
    kernel, out = compiled(), np.zeros(6, "i8")
    kernel[(1,)](out[out.ctypes.data % 16 // 8 :], 2, 0.0)
    slow_compiler()
    assert 104 in out and tw.compile_count() == 1


def test_the_freeze_waits_for_compiles(slow_compiler):
    kernel, out = compiled(), np.zeros(6, "i8")
    slow_compiler()
    tw.freeze()
    kernel[(1,)](out[out.ctypes.data % 16 // 8 :], 2, 0.0)
    assert 104 in out


def test_a_pickled_kernel_has_its_binary_on_disk(slow_compiler):
    kernel = compiled()
    slow_compiler()
    pickle.dumps(vars(kernel) | {"run": None})
    with tw.Context():
        assert compiled()._binary is None and tw.compile_count() == 0


def test_a_change_of_the_environment_waits_for_compiles(slow_compiler, tmp_path, monkeypatch):
    compiled()
    slow_compiler()
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "later"))
    assert tw.compile_count() == 1 and list(tmp_path.rglob("*.entry")) and not (tmp_path / "later").exists()


def test_a_failure_on_another_thread_is_a_warning():
    def fail():
        raise tw.BackendError("the disk is full")

    with pytest.warns(tw.errors.TilewrightWarning, match="kernel was not compiled.*disk is full"):
        pickle.dumps(_background.Job("kernel", fail))


def test_wrong_ptx_is_an_error_at_once():
    @tw.jit
    def wrong(out):
        lanes = tl.arange(0, 32)
        tl.store(out + lanes, tl.inline_asm_elementwise("nonsense.b32 $0, $1;", "=r,r", [lanes], tl.int32, True, 1))

    try:
        compiled(("cuda", 90, 32)).asm["ptx"]
    except tw.BackendError as error:
        pytest.skip(str(error))
    with pytest.raises(tw.BackendError, match="nonsense"):
        tw.compile(tw.ASTSource(wrong, {"out": "*i32"}), ("cuda", 90, 32))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_compiles_too(slow_compiler):
    compiled()
    slow_compiler()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        tw.compile(tw.ASTSource(make_kernel(), SIGNATURE, {"BLOCK": 8}), HOST)
        os._exit(tw.compile_count())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def test_a_gpus_code_needs_no_gpu_and_only_we_can_launch_it():
    try:
        kernel = compiled(("cuda", 90, 32))
        assert ".target sm_90" in kernel.asm["ptx"]
    except tw.BackendError as error:
        pytest.skip(str(error))
    with pytest.raises(tw.CallError, match="AOTInductor"):
        kernel.asm["cubin"]


def test_constants_inside_tuples():
    @tw.jit
    def kernel(out, plan):
        tl.store(out + tl.arange(0, plan[1]), plan[0])

    out = np.zeros(4, "i4")
    tw.compile(tw.ASTSource(kernel, {"out": "*i32", "plan": ("i32", "constexpr")}, {(1, 1): 2}), HOST)[(1,)](
        out, (7, 2)
    )
    assert out.tolist() == [7, 7, 0, 0]


def test_mistakes_are_named():
    with pytest.raises(tw.CallError, match="no parameter 'y'"):
        tw.ASTSource(make_kernel(), {"y": "i32"})
    with pytest.raises(tw.CallError, match="'n' of kernel is neither"):
        tw.compile(tw.ASTSource(make_kernel(), {"out": "*i64"}), HOST)
    with pytest.raises(tw.CallError, match="'hip'"):
        compiled(("hip", "gfx942", 64))
    with pytest.raises(tw.CallError, match="files of Triton's IR"):
        tw.compile("kernel.ttir")


def test_a_kernel_that_was_launched_again_is_collected():
    kernel, out = make_kernel(), np.zeros(4, "i8")
    kernel[(1,)](out, 1, 0.0, 4)[(1,)](out, 2, 0.0)
    seen = weakref.ref(kernel)
    del kernel
    gc.collect()
    assert seen() is None and (out == 104).all()
