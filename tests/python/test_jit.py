"""`@tw.jit` over NumPy arrays."""

import dataclasses
import enum
import gc
import math
import threading
import weakref
from typing import NamedTuple

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl
from tilewright.language.extra import libdevice


@tw.jit
def add(x, y, out, n, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@tw.jit
def put(out, value):
    tl.store(out, value)


def result_of(kernel, *args, dtype="f8", **named):
    out = np.zeros(1, dtype)
    kernel[(1,)](out, *args, **named)
    return out[0]


@pytest.fixture
def interpreted(monkeypatch):
    """For tests of what is passed, which need no code generated."""
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")


def test_add_with_every_way_to_pass_arguments(host_device, rng):
    x, y = rng.standard_normal((2, 1000), "f4")
    launches = [
        lambda out: add[(16,)](x, y, out, 1000),
        lambda out: add[[8, 1]](x, y, out, 1000, 128, num_warps=2, num_stages=1, maxnreg=None),
        lambda out: add[lambda meta: (tw.cdiv(meta["n"], meta["BLOCK"]),)](x, out=out, n=np.int32(1000), y=y),
        lambda out: add.run(x, y, out, 1000, grid=(np.int64(16),), warmup=False),
        lambda out: add[16, 1, 1, 1](x, y, out, 1000),
    ]
    for launch in launches:
        out = np.zeros_like(x)
        launch(out)
        np.testing.assert_array_equal(out, x + y)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda x: add[(1,)](x, x, x), "'n' .* missing"),
        (lambda x: add[(1,)](x, x, x, 1, n=1), "'n'.*twice"),
        (lambda x: add[(1,)](x, x, x, 1, 2, 3), "takes 5 arguments"),
        (lambda x: add[(1,)](x, x, x, 1, BLOCKS=2), "BLOCKS"),
        (lambda x: add[(1,)](x, object(), x, 1), "'y'.*object"),
        (lambda x: add[(1,)](x, x, x, 1 << 64), "'n'.*64 bits"),
        (lambda x: add[(1,)](x, x, x, 1, BLOCK=x), "'BLOCK'"),
        (lambda x: add[(1,)](x.view("c8"), x, x, 1), "'x' is complex"),
        (lambda x: add[(1,)](x, x, x, 1, num_warps="4"), "num_warps"),
        (lambda x: add[1](x, x, x, 1), "grid"),
        (lambda x: add[(1.5,)](x, x, x, 1), "grid"),
        (lambda x: add[(-1,)](x, x, x, 1), "grid"),
        (lambda x: add[(1, 1, 1, 2)](x, x, x, 1), "grid"),
    ],
)
def test_a_wrong_call_names_its_cause(interpreted, call, cause):
    with pytest.raises(tw.CallError, match=cause):
        call(np.zeros(4, "f4"))


def test_a_read_only_array_is_read_but_never_written(interpreted):
    fixed, out = np.broadcast_to(np.arange(4.0), 4), np.zeros(4)
    add[(1,)](fixed, fixed, out, 4)
    assert list(out) == [0, 2, 4, 6]
    with pytest.raises(ValueError, match="'out'.*read-only"):
        add[(1,)](out, out, fixed, 4)


def test_a_tensor_of_many_axes_is_only_a_buffer(interpreted):
    x = np.ones([2] * 10)
    add[(16,)](x, x, x, x.size)
    assert (x == 2).all()


def test_scalars_are_typed_by_their_values(interpreted):
    for value, dtype in ((True, "?"), (-5, "i8"), (1 << 40, "i8"), ((1 << 64) - 1, "u8"), (np.float32(0.25), "f8")):
        assert result_of(put, value, dtype=dtype) == value


SCALE = tl.constexpr(2)
TABLE = {"offset": 10}


@tw.jit
def scaled(x, by=3):
    return x * SCALE * by


@tw.jit
def uses_globals(out):
    tl.store(out, scaled(1) + TABLE["offset"])


