import numpy as np
import pytest
import tilewright as tw


def whole(rng, *shape, dtype="f4"):
    return rng.integers(-3, 4, shape).astype(dtype)


def test_views_batches_and_c(rng, host_device):
    a, b, c = whole(rng, 2, 1, 9, 40)[..., ::2], whole(rng, 3, 11, 20).swapaxes(1, 2), whole(rng, 11)
    np.testing.assert_array_equal(tw.ops.gemm(a, b, c, alpha=2, beta=-1), 2 * a @ b - c)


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


def test_an_epilogue_has_no_gradient(torch):
    a = torch.randn(4, 4, requires_grad=True)
    with pytest.raises(NotImplementedError, match="gemm has no backward pass"):
        tw.ops.gemm(a, a, epilogue="relu(acc)").sum().backward()
