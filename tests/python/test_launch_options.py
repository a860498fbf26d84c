"""The options of a launch, Triton's variables and knobs, and how a failed assert reaches Python."""

import inspect

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl
from tilewright._dropin import knobs


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.cuda


def positive(x):
    assert tl.load(x) > 0, "must be positive"


def fails(kernel, **options):
    try:
        kernel[(1,)](np.zeros(1), **options)
    except tw.KernelError as error:
        return "must be positive" in str(error)
    return False


def test_every_way_to_turn_asserts_on(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    plain, debugged = tw.jit(positive), tw.jit(positive, debug=True)
    assert [fails(plain), fails(plain, debug=True), fails(plain, debug=None)] == [False, True, False]
    assert [fails(debugged), fails(debugged, debug=False)] == [True, False]
    with knobs.runtime.scope():
        knobs.runtime.debug = True
        assert knobs.runtime.debug and fails(plain) and fails(plain, debug=False)
    assert not knobs.runtime.debug and not fails(plain)
    plain.debug = True
    assert fails(plain)


def test_a_parameter_may_have_the_name_of_an_option():
    @tw.jit
    def kernel(debug):
        tl.store(debug, 1)

    buffer = np.zeros(2)
    kernel[(1,)](debug=buffer)
    assert buffer[0] == 1


def test_the_default_precision_is_read_by_each_launch_but_not_by_a_compiled_kernel(monkeypatch):
    @tw.jit
    def kernel(x):
        i = tl.arange(0, 16)
        identity = (i[:, None] == i).to(tl.float32)
        tl.store(x + 1, tl.max(tl.dot(identity * tl.load(x), identity)))

    monkeypatch.setenv("TILEWRIGHT_DEVICE", "sim:sm_80")
    x = np.full(2, 1 + 2**-12, "f4")
    rounding = kernel[(1,)](x)
    assert x[1] == 1
    with knobs.language.scope():
        knobs.language.fp32_default = "ieee"
        kernel[(1,)](x)
        assert x[1] == x[0]
        rounding[(1,)](x)
        assert x[1] == 1


def test_fusion_follows_the_option_or_else_the_variable(monkeypatch):
    @tw.jit
    def kernel(x):
        tl.store(x, tl.load(x) * tl.load(x) - tl.load(x + 1))

    def excess(**options):
        x = np.array([1 + 2**-12, 1 + 2**-11], "f4")
        kernel[(1,)](x, **options)
        return x[0]

    monkeypatch.setenv("TILEWRIGHT_DEVICE", "cpu")
    fused = excess()
    assert excess(enable_fp_fusion=False) == 0 and excess(enable_fp_fusion=None) == fused
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    assert excess() == 0 and excess(enable_fp_fusion=True) == fused


def test_what_cannot_be_honoured_is_refused(monkeypatch):
    kernel, x = tw.jit(positive), np.ones(1)
    compiled = kernel[(1,)](x, ptx_options="-v", launch_pdl=True)
    with pytest.raises(tw.CallError, match="enable_fp_fusion"):
        kernel[(1,)](x, ptx_options="--fmad=false")
    with pytest.raises(tw.CallError, match="'stream' is 0x1234.*no streams"):
        compiled[(1,)](x, stream=0x1234)
    with pytest.raises(tw.CallError, match="'stream' must be"):
        compiled[(1,)](x, stream="main")
    with pytest.raises(tw.CallError, match="ir_override"):
        tw.Config({}, ir_override="kernel.ptx")
    with pytest.raises(tw.CallError, match="add_stages_inspection_hook"):
        knobs.runtime.add_stages_inspection_hook = print
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    with pytest.raises(tw.CallError, match="TRITON_KERNEL_OVERRIDE"):
        kernel[(1,)](x)


def test_constant_tensors_are_prefetched_before_the_wait(monkeypatch):
    @tw.jit
    def kernel(x, pair):
        at = tl.arange(0, 1024)
        if tl.program_id(0) == 0:
            tl.store(x + at, tl.load(pair[0] + at) + pair[1])

    monkeypatch.setenv("TILEWRIGHT_DEVICE", "sim:sm_90")
    x, w = np.zeros(1024, "f4"), np.arange(1024, dtype="f4")
    assert "// before the wait" in kernel[(1,)](x, (w, 2.0), constant_tensors=["pair"]).asm["schedule"]
    assert (x == w + 2).all()
    assert "// before the wait" not in kernel[(1,)](x, (w, 2.0)).asm["schedule"]
    for wrong, message in [(["weights"], "weights"), ("pair", "must be a list")]:
        with pytest.raises(tw.CallError, match=message):
            kernel[(1,)](x, (w, 2.0), constant_tensors=wrong)
        with pytest.raises(tw.CallError, match=message):
            tw.kernel("__global__ void k(float* pair) { *pair = 1; }", constant_tensors=wrong)


def test_annotations_that_code_has_set(monkeypatch):
    def function(out, value: tl.int8, size):
        tl.store(out + tl.arange(0, size), value * 2**20)

    def result_with(**annotations):
        function.__annotations__ = annotations
        kernel, out = tw.jit(function), np.zeros(2)
        function.__annotations__ = {}
        kernel[(1,)](out, 2**20, 2)
        assert kernel.constexprs == [2]
        return out[1]

    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    assert result_with(size=tl.constexpr) == 0
    assert result_with(size=tl.constexpr, value=tl.int64) == 2**40
    assert result_with(size="tl.constexpr", value="i64") == 2**40
    function.__annotations__ = {"size": tl.constexpr, "value": tl.int64}
    function.__signature__ = inspect.signature(function)
    assert result_with() == 2**40


@tw.jit
def meet(arrived, seen):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass
    tl.store(seen + tl.program_id(0), tl.atomic_add(arrived, 0))


def test_a_cooperative_launch_runs_all_programs_at_once(host_device):
    arrived, seen = np.zeros(1, "i4"), np.zeros(20, "i4")
    compiled = meet[(20,)](arrived, seen, launch_cooperative_grid=True)
    assert (seen == 20).all()
    with pytest.raises(tw.CallError, match="cooperative"):
        compiled[(100_000,)](arrived, seen)


def test_a_cooperative_launch_on_a_gpu(torch, cuda):
    programs = 2 * cuda.get_device_properties(0).multi_processor_count
    arrived, seen = (torch.zeros(size, dtype=torch.int32, device="cuda") for size in (1, programs))
    meet[(programs,)](arrived, seen, launch_cooperative_grid=True)
    assert (seen == programs).all()
    with pytest.raises(tw.CallError, match="cooperative"):
        meet[(100 * programs,)](arrived, seen, launch_cooperative_grid=True)
    assert arrived.item() == programs


def test_a_launch_on_a_named_stream_is_ordered_with_it(torch, cuda):
    @tw.jit
    def double(x):
        tl.store(x, 2 * tl.load(x))

    x, stream = torch.ones(1, device="cuda"), cuda.Stream()
    compiled = double[(1,)](x)
    for name in (stream.cuda_stream, stream):
        # The first use of a kernel may load it, which waits for every stream.
        cuda._sleep(1)
        x.fill_(0).add_(1)
        cuda.synchronize()
        with cuda.stream(stream):
            cuda._sleep(200_000_000)
            x.fill_(5)
        compiled[(1, 1, 1)](x, stream=name)
        with cuda.stream(stream):
            x.add_(1)
        cuda.synchronize()
        assert x.item() == 11


FAILING = """
    import torch, tilewright as tw, tilewright.language as tl

    @tw.jit
    def jitted(x):
        tl.device_assert(tl.load(x) > 0, "must be positive")

    tile_c = tw.kernel('__global__ void k(float* x) { assert(*x > 0, "must be positive"); }')
    x = torch.zeros(1, device="cuda")
"""


@pytest.mark.parametrize("launch", ["jitted[(1,)](x)", "tile_c(x, grid=(1,))"])
def test_a_failed_assert_on_a_gpu_is_raised_by_a_later_launch_or_fails_the_exit(torch, cuda, run_python, launch):
    script = f"""{FAILING}
    {launch}
    torch.cuda.synchronize()
    try:
        tw.ops.map("x + 1", x=x)
    except tw.KernelError as error:
        print(error)
    {launch}
    """
    done = run_python(script, status=1)
    assert "must be positive" in done.stdout and "must be positive" in done.stderr and "Traceback" not in done.stderr