def test_globals_are_live(interpreted, monkeypatch):
    assert result_of(uses_globals) == 16
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert result_of(uses_globals) == 25
    monkeypatch.setitem(TABLE, "offset", 20)
    assert result_of(uses_globals) == 35
    monkeypatch.setitem(globals(), "scaled", tw.jit(one_more))
    assert result_of(uses_globals) == 22


def one_more(x):
    return x + 1


def test_an_equal_global_compiles_nothing(interpreted, monkeypatch):
    first = uses_globals[(1,)](np.zeros(1))
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(2))
    assert uses_globals[(1,)](np.zeros(1)) is first


def test_closures_and_their_defaults(interpreted):
    def make(factor, unnamed):
        @tw.jit
        def helper(x, extra=unnamed):
            return x * factor + extra

        @tw.jit
        def kernel(out, x=unnamed):
            tl.store(out, helper(x))

        return kernel

    assert [result_of(make(2, 10)), result_of(make(3, 100))] == [30, 400]


def test_a_kernel_that_is_dropped_is_freed(interpreted):
    def make():
        @tw.jit
        def kernel(out):
            tl.store(out, 1)

        result_of(kernel)
        return weakref.ref(kernel)

    dropped = make()
    gc.collect()
    assert dropped() is None


class Mode(enum.Enum):
    PLAIN = "plain"
    DOUBLE = "double"


class Pair(NamedTuple):
    first: object
    second: object = 7


@dataclasses.dataclass(frozen=True)
class Options:
    bias: float


def test_constexprs_of_every_kind(interpreted):
    @tw.jit
    def kernel(
        out,
        F: tl.constexpr,
        MODE: tl.constexpr,
        T: tl.constexpr,
        NAME: tl.constexpr,
        OPTIONS: tl.constexpr,
        SHAPE: tl.constexpr,
    ):
        x = tl.sum(tl.full(SHAPE, 1.5, tl.float32)).to(T).to(tl.float32)
        if MODE == Mode.DOUBLE and NAME == 'a"\n\\é':
            x *= 2
        tl.store(out, F(x) + OPTIONS.bias)

    assert result_of(kernel, scaled, Mode.DOUBLE, tl.int32, 'a"\n\\é', Options(0.5), (1, 3)) == 48.5
    assert result_of(kernel, tl.exp2, Mode.PLAIN, np.float32, "", Options(math.inf), [2]) == math.inf
    assert result_of(kernel, libdevice.exp2, Mode.DOUBLE, np.dtype("f2"), "", Options(1), [2]) == 9


def test_a_dict_made_for_each_launch_compiles_once(interpreted):
    @tw.jit
    def kernel(out, TABLE: tl.constexpr):
        tl.store(out, TABLE["a"][0])

    out = np.zeros(1)
    first, watches = kernel[(1,)](out, {"a": [4]}), len(kernel._binding.watches)
    assert kernel[(1,)](out, {"a": [4]}) is first and len(kernel._binding.watches) == watches and out[0] == 4


def test_tuples_and_named_tuples(interpreted):
    @tw.jit
    def kernel(out, plain, named):
        made = Pair(tl.load(plain[0]))
        tl.store(out, made.first * made.second + plain[1][0] + tl.load(named.first) * named.second)

    assert result_of(kernel, (np.full(1, 2.0), (100,)), Pair(np.ones(1), 1000)) == 1114


def test_python_functions_run_while_a_kernel_is_compiled(interpreted):
    @tw.constexpr_function
    def widest(dtype, sizes):
        return dtype.primitive_bitwidth + max(np.array(sizes))

    @tw.jit
    def kernel(out):
        tl.store(
            out, widest(out.dtype.element_ty, (1, 5)) + math.log2(8) + tw.next_power_of_2(100) + tl.target_info.is_hip()
        )

    assert result_of(kernel) == 64 + 5 + 3 + 128


