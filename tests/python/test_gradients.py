"""The backward passes that are made of maps, reductions and products."""

import re

import numpy as np
import pytest
import tilewright as tw


@pytest.fixture
def leaves(torch, monkeypatch):
    """Makes f64 tensors that require grad. The interpreter runs the many small kernels, as it compiles nothing."""
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    return lambda *shapes: [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


def assert_same_gradients(torch, ours, theirs, inputs, **tolerance):
    torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
    slope = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, slope) for y in (ours, theirs)), **tolerance)


BY_OPERANDS = {
    1: """identity cast negation relu abs fabs square reciprocal sqrt rsqrt cbrt rcbrt exp exp_exact exp2 exp10 expm1
    log log_exact log2 log10 log1p sin cos tan sinpi cospi sinh cosh tanh asin arcsin acos arccos atan arctan
    asinh arcsinh acosh arccosh atanh arctanh degrees radians erf erfc erfcx erfinv erfcinv normcdf normcdfinv
    gamma tgamma gammaln lgamma sigmoid log_sigmoid softplus softrelu softsign silu mish gelu gelu_erf gelu_tanh""",
    2: """+ add - sub rsub * mul / div div_exact rdiv max min fmax fmin fdim copysign mod fmod remainder rmod ldexp
    scalbn power pow rpow hypot logaddexp atan2 arctan2 smooth_l1""",
    3: """fma clip ?: select where""",
}
SPELLINGS = {"?:": "x > 0.5 ? y : z", "cast": "(double)x", "ldexp": "ldexp(x, 3)", "scalbn": "scalbn(x, 3)"}
SPELLINGS |= {name: f"{name}(x > 0.5, y, z)" for name in ("select", "where")}
SPELLINGS |= {name: f"{name}(x + 1)" for name in ("acosh", "arccosh")}
SPELLINGS |= {operator: f"x {operator} y" for operator in "+-*/"}


@pytest.mark.parametrize(
    ("name", "operands"), [(name, n) for n, names in BY_OPERANDS.items() for name in names.split()]
)
def test_each_rule_agrees_with_finite_differences(torch, leaves, name, operands):
    expression = SPELLINGS.get(name) or f"{name}({', '.join('xyz'[:operands])})"
    names = [each for each in "xyz" if each in re.findall(r"\w+", expression)]
    inputs = [(0.1 + 0.8 * torch.rand(6, dtype=torch.float64)).requires_grad_() for _ in names]
    assert torch.autograd.gradcheck(
        lambda *values: tw.ops.map(expression, **dict(zip(names, values, strict=True))), inputs
    )


@pytest.mark.parametrize("expression", ["-x", "+x", "smooth_l1(2 * x)", "(x + 2) / 3", "floor(x) * x", "x * (x > 0)"])
def test_unary_forms_and_level_parts(torch, leaves, expression):
    assert torch.autograd.gradcheck(lambda x: tw.ops.map(expression, x=x), leaves(8))


def test_the_float_spelling_of_a_function(torch, leaves):
    x = torch.randn(8, requires_grad=True)
    assert_same_gradients(torch, tw.ops.map("tanhf(x)", x=x), x.tanh(), x)


@pytest.mark.parametrize(
    "expression",
    ["sqrt(relu(x))", "power(max(x, 0), 0.5)", "sqrt(x > 0 ? x : 0)", "x > 0 ? sqrt(x) : 0", "x - 4 ? 0 : sqrt(x)"],
)
def test_a_guarded_root_has_no_nan(torch, leaves, expression):
    x = torch.tensor([-1.0, 4.0], requires_grad=True)
    assert torch.autograd.grad(tw.ops.map(expression, x=x).sum(), x)[0].tolist() == [0, 0.25]


def test_integers_beside_the_floats(torch, leaves):
    (x,), i = leaves(3), torch.tensor([1, 2, 3])
    y, _ = tw.ops.map(("x * i", "i + 10"), x=x, i=i, out=(None, i))
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [1, 2, 3] and i.tolist() == [11, 12, 13]
    sharp = tw.ops.map("smooth_l1(x, u)", x=x, u=torch.full((3,), 16, dtype=torch.uint8))
    assert torch.equal(torch.autograd.grad(sharp.sum(), x)[0], x.sign())


