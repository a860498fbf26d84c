"""Each operator against f64, or against Python's integers, over the whole range of its type."""

import math

import numpy as np
import pytest
import tilewright as tw
from tilewright.ops import _expressions

TOLERANCES = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 2e-5, "float64": 1e-12}


@pytest.fixture(params=["cpu", "sim:sm_90", "cuda"])
def device(request, torch, monkeypatch):
    """Where PyTorch keeps the tensors."""
    if request.param != "cuda":
        monkeypatch.setenv("TILEWRIGHT_DEVICE", request.param)
        return "cpu"
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda"


def sizes_of(torch, dtype, count):
    """Powers of two, from the least normal number to an eighth of the greatest."""
    info = torch.finfo(dtype)
    exponents = torch.linspace(math.log2(info.tiny), math.log2(info.max) - 3, count, dtype=torch.float64)
    return exponents.round().exp2()


def assert_near(torch, got, want, size, name):
    """Within the type's tolerance of `size`, or of its least normal number."""
    info = torch.finfo(got.dtype)
    error = (got.detach().cpu().double() - want.detach()).abs() / torch.as_tensor(size).detach().clamp(min=info.tiny)
    error = torch.where(want.abs() > info.max, 0, error)
    assert (error <= TOLERANCES[name]).all(), (
        f"an error of {error.max()} at {(~(error <= TOLERANCES[name])).nonzero()[0]}"
    )


def greatest(values, axis=-1):
    return values.abs().amax(axis, keepdim=True)


def exact_attention(torch, q, k, v, scale, causal=False):
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * scale
    if causal:
        scores = scores.masked_fill(torch.ones_like(scores).triu(k.shape[2] - q.shape[2] + 1) > 0, -math.inf)
    return scores.softmax(-1) @ v


def exact_leaves(*tensors):
    return [x.detach().cpu().double().requires_grad_() for x in tensors]


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (3, 200), (1, 2100)])
def test_attention_over_equal_scores_of_any_size(torch, device, name, queries, keys):
    dtype = getattr(torch, name)
    values = [9, 200, 9000, 60000] if name == "float16" else [200, 9000, 133120, 1.7e18]
    q = torch.tensor(values).reshape(1, -1, 1, 1).expand(1, -1, queries, 64).to(device, dtype).contiguous()
    v = torch.rand(1, 4, keys, 64).to(device, dtype)
    for sign in (1, -1):
        k = (sign * q[:, :, :1]).repeat(1, 1, keys, 1)
        assert_near(torch, tw.ops.attention(q, k, v), v.cpu().double().mean(2, keepdim=True), 1.0, name)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(("causal", "scale"), [(False, 0.17), (True, -1.3)])
def test_attention_and_its_gradients_at_large_scores(torch, device, name, causal, scale):
    """Small integers times powers of two have exact scores, many of them tied. The first key head's are ordinary."""
    dtype = getattr(torch, name)
    sizes = torch.tensor([0.25, 32, 4096 if name == "float16" else 2.0**55]).reshape(1, 3, 1, 1)
    q = torch.randint(-1, 2, (1, 6, 40, 32)) * sizes.repeat_interleave(2, 1)
    k, v = torch.randint(-1, 2, (1, 3, 150, 32)) * sizes, torch.randn(1, 3, 150, 32)
    ours = [x.to(device, dtype).requires_grad_() for x in (q, k, v)]
    exact, slope = exact_leaves(*ours), (torch.randn(q.shape) / 64).to(dtype)
    got, want = tw.ops.attention(*ours, causal=causal, scale=scale), exact_attention(torch, *exact, scale, causal)
    assert_near(torch, got, want, greatest(want), name)
    gradients = torch.autograd.grad(got, ours, slope.to(device)), torch.autograd.grad(want, exact, slope.double())
    for mine, theirs in zip(*gradients, strict=True):
        assert_near(torch, mine, theirs, greatest(theirs, (2, 3)), name)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
def test_each_query_gives_out_all_of_its_gradient_when_scores_are_inexact(torch, device, name):
    q, k, v = ((torch.randn(2, 1, 70, 64) * size).to(device, getattr(torch, name)) for size in (3000, 3000, 1))
    lengths = torch.tensor([70, 0], dtype=torch.int32, device=device)
    (dv,) = torch.autograd.grad(tw.ops.attention(q, k, v.requires_grad_(), lengths=lengths).float().sum(), v)
    assert_near(torch, dv.float().sum(2), torch.tensor([70.0, 0]).reshape(2, 1, 1), 70.0, name)


