import numpy as np
import pytest
import tilewright as tw


def whole(rng, *shape, dtype="f4"):
    return rng.integers(-3, 4, shape).astype(dtype)


def test_views_batches_and_c(rng, host_device):
    a, b, c = whole(rng, 2, 1, 9, 40)[..., ::2], whole(rng, 3, 11, 20).swapaxes(1, 2), whole(rng, 11)
    np.testing.assert_array_equal(tw.ops.gemm(a, b, c, alpha=2, beta=-1), 2 * a @ b - c)


def test_constant_b_is_a_setting(rng, host_device):
    a, b = whole(rng, 2, 64), whole(rng, 64, 16)
    np.testing.assert_array_equal(tw.ops.gemm(a, b, constant_b=True), a @ b)
    with pytest.raises(tw.CallError, match="'constant_b'.*True or False"):
        tw.ops.gemm(a, b, constant_b="b")


def test_a_setting_that_the_epilogue_names_is_an_input(rng, host_device):
    a, b = whole(rng, 9, 32, dtype="i1"), whole(rng, 32, 9, dtype="i1")
    x, y = whole(rng, 9), whole(rng, 9)
    got = tw.ops.gemm(a, b, epilogue="acc + a_scale", a_scale=x, b_scale=y, out_dtype=np.float32)
    np.testing.assert_array_equal(got, (a.astype("f4") @ b) * y + x)


def test_groups_of_int4_weights_with_a_second_output(rng, host_device):
    x, nibbles, scale = (
        whole(rng, 7, 64, dtype="f2"),
        whole(rng, 2, 16, 64, dtype="i1"),
        whole(rng, 2, 2, 16, dtype="f2"),
    )
    packed = nibbles[..., 0::2] & 15 | nibbles[..., 1::2] << 4
    before = np.zeros((7, 16), "f4")
    settings = {"b_packing": "nibbles", "b_scale": scale, "group_sizes": np.array([3, 4]), "outputs": [("acc", before)]}
    got = tw.ops.gemm(x, packed.swapaxes(1, 2), epilogue="relu(acc)", **settings)
    weights = nibbles.swapaxes(1, 2) * scale.repeat(32, 1).astype("f4")
    np.testing.assert_array_equal(before, np.concatenate([x[:3] @ weights[0], x[3:] @ weights[1]]))
    np.testing.assert_array_equal(got, np.maximum(before, 0))


@pytest.mark.parametrize(
    ("epilogue", "reference"),
    [
        ("-acc / z - 1", lambda acc, z: -acc / z - 1),
        ("exp(acc) + log(z) + square(acc)", lambda acc, z: np.exp(acc) + np.log(z) + acc**2),
        ("complex(abs(acc), angle(z)) * imag(z)", lambda acc, z: (abs(acc) + 1j * np.angle(z)) * z.imag),
        ("(acc == z) + 2 * (z != conj(z)) + 4 * isnan(acc) + 8 * isfinite(z)", lambda acc, z: np.full_like(acc, 10)),
    ],
)
def test_functions_of_complex_numbers(rng, monkeypatch, epilogue, reference):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    a, b, z = rng.standard_normal((3, 4, 8)).view("c16")
    np.testing.assert_allclose(tw.ops.gemm(a, b, epilogue=epilogue, z=z), reference(a @ b, z), rtol=1e-12)


def test_what_needs_a_real_number_refuses_a_complex_one():
    x = np.zeros((2, 2), "c8")
    for message, keywords in (
        ("'relu' cannot take these complex operands", {"epilogue": "relu(acc)"}),
        ("a condition cannot take a complex number", {"epilogue": "acc ? 1 : 2"}),
        ("'out' has a real type, but its value is complex", {"out_dtype": "f32"}),
        ("such numbers have no max", {"outputs": [("acc", x[0].copy(), "max")]}),
    ):
        with pytest.raises(ValueError, match=message):
            tw.ops.gemm(x, x, **keywords)


@pytest.mark.parametrize("sizes", [[(5, 6, 7)] * 3, [(70, 16, 40), (0, 8, 8), (9, 1, 33), (3, 4, 0)], []])
def test_lists_of_matrices(rng, host_device, sizes):
    a, b = [whole(rng, m, k) for m, _, k in sizes], [whole(rng, n, k).T for _, n, k in sizes]
    c = [whole(rng, m, n) for m, n, _ in sizes]
    wanted = [np.maximum(x @ y + 2 * z, 0) for x, y, z in zip(a, b, c, strict=True)]
    for out in (None, c):
        for got, each in zip(tw.ops.gemm(a, b, c, beta=2, epilogue="relu(acc)", out=out), wanted, strict=True):
            np.testing.assert_array_equal(got, each)


def test_mistakes_in_lists_name_the_matrix():
    x, y = np.zeros((2, 4, 4), "f4")
    for message, b, out in (
        ("'b' must be one too", [x], None),
        (r"'b\[1\]' has the shape", [x, x[:3]], None),
        (r"'b\[1\]' has the type f16", [x, x.astype("f2")], None),
        (r"'out\[1\]' is written, and must not overlap", [x, x], [y, x]),
        ("overlap", [x, x], [y, y]),
    ):
        with pytest.raises(ValueError, match=message):
            tw.ops.gemm([x, x], b, out=out)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"bais": 1}, "'bais' is no option"),
        ({"alpha": "2"}, "'alpha' must be a number"),
        ({"b_packing": "int4"}, "'b_packing' is 'int4', but must be one of nibbles, bits"),
        ({"outputs": ["acc"]}, r"'outputs\[0\]' must be"),
        ({"outputs": 3}, "'outputs' must be"),
        ({"out": np.zeros((2, 2), "f4"), "out_dtype": np.float16}, "'out' has the type f32"),
    ],
)
def test_mistakes(keywords, message):
    with pytest.raises(ValueError, match=message):
        tw.ops.gemm(np.zeros((2, 3), "f4"), np.zeros((3, 2), "f4"), **keywords)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients(torch, torch_device, dtype):
    shapes = (2, 5, 7), (7, 3), (3,)
    a, b, c = (torch.randn(s, dtype=getattr(torch, dtype), device=torch_device, requires_grad=True) for s in shapes)
    ours, theirs = tw.ops.gemm(a, b, c, alpha=2, beta=3), 2 * a @ b + 3 * c
    gradient = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y, (a, b, c), gradient) for y in (ours, theirs)))


def test_lists_of_pytorch_tensors(torch, torch_device):
    sizes = (70, 16, 40), (9, 136, 72)
    a = [torch.randint(-3, 4, (m, k), device=torch_device).half() for m, _, k in sizes]
    b = [torch.randint(-3, 4, (n, k), device=torch_device).half().T for _, n, k in sizes]
    for got, x, y in zip(tw.ops.gemm(a, b), a, b, strict=True):
        assert torch.equal(got, (x.float() @ y.float()).half())