def test_an_error_has_its_place_in_the_file(interpreted):
    @tw.jit
    def undefined(out):
        tl.store(out, nowhere)  # noqa: F821

    @tw.jit
    def calls_python(out):
        tl.store(out, math.sqrt(-1))

    @tw.jit
    def unsupported(out):
        tl.extern_elementwise(out)

    for kernel, cause in (
        (undefined, "'nowhere' is not defined"),
        (calls_python, "ValueError"),
        (unsupported, "not supported"),
    ):
        with pytest.raises(tw.KernelError, match=cause) as caught:
            result_of(kernel)
        assert (caught.value.file, caught.value.line) == (__file__, kernel.starting_line_number + 2)


def test_a_notebook_cell(interpreted, monkeypatch):
    import linecache

    cell = "@tw.jit\ndef kernel(out):\n    tl.store(out, LATER)\n    tl.device_assert(LATER > 0, 'positive')\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(cell), None, cell.splitlines(keepends=True), "<cell 1>"))
    names = {"tw": tw, "tl": tl}
    exec(compile(cell, "<cell 1>", "exec"), names)
    with pytest.raises(tw.KernelError, match="<cell 1>:3"):
        result_of(names["kernel"])
    names["LATER"] = 4
    assert result_of(names["kernel"]) == 4
    names["LATER"] = 0
    with pytest.raises(tw.KernelError, match="<cell 1>:4.*positive"):
        result_of(names["kernel"])


def test_a_function_without_source_says_so():
    names = {}
    exec("def kernel(out): pass", names)
    with pytest.raises(tw.CallError, match="source of 'kernel'"):
        result_of(tw.jit(names["kernel"]))


def test_the_source_can_be_replaced(interpreted):
    @tw.jit
    def kernel(out):
        tl.store(out, 1)

    assert kernel.src == "def kernel(out):\n    tl.store(out, 1)\n" and result_of(kernel) == 1
    kernel._unsafe_update_src(kernel.src.replace("1", "2"))
    assert result_of(kernel) == 2


def test_descriptors_and_reinterpreted_tensors(interpreted):
    @tw.jit
    def kernel(to, source, bits):
        to.store([0, 0], source.load([2, 0]) + tl.load(bits))

    x, out = np.arange(24, dtype="f4").reshape(3, 8), np.zeros((2, 8), "f4")
    descriptors = [tw.TensorDescriptor.from_tensor(each, [2, 8]) for each in (out, x)]
    kernel[(1,)](*descriptors, tw.reinterpret(np.ones(1, "f4").view("i4"), tl.float32))
    np.testing.assert_array_equal(out, [x[2] + 1, np.ones(8)])