@pytest.mark.parametrize(("size", "scale"), [(2.0**50, 2.0**-102), (2.0**-50, 2.0**98), (2.0**50, 0)])
def test_attention_with_any_scale(torch, device, size, scale):
    ours = [(torch.randn(1, 1, 20, 32) * each).to(device).requires_grad_() for each in (size, size, 1)]
    exact = exact_leaves(*ours)
    got, want = tw.ops.attention(*ours, scale=scale), exact_attention(torch, *exact, scale)
    assert_near(torch, got, want, greatest(want), "float32")
    for mine, theirs in zip(*(torch.autograd.grad(y.sum(), x) for y, x in ((got, ours), (want, exact))), strict=True):
        assert_near(torch, mine, theirs, greatest(theirs, (2, 3)), "float32")


@pytest.mark.parametrize("sign", [1, -1])
def test_scores_that_overflow_give_nan_and_no_number(torch, device, sign):
    q = torch.full((1, 1, 1, 32), 1e30, device=device)
    assert tw.ops.attention(q, sign * q, q).isnan().all()


def exact_norm(torch, x, centers, eps):
    """f64 has no wider type, so each row is first brought near 1."""
    deviations = x - x[..., :1].detach() if centers else x
    unit = greatest(deviations.detach()).clamp(min=max(math.sqrt(eps), 1e-300)).log2().round().exp2()
    deviations = deviations / unit
    deviations = deviations - (deviations.mean(-1, keepdim=True) if centers else 0)
    return deviations / (deviations.square().mean(-1, keepdim=True) + eps / unit / unit).sqrt()


def rows_of_every_size(torch, dtype, width, count):
    """Rows about 0, then rows far from 0, then constant ones."""
    sizes, noise = sizes_of(torch, dtype, count)[:, None], torch.randn(count, width, dtype=torch.float64)
    far = 1 + noise * 8 * torch.finfo(dtype).eps
    return torch.cat([sizes * noise, sizes * far, (sizes * 1.234567).expand(-1, width)]).to(dtype)


NORM_CASES = [(name, 781, 12) for name in TOLERANCES] + [("float32", 5, 60), ("bfloat16", 20000, 3)]


@pytest.mark.parametrize("centers", [False, True])
@pytest.mark.parametrize(("name", "width", "count"), NORM_CASES)
def test_norms_and_their_gradients_of_rows_of_every_size(torch, device, centers, name, width, count):
    dtype, norm = getattr(torch, name), tw.ops.layer_norm if centers else tw.ops.rms_norm
    rows = rows_of_every_size(torch, dtype, width, count)
    for eps in (1e-5, 0):
        x = rows[: 2 * count] if eps == 0 else rows
        ours = [each.to(device, dtype).requires_grad_() for each in (x, torch.rand(width) + 0.5, torch.randn(width))]
        exact, slope = exact_leaves(*ours), torch.randn(x.shape).to(dtype)
        got = norm(ours[0], ours[1], bias=ours[2], eps=eps)
        want = exact_norm(torch, exact[0], centers, eps) * exact[1] + exact[2]
        assert_near(torch, got, want, greatest(want), name)
        gradients = torch.autograd.grad(got, ours, slope.to(device)), torch.autograd.grad(want, exact, slope.double())
        for mine, theirs in zip(*gradients, strict=True):
            assert_near(torch, mine, theirs, greatest(theirs), name)


@pytest.mark.parametrize("width", [1, 768, 1000, 300000])
def test_layer_norm_of_a_constant_row_is_0(torch, device, width):
    x = torch.tensor([[1234.567], [-40000.1]], device=device).repeat(1, width)
    assert not tw.ops.layer_norm(x).any()


def test_an_extreme_row_in_place_leaves_its_neighbours_their_bits(torch, device):
    x = torch.randn(40, 300, device=device)
    plain = tw.ops.layer_norm(x)
    x[3], x[17] = x[3] * 2.0**100, math.nan
    tw.ops.layer_norm(x, out=x)
    torch.testing.assert_close(x[3], plain[3], atol=1e-4, rtol=0)
    assert x[17].isnan().all()
    assert (x != plain).any(1).nonzero().flatten().tolist() in ([17], [3, 17])