def test_slopes_of_zero_and_axes_in_an_array(torch, leaves):
    (x,) = leaves((2, 3))
    for y in (tw.ops.map("x * x", x=x), tw.ops.softmax(x)):
        assert not torch.autograd.grad(y.sgn().sum(), x)[0].any()
    assert_same_gradients(torch, tw.ops.reduce("mean", x, np.array([0, 1])), x.mean(), x)


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_an_epilogue_gives_the_same_whether_or_not_autograd_records(torch, leaves, alpha):
    a, s = torch.tensor([[100, 100, 101]], dtype=torch.int8), torch.ones(1, requires_grad=True)
    keywords = {"epilogue": "acc / 2 * s + (acc + t - acc) * 1e9", "t": torch.tensor(1e-9, dtype=torch.float64)}
    ours, fused = (tw.ops.gemm(a, a.T, alpha=alpha, s=x, out_dtype="f32", **keywords) for x in (s, s.detach()))
    assert ours.item() == fused.item()
    assert torch.autograd.grad(ours, s)[0].item() == (15100 if alpha == 1 else 30201 / 4)


def test_kinks_and_ties_are_pytorchs(torch, leaves):
    x = torch.tensor([-1.0, 0, 1, 2], dtype=torch.float64, requires_grad=True)
    y = torch.tensor([-1.0, 0, 2, 0], dtype=torch.float64, requires_grad=True)
    ours = tw.ops.map("max(x, y) + 2 * relu(x) + 4 * abs(y)", x=x, y=y)
    assert_same_gradients(torch, ours, torch.maximum(x, y) + 2 * x.relu() + 4 * y.abs(), (x, y))


def test_broadcasts_several_outputs_and_second_derivatives(torch, leaves):
    def both(x, y, slope):
        return tw.ops.map(("x * tanh(y) * rate", "exp(x) + slope"), x=x, y=y, slope=slope, rate=0.5)

    inputs = leaves((2, 1, 3), (4, 1), ())
    assert torch.autograd.gradcheck(both, inputs) and torch.autograd.gradgradcheck(both, inputs, fast_mode=True)


def test_a_gradient_has_the_type_of_its_input(torch, torch_device):
    x = torch.randn(64, 300, device=torch_device, dtype=torch.bfloat16, requires_grad=True)
    gain = torch.randn(300, device=torch_device, requires_grad=True)
    theirs = torch.nn.functional.silu(x.float()) * gain
    ours = tw.ops.map("x * sigmoid(x) * gain", x=x, gain=gain)
    slope = torch.randn_like(theirs)
    for got, wanted in zip(*(torch.autograd.grad(y, (x, gain), slope) for y in (ours, theirs)), strict=True):
        torch.testing.assert_close(got, wanted, atol=1e-4, rtol=2 * torch.finfo(wanted.dtype).eps + 1e-5)


@pytest.mark.parametrize(
    ("kind", "order", "reference"),
    [
        ("sum", 2, lambda x: x.sum((0, 2))),
        ("mean", 2, lambda x: x.mean((0, 2))),
        ("prod", 2, lambda x: x.prod(2).prod(0)),
        ("max", 2, lambda x: x.amax((0, 2))),
        ("min", 2, lambda x: x.amin((0, 2))),
        ("norm", 1, lambda x: x.norm(1, (0, 2))),
        ("norm", 3, lambda x: x.norm(3, (0, 2))),
        ("norm", np.inf, lambda x: x.abs().amax((0, 2))),
    ],
)
def test_reductions_with_ties_and_zeros(torch, rng, leaves, kind, order, reference):
    x = torch.tensor(rng.integers(-3, 4, (2, 9, 3)), dtype=torch.float64, requires_grad=True)
    y = torch.ones(9, 1, dtype=torch.float64, requires_grad=True)
    assert_same_gradients(torch, tw.ops.reduce(kind, x, (0, -1), order=order), reference(x), x)
    ours = tw.ops.reduce(kind, x, (0, -1), order=order, expression="x - y", y=y)
    assert_same_gradients(torch, ours, reference(x - y), (x, y))