def test_heuristics(interpreted):
    @tw.heuristics({"HALF": lambda args: args["x"].shape[0] // 2, "MORE": lambda args: args["HALF"] + 1})
    @tw.jit
    def kernel(out, x, HALF: tl.constexpr, MORE: tl.constexpr):
        tl.store(out, HALF * MORE)

    assert result_of(kernel, np.zeros(10)) == 30


def test_prints_go_through_python(interpreted, capsys):
    @tw.jit
    def kernel(out):
        tl.static_print("compiling")
        tl.device_print("value", 42)

    with pytest.warns(tw.TilewrightWarning, match="compiling"):
        result_of(kernel)
    assert "42" in capsys.readouterr().out


def test_warmup_compiles_without_running(host_device):
    x, out = np.ones(10, "f4"), np.zeros(10, "f4")
    compiled = add.warmup(x, x, out, 10, BLOCK=16, grid=(1,))
    assert not out.any() and "add" in compiled.asm["ir"] and compiled.n_regs > 0 and compiled.metadata.shared > 0
    compiled[(1, 1, 1)](x, x, out, 10)
    compiled[(1, 1, 1)](x, out, out, 10, 16)
    assert (out == 3).all()


def test_threads_compile_and_launch_side_by_side(run_python):
    run_python(
        """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, tilewright as tw, tilewright.language as tl

        @tw.jit
        def fill(out, VALUE: tl.constexpr, T: tl.constexpr):
            tl.store(out, tl.cast(VALUE, T))

        def work(value):
            out = np.zeros(1)
            fill[(1,)](out, value % 7, tl.float32, num_warps=1 << value % 3)
            return out[0]

        sys.setswitchinterval(1e-6)
        assert list(ThreadPoolExecutor(8).map(work, range(400))) == [value % 7 for value in range(400)]
    """,
        env={"TILEWRIGHT_DEVICE": "interp"},
    )


def test_the_gil_is_released_while_a_kernel_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    x = np.ones(8, "i2")
    compiling = threading.Thread(target=lambda: add[(1,)](x, x, x, 8, BLOCK=24))
    compiling.start()
    turns = 0
    while compiling.is_alive():
        compiling.join(0.001)
        turns += 1
    assert turns > 10 and (x == 2).all()


def test_types_and_constants_serve_host_code():
    assert (str(tl.float16), tl.bfloat16.primitive_bitwidth, tl.int8.get_int_min_value()) == ("fp16", 16, -128)
    assert tl.float32.is_fp32() and tl.dtype("fp32") == tl.float32 != tl.float16
    assert (2 * tl.constexpr(3) + 1).value == 7 and tl.constexpr(2) == 2 and [5, 6][tl.constexpr(1)] == 6
    assert [tw.next_power_of_2(n) for n in (0, 1, 5, 8)] == [0, 1, 8, 8]
    with pytest.raises(ValueError, match="inside a @jit"):
        tl.load(None)


def test_pytorch_parameters_and_narrow_floats(torch, torch_device):
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.nn.Parameter(torch.randn(300, device=torch_device, dtype=dtype))
        out = torch.zeros(299, device=torch_device).to(torch.float8_e4m3fn)
        add[(5,)](x[1:], x, out, 299)
        torch.testing.assert_close(out.float(), (x[1:] + x[:-1]).to(out.dtype).float(), atol=0, rtol=0)


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.cuda


def test_a_launch_goes_on_the_current_stream(torch, cuda):
    x, out = torch.ones(64, device="cuda"), torch.zeros(64, device="cuda")
    add[(1,)](x, x, out, 64)
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        add[(1,)](x, x, out, 64)
    x += 1
    assert out.sum() == 128
    graph.replay()
    assert out.sum() == 256


def test_a_gpu_takes_host_tensors_only_if_pinned_or_empty(torch, cuda):
    out = torch.zeros(4, device="cuda")
    add[(1,)](torch.ones(4).pin_memory(), out, out, 4)
    add[(1,)](torch.empty(0), out, out, 0)
    assert out.sum() == 4
    with pytest.raises(ValueError, match="'x'.*is on cpu"):
        add[(1,)](torch.ones(4), out, out, 4)


def test_prints_and_asserts_on_a_gpu(torch, cuda, capsys):
    @tw.jit
    def kernel(x, PRINTS: tl.constexpr):
        if PRINTS:
            tl.device_print("value", tl.load(x))
        else:
            tl.device_assert(tl.load(x) < 0, "negative")

    x = torch.full([1], 42, device="cuda")
    kernel[(1,)](x, True)
    assert "42" in capsys.readouterr().out
    kernel[(1,)](x, False)
    with pytest.raises(tw.KernelError, match="negative"):
        tw.synchronize()


def test_torch_compile_passes_over_kernels_and_operators(torch):
    def function(x):
        out = torch.empty_like(x)
        add[(1,)](x.sin(), x, out, 10)
        return tw.ops.map("2 * x", x=out + 1).cos()

    x = torch.rand(10)
    torch.testing.assert_close(torch.compile(function, backend="aot_eager")(x), (2 * (x.sin() + x + 1)).cos())


def test_cupy_arrays_and_streams():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    x = cupy.arange(100, dtype="f4")
    out = cupy.zeros_like(x)
    add[(2,)](x, x, out, 100)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        stream.begin_capture()
        add[(2,)](x, out, out, 100)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        np.testing.assert_array_equal(out.get(), 4 * x.get())
    np.testing.assert_array_equal(tw.ops.map("x + 1", x=x).get(), x.get() + 1)