def test_norm_gradients_whose_sums_overflow(torch, device):
    (x,) = ours = [(torch.randn(2, 500) * 1e10).to(device).requires_grad_()]
    exact, slope = exact_leaves(x), torch.rand(2, 500) * 1e37
    (want,) = torch.autograd.grad(exact_norm(torch, exact[0], True, 1e-5), exact, slope.double())
    assert_near(
        torch, torch.autograd.grad(tw.ops.layer_norm(x), ours, slope.to(device))[0], want, greatest(want), "float32"
    )


@pytest.mark.parametrize("name", TOLERANCES)
@pytest.mark.parametrize(("width", "count"), [(300, 12), (20000, 2)])
def test_softmax_and_cross_entropy_of_rows_of_every_size(torch, device, name, width, count):
    x = rows_of_every_size(torch, getattr(torch, name), width, count).to(device).requires_grad_()
    (exact,) = exact_leaves(x)
    logarithms, labels = (exact - exact.detach().amax(1, keepdim=True)).log_softmax(1), torch.arange(len(x))
    assert_near(torch, tw.ops.softmax(x), logarithms.exp(), greatest(logarithms.exp()), name)
    assert_near(torch, tw.ops.log_softmax(x), logarithms, logarithms.abs().clamp(min=1), name)
    got = tw.ops.cross_entropy(x, labels.to(device), label_smoothing=0.1)
    want = -0.9 * logarithms[labels, labels] - (0.1 / width * logarithms).sum(1)
    assert_near(torch, got, want, want, name)
    assert_near(torch, *torch.autograd.grad(got.sum(), x), *torch.autograd.grad(want.sum(), exact), 1.0, name)


@pytest.mark.parametrize("name", TOLERANCES)
@pytest.mark.parametrize("order", [2, 3])
def test_the_norm_reduction_of_rows_of_every_size(torch, device, name, order):
    x = rows_of_every_size(torch, getattr(torch, name), 9, 30)
    size = greatest(x.double())
    want = size[:, 0] * (x.double() / size).norm(order, 1)
    assert_near(torch, tw.ops.reduce("norm", x.to(device), 1, order=order), want, want, name)


@pytest.mark.parametrize("name", TOLERANCES)
@pytest.mark.parametrize("width", [100, 70000])
def test_sums_means_and_extremes_of_rows_of_every_size(torch, device, name, width):
    x = rows_of_every_size(torch, getattr(torch, name), width, 8)
    if name == "float64":
        x = x[greatest(x)[:, 0] < 1e300]
    size, exact = greatest(x.double())[:, 0], x.double()
    mean = (exact / size[:, None]).mean(1) * size
    for kind in ("mean", "nanmean"):
        assert_near(torch, tw.ops.reduce(kind, x.to(device), 1), mean, size, name)
    fits = size * width < torch.finfo(x.dtype).max
    assert_near(torch, tw.ops.reduce("sum", x[fits].to(device), 1), exact[fits].sum(1), exact[fits].abs().sum(1), name)
    for kind in ("max", "min", "argmax", "argmin"):
        want = getattr(torch, "a" + kind if len(kind) == 3 else kind)(exact, 1)
        assert torch.equal(tw.ops.reduce(kind, x.to(device), 1).cpu().to(want.dtype), want)


@pytest.mark.parametrize("name", TOLERANCES)
def test_products_and_convolutions_of_factors_of_every_size(torch, device, name):
    """Each row of one factor meets each column of the other, so the results run past both ends of the range."""
    dtype = getattr(torch, name)
    a, b = ((sizes_of(torch, dtype, 24)[:, None] * torch.randn(24, 36, dtype=torch.float64)).to(dtype) for _ in "ab")
    # Some CPUs' instruction for bf16 takes a subnormal factor, and each of the 36 partial sums if subnormal, for zero.
    flushed = torch.finfo(dtype).tiny if name == "bfloat16" and device == "cpu" else 0
    a, b = (x.masked_fill(x.abs() < flushed, 0) for x in (a, b))
    want, size = a.double() @ b.double().T, a.double().abs() @ b.double().abs().T + 36 * flushed / TOLERANCES[name]
    want = torch.where(size > torch.finfo(torch.promote_types(dtype, torch.float32)).max, math.inf, want)
    assert_near(torch, tw.ops.gemm(a.to(device), b.to(device).T), want, size, name)
    images, filters = (x.reshape(24, 4, 3, 3).to(device) for x in (a, b))
    assert_near(torch, tw.ops.conv2d(images, filters)[:, :, 0, 0], want, size, name)