@pytest.mark.parametrize("kind", ["nansum", "nanmean", "nanprod", "nanmin", "nanmax"])
def test_a_skipped_nan_gets_no_gradient(torch, leaves, kind):
    x = torch.tensor([2, np.nan, -3, 5], dtype=torch.float64, requires_grad=True)
    assert_same_gradients(torch, tw.ops.reduce(kind, x), getattr(x[[0, 2, 3]], kind.removeprefix("nan"))(), x)


def test_a_product_with_an_epilogue(torch, torch_device):
    shapes = (2, 5, 7), (7, 3), (5, 3), (3,)
    a, b, c, bias = inputs = [torch.randn(s, dtype=torch.float64, device=torch_device).requires_grad_() for s in shapes]
    ours = tw.ops.gemm(a, b, c, beta=2, epilogue="gelu(acc + bias) * rate", bias=bias, rate=3)
    assert_same_gradients(torch, ours, torch.nn.functional.gelu(a @ b + 2 * c + bias) * 3, inputs)


def test_conjugated_factors_and_second_derivatives_of_a_product(torch, leaves):
    a, b = (torch.randn(shape, dtype=torch.complex128, requires_grad=True) for shape in ((3, 4), (4, 2)))
    assert_same_gradients(torch, tw.ops.gemm(a, b, alpha=1j, conjugate_a=True), 1j * a.conj() @ b, (a, b))
    assert torch.autograd.gradgradcheck(tw.ops.gemm, leaves((2, 3, 4), (4, 2)), fast_mode=True)


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_convolution(torch, torch_device, has_bias):
    shapes = (2, 3, 9, 8), (4, 3, 3, 2), (4, 1, 1)
    x, w, bias = (torch.randn(s, dtype=torch.float64, device=torch_device, requires_grad=True) for s in shapes)
    steps = {"stride": (2, 1), "padding": 1, "dilation": (1, 2)}
    theirs = torch.conv2d(x, w, **steps)
    if has_bias:
        ours = tw.ops.conv2d(x, w, epilogue="tanh(acc + bias)", bias=bias, **steps)
        assert_same_gradients(torch, ours, (theirs + bias).tanh(), (x, w, bias))
    else:
        assert_same_gradients(torch, tw.ops.conv2d(x, w, **steps), theirs, (x, w))


def test_no_gradient_is_dropped_in_silence(torch, leaves):
    x, number = leaves((4, 4), ())
    twice = "__device__ double twice(double x) { return 2 * x; }"
    for lacking in (
        tw.ops.map("twice(x)", x=x, functions=twice),
        tw.ops.map("tanh(x)", x=x, functions=twice.replace("twice", "square")),
        tw.ops.gemm([x], [x])[0],
        tw.ops.gemm(x, x, a_scale=torch.ones(4, 1)),
        torch.autograd.grad(tw.ops.softmax(x)[0, 0], x, create_graph=True)[0],
    ):
        with pytest.raises(NotImplementedError, match="no backward pass"):
            lacking.sum().backward()
    for message, call in (
        ("a write to 'out'", lambda: tw.ops.map("x", x=x, out=x.detach().clone())),
        ("a write to 'out'", lambda: tw.ops.reduce("sum", x, out=number.detach())),
        ("a write to 'out'", lambda: tw.ops.gemm(x, x, out=x.detach().clone())),
        ("'temperature' requires grad", lambda: tw.ops.softmax(x, temperature=number)),
        ("'alpha' requires grad", lambda: tw.ops.gemm(x, x, alpha=number)),
        ("'beta' requires grad", lambda: tw.ops.gemm(*[x.detach()] * 3, beta=number)),
        ("must be PyTorch's tensors", lambda: tw.ops.map("x + y", x=x, y=np.ones(4))),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("create_graph", [False, True])
def test_under_a_checkpoint(torch, leaves, create_graph):
    from torch.utils.checkpoint import checkpoint

    def block(x):
        y = tw.ops.attention(tw.ops.rms_norm(x), tw.ops.softmax(x), tw.ops.gemm(x, x))
        return tw.ops.cross_entropy(y[0, 0], torch.arange(4)).sum() + tw.ops.reduce("max", tw.ops.map("x * x", x=y))

    x = torch.randn(1, 1, 4, 4, requires_grad=True)
    got = torch.autograd.grad(checkpoint(block, x, use_reentrant=False), x, create_graph=create_graph)
    assert got[0].equal(torch.autograd.grad(block(x), x)[0])
