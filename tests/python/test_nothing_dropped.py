"""What a kernel cannot see is refused: tangents, tracers, masks, and that an array must not change."""

import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl


@tw.jit
def double(y, x):
    i = tl.arange(0, 4)
    tl.store(y + i, 2 * tl.load(x + i))


def launched(x):
    y = x.new_empty(4, 4)
    double[(1,)](y, x)
    return y


OPERATORS = [
    lambda x: tw.ops.map("2 * x", x=x),
    lambda x: tw.ops.reduce("sum", x),
    lambda x: tw.ops.gemm(x, x),
    lambda x: tw.ops.gemm([x], [x])[0],
    lambda x: tw.ops.softmax(x),
    lambda x: tw.ops.layer_norm(x),
    lambda x: tw.ops.attention(*[x[None, None]] * 3),
    lambda x: tw.ops.conv2d(*[x[None, None]] * 2),
]


def test_a_tangent(torch, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    forward, plain = torch.autograd.forward_ad, torch.ones(4, 4)
    with forward.dual_level():
        dual = forward.make_dual(torch.ones(4, 4), torch.ones(4, 4))
        for operator in (
            *OPERATORS,
            lambda x: tw.ops.gemm(plain, plain, epilogue="acc + bias", bias=x),
            lambda x: tw.ops.map("x", x=plain, out=x),
        ):
            with pytest.raises(tw.CallError, match="has a tangent"):
                operator(dual)
        with pytest.raises(NotImplementedError, match="jvp"):
            tw.ops.softmax(forward.make_dual(torch.ones(4, requires_grad=True), torch.ones(4)))
        assert tw.ops.reduce("sum", plain) == 16


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_tracer(torch):
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.jit._trace import trace  # PyTorch 2.16 no longer exports it.

    x = torch.ones(4, 4)
    for given in (x, x.clone().requires_grad_()):
        with pytest.raises(tw.CallError, match=r"torch\.jit\.trace"):
            trace(launched, given, check_trace=False)
    for options in ({}, {"pre_dispatch": True}):
        with pytest.raises(tw.CallError, match="make_fx"):
            make_fx(launched, **options)(x)


def test_a_function_transform(torch):
    x, func = torch.ones(4, 4), torch.func
    for transformed in (func.vmap(launched), func.grad(lambda x: launched(x).sum()), func.functionalize(launched)):
        with pytest.raises((tw.CallError, RuntimeError), match=r"storage|memory|functorch"):
            transformed(x)
    for call in (*OPERATORS, launched):
        with pytest.raises((tw.CallError, RuntimeError), match=r"storage|memory|jvp|tangent"):
            func.jvp(call, (x,), (x,))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_what_a_tracer_replays_whole_is_right(torch):
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.jit._trace import trace
    from torch.utils.flop_counter import FlopCounterMode

    @torch.library.custom_op("tilewright_test::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return tw.ops.map("2 * x", x=x)

    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return tw.ops.map("2 * x", x=x)

    x, y = torch.ones(4), torch.arange(4.0)
    for traced in (
        trace(lambda x: twice(x), x),
        make_fx(lambda x: twice(x))(x),
        trace(lambda x: Twice.apply(x), x),
    ):
        assert traced(y).equal(2 * y)
    with FlopCounterMode(display=False):
        assert tw.ops.map("2 * x", x=y).equal(2 * y)


def test_a_mask():
    data = np.arange(4, dtype="f4")
    masked = np.ma.array(data, mask=data > 1)
    for call in (
        lambda: tw.ops.reduce("sum", masked),
        lambda: tw.ops.map("y", y=data + 1, out=masked),
        lambda: double[(1,)](data + 1, masked),
    ):
        with pytest.raises(tw.CallError, match="masked"):
            call()
    assert tw.ops.reduce("sum", np.ma.array(data, mask=False)) == 6


class Array:
    """Exports as JAX's arrays do, with no flag that says read-only."""

    __module__ = "jaxlib._jax"

    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_an_immutable_array():
    ones = np.ones(4, "f4")
    immutable, y = Array(ones), np.zeros(4, "f4")
    source = "__global__ void k(float* x) { if constexpr (WRITES) *x = 2; }"
    for call in (
        lambda: tw.ops.map("2 * x", x=y, out=immutable),
        lambda: double[(1,)](immutable, y),
        lambda: tw.kernel(source, autotune_vals=[tw.config({"WRITES": each}) for each in (0, 1)])(immutable, grid=(1,)),
    ):
        with pytest.raises(tw.CallError, match="read-only"):
            call()
    double[(1,)](y, immutable)
    assert (ones == 1).all() and (y == 2).all()