DIFFERENCES = [
    "x * x - y * y",
    "-(x * 3.1) + y * 3.1",
    "square(x) - square(y)",
    "sub(mul(x, x), y * y)",
    "x / 3 - y / 3",
    "log(x) - log(y)",
    "silu(x) - silu(y)",
    "fdim(x * x, y * y)",
]


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_equal_terms_of_an_expression_cancel(torch, device, name):
    x = (torch.rand(8, 64, dtype=getattr(torch, name)) + 0.5).to(device)
    y, one = x.clone(), torch.eye(64, dtype=x.dtype, device=device)
    functions = "__device__ auto gap(auto a, auto b) { return a * a - b * b; }"
    results = [
        *tw.ops.map(DIFFERENCES, x=x, y=y),
        tw.ops.map("gap(x, y)", x=x, y=y, functions=functions),
        tw.ops.map("-y * y", y=y, out=x * x, accumulate=True),
        tw.ops.reduce("max", x, expression="abs(x * x - y * y)", y=y),
        tw.ops.gemm(x, one, epilogue="acc * acc - y * y", y=y),
        tw.ops.gemm(x, one, alpha=0.3, epilogue="acc - y * 0.3", y=y),
        tw.ops.gemm(x, one, epilogue="gap(acc, y)", y=y, functions=functions),
        tw.ops.gemm(torch.complex(x, y + 1), torch.complex(one, 0 * one), epilogue="acc * conj(acc)").imag,
    ]
    assert [i for i, result in enumerate(results) if result.any()] == []


def test_a_product_keeps_the_sign_of_its_zero(torch, device):
    x = torch.tensor([-0.0, 0.0], device=device)
    assert tw.ops.map("x * 2 + x", x=x).signbit().tolist() == [True, False]


LIMITS = {"silu": (0, 1), "mish": (0, 1), "gelu": (0, 1), "gelu_tanh": (0, 1), "softplus": (0, 1), "relu": (0, 1)}
LIMITS |= {"log_sigmoid": (1, 0), "smooth_l1": (-1, 1), "erfcx": (-math.inf, 0)}
LIMITS |= dict.fromkeys(["sigmoid", "tanh", "softsign", "erf", "erfc", "normcdf", "atan", "asinh", "cbrt"], (0, 0))


@pytest.mark.parametrize("name", ["bfloat16", "float32", "float64"])
def test_slopes_reach_their_limits(torch, device, name):
    dtype = getattr(torch, name)
    far = torch.tensor([1e10, 1e15, 1e20, 1e30, torch.finfo(dtype).max, math.inf], dtype=dtype)
    x = torch.stack([-far, far]).to(device)
    slopes = [_expressions.derivative(f"{function}(x)", ["x"], "", "x", "one") for function in LIMITS]
    for (function, limits), slope in zip(LIMITS.items(), tw.ops.map(slopes, x=x, one=torch.ones_like(x)), strict=True):
        want = torch.tensor(limits, dtype=dtype)[:, None].expand(2, 6)
        torch.testing.assert_close(slope.cpu(), want, atol=1e-6, rtol=0, msg=lambda text, f=function: f"{f}: {text}")


