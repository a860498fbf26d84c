"""Parts of Triton's language that reach a kernel from the running process."""

import inspect
import types

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl


def test_constexprs_inside_a_tuple_and_their_types(host_device):
    @tw.jit
    def kernel(out, plan, size):
        tl.static_assert(plan[0].type == tl.constexpr_type(8) and plan[1].type.types[0] == tl.int32)
        tl.store(out + tl.arange(0, plan[0]), plan[1][0] + plan[1][1] * size)

    out = np.zeros(8, "i4")
    kernel[(1,)](out, (tl.constexpr(8), (3, tl.constexpr(5))), tl.constexpr(2))
    assert (out == 13).all()


def test_a_constant_pointer_is_only_read():
    @tw.jit
    def kernel(out, table: tl.const, SWAPS: tl.constexpr):
        tl.store(table + 1 if SWAPS else out, tl.load(table))

    out, table = np.zeros(1, "f4"), np.ones(2, "f4")
    kernel[(1,)](out, table, False)
    assert out == 1
    with pytest.raises(tw.KernelError, match="writes through 'table', which is a constant pointer"):
        kernel[(1,)](out, table, True)


def test_types_by_their_short_names():
    assert tl.str_to_ty("u1") == tl.int1 and tl.str_to_ty("*kbf16").element_ty == tl.bfloat16
    assert tl.str_to_ty("*kbf16").is_const() and tl.str_to_ty("tensordesc<fp16[8, 4]>").block_type.shape == (8, 4)


def test_a_kernel_sees_its_warps_and_a_tuner_passes_over_too_many(host_device):
    @tw.autotune([tw.Config({}, num_warps=64), tw.Config({}, num_warps=2)], key=[])
    @tw.jit
    def kernel(out):
        tl.store(out + tl.arange(0, tl.extra.cuda.num_threads()), tl.extra.cuda.num_warps())

    out = np.zeros(200, "i4")
    kernel[(1,)](out)
    assert (out == 2 * (np.arange(200) < 64)).all()
    kernel.fn[(1,)](out)
    assert (out == 4 * (np.arange(200) < 128)).all()
    with pytest.raises(tw.OutOfResources):
        kernel.fn[(1,)](out, num_warps=64)


def test_descriptors_over_other_types_with_rounding_and_with_padding_chosen_late(host_device):
    @tw.jit
    def kernel(out, first, second, takes_second):
        chosen = first
        if takes_second:
            chosen = second
        tl.store(out + tl.arange(0, 4), chosen.load([0]))

    values, out = np.array([1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-12], "f4"), np.zeros(4, "f4")
    as_floats = tw.reinterpret(values.view("u1"), tl.float32)
    both = [tw.TensorDescriptor(as_floats, [3], [1], [4], padding) for padding in ("zero", "nan")]
    for takes_second, padding in enumerate((0, np.nan)):
        kernel[(1,)](out, *both, takes_second)
        np.testing.assert_array_equal(out, [*values, padding])
    rounded = tw.TensorDescriptor.from_tensor(values, [4], round_f32_to_tf32=True)
    kernel[(1,)](out, rounded, rounded, 0)
    assert out.tolist() == [1, 1 + 2**-9, 1, 0]


@tw.aggregate
class Span:
    start: tl.tensor
    WIDTH: tl.constexpr = 4

    @tw.jit
    def indices(self):
        return self.start + tl.arange(0, self.WIDTH)

    @tw.constexpr_function
    def half(self):
        return self.WIDTH // 2


@tw.aggregate
class Doubled(Span):
    scale: tl.constexpr

    def __init__(self, start, scale):
        self.start, self.WIDTH, self.scale = start, tl.constexpr(2 * scale), scale


def test_aggregates(host_device):
    @tw.jit
    def kernel(out, turns):
        span = Span(tl.program_id(0))
        tl.static_assert(isinstance(span, Span) and span.half() == 2)
        for _ in range(turns):
            tl.store(out + span.indices(), span.start)
            span = tl.aggregate_replace(span, start=span.start + 4)
        last = Doubled(span.start, 1)
        tl.store(out + last.indices(), -last.scale)

    out = np.full(12, 9, "i4")
    kernel[(1,)](out, 2)
    assert out.tolist() == [0] * 4 + [4] * 4 + [-1, -1, 9, 9]


def test_builtin_functions_take_run_time_values():
    def unless_none(mask, value, *, _builder=None):
        if isinstance(mask, tl.constexpr) and mask.value is None:
            return tl.constexpr(None)
        return value

    unless_none.__triton_builtin__ = True

    @tl.builtin
    def widened(x, times, _semantic):
        return tl.mul(_semantic.to_tensor(x).to(tl.int64, _semantic=_semantic), 1 << times.value, _semantic=_semantic)

    @tw.jit
    def kernel(out, x):
        i = tl.arange(0, 2)
        both = tl.load(x + i, i < 1, unless_none(i < 1, 7)) + tl.load(x + i, None, unless_none(None, 7))
        tl.store(out + i, widened(both, 40))

    out = np.zeros(2, "i8")
    kernel[(1,)](out, np.array([1, 2], "i4"))
    assert out.tolist() == [2 << 40, 9 << 40]


def test_a_kernel_made_from_text():
    def model(out, value=5, N: tl.constexpr = 2):
        pass

    empty = types.FunctionType((lambda: None).__code__, {"tl": tl})
    empty.__signature__, empty.__name__ = inspect.signature(model), "made"
    kernel = tw.JITFunction(empty, repr=lambda _: "shown")
    kernel._unsafe_update_src(
        "def made(out, value=5, N: tl.constexpr = 2):\n    tl.store(out + tl.arange(0, N), value)\n"
    )
    out = np.zeros(3, "i4")
    assert kernel[(1,)](out).name == "made" and out.tolist() == [5, 5, 0]
    assert kernel.repr(None) == "shown" and kernel.get_capture_scope()["tl"] is tl


def test_the_interpreter_checks_every_access(torch, torch_device, monkeypatch):
    @tw.jit
    def kernel(out, x, n):
        tl.store(out + tl.arange(0, 4), 2 * tl.load(x + tl.arange(0, 4), tl.arange(0, 4) < n))

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    whole = torch.arange(6.0, device=torch_device)
    kernel[(1,)](whole[:4], whole[3:], 3)
    assert whole.tolist() == [6, 8, 10, 0, 4, 5]
    with pytest.raises(tw.KernelError, match="load out of bounds"):
        kernel[(1,)](whole[:4], whole[3:], 4)