@pytest.mark.parametrize(
    ("expression", "x", "y", "slopes"),
    [
        ("hypot(x, y)", [0, 3e38, math.inf], [0, 3e38, 1], [[0, 0.5**0.5, 1], [0, 0.5**0.5, 0]]),
        ("atan2(x, y)", [0, 1e-30, 1e30, 1], [0, 1e-30, 1e30, math.inf], [[0, 5e29, 5e-31, 0], [0, -5e29, -5e-31, 0]]),
        ("logaddexp(x, y)", [-math.inf, -math.inf], [-math.inf, 0], [[0.5, 0], [0.5, 1]]),
        ("pow(x, y)", [math.inf], [-1], [[0], [0]]),
        ("asin(x) + atanh(y)", [1 - 3 * 2**-14], [1 - 3 * 2**-14], [[52.2581], [2730.917]]),
    ],
)
def test_slopes_of_two_operands_at_their_extremes(torch, device, expression, x, y, slopes):
    x, y = (torch.tensor(each, dtype=torch.float32, device=device, requires_grad=True) for each in (x, y))
    got = torch.autograd.grad(tw.ops.map(expression, x=x, y=y), (x, y), torch.ones_like(x))
    torch.testing.assert_close(torch.stack(got).cpu(), torch.tensor(slopes, dtype=x.dtype), atol=0, rtol=1e-5)


def test_the_slope_of_a_product_that_underflows(torch, device):
    x = torch.tensor([1e-30, 2e-30], device=device, requires_grad=True)
    torch.testing.assert_close(torch.autograd.grad(tw.ops.reduce("prod", x), x)[0], x.flip(0), atol=0, rtol=1e-6)


def extreme_integers(rng, name, shape):
    """Each row has a size of its own, and the first two hold the ends of the range."""
    info = np.iinfo(name)
    values = rng.integers(info.min, info.max, shape, name, endpoint=True)
    values >>= rng.integers(0, info.bits, (shape[0], 1), name)
    values[0], values[1] = info.max, info.min
    return values


def integer_product(torch, device, a, b, c, out, **options):
    a, b, c = (x if x is None else torch.from_numpy(x).to(device) for x in (a, b, c))
    return tw.ops.gemm(a, b.T, c, out_dtype=getattr(torch, out), **options).cpu().numpy()


@pytest.mark.parametrize(
    ("name", "k", "out", "alpha", "beta"),
    [
        ("int8", 40, "int32", 10**6, 0),
        ("int8", 40, "int32", 1, 1),
        ("int8", 40, "int64", 2**50, -3),
        ("int8", 140000, "int64", 1, 0),
        ("uint8", 34000, "int32", 1, 0),
        ("int16", 40, "int32", 1, 0),
        ("uint16", 1, "int64", 1, 0),
        ("int32", 40, "int32", 1, 0),
        ("int32", 40, "int64", -1, 2),
        ("uint32", 3, "uint64", 1, 0),
        ("int64", 40, "int64", 1, 1),
        ("uint64", 40, "uint64", 1, -1),
    ],
)
def test_integer_products_are_exact_or_saturate(torch, device, rng, name, k, out, alpha, beta):
    a, b, c = extreme_integers(rng, name, (12, k)), extreme_integers(rng, name, (7, k)), None
    wide = np.int64 if k > 1000 else object
    want = alpha * (a.astype(wide) @ b.astype(wide).T).astype(object)
    if beta:
        c = extreme_integers(rng, out, (12, 7))
        want += beta * c.astype(object)
    got = integer_product(torch, device, a, b, c, out, alpha=alpha, beta=beta)
    assert got.tolist() == want.clip(np.iinfo(out).min, np.iinfo(out).max).tolist()


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_an_integer_product_past_64_bits_fits_a_float(torch, device, rng, alpha):
    a = extreme_integers(rng, "int64", (9, 20))
    got = integer_product(torch, device, a, a, None, "float64", alpha=alpha)
    np.testing.assert_allclose(got, alpha * (a.astype(object) @ a.astype(object).T).astype(float), rtol=1e-12)


def test_integer_reductions_of_an_epilogue_saturate(torch, device):
    a = torch.full((300, 64), 127, dtype=torch.int8, device=device)
    totals = torch.zeros(2, 1, dtype=torch.int32, device=device)
    tw.ops.gemm(a, a.T, outputs=[("acc", totals[0], "sum"), ("-acc", totals[1], "sum")])
    assert totals.flatten().tolist() == [2**31 - 1, -(2**31)]


def test_a_long_convolution_of_bytes_does_not_wrap(torch, device):
    x = torch.full((1, 4096, 3, 3), 255, dtype=torch.uint8, device=device)
    assert tw.ops.conv2d(x, x, out_dtype=torch.int64).item() == 255 * 255 * 4096 * 9
    assert tw.ops.conv2d(x, x).item() == 2**31 - 1
