import itertools

import numpy as np
import pytest
import tilewright as tw


def whole(rng, *shape, dtype="f4"):
    return rng.integers(-7, 8, shape).astype(dtype)


def test_inputs_broadcast_and_numbers_are_weak(rng, host_device):
    x, y = whole(rng, 5, 1, 301, dtype="f2"), whole(rng, 7, 602, dtype="i1")[:, ::-2]
    got = tw.ops.map("x * s + y", x=x, y=y, s=0.5)
    assert got.dtype == np.float16
    np.testing.assert_array_equal(got, x * 0.5 + y)


def test_several_outputs_are_made_added_to_or_skipped(rng, host_device):
    x, total = whole(rng, 100), whole(rng, 100)
    wanted = total + x * x
    signs, same, nothing = tw.ops.map(
        ("x < 0", "x * x", None), out=(None, total, None), accumulate=(False, True, False), x=x
    )
    assert same is total and nothing is None and signs.dtype == bool
    np.testing.assert_array_equal(signs, x < 0)
    np.testing.assert_array_equal(total, wanted)


def test_a_result_keeps_the_order_of_axes_that_its_inputs_share(rng):
    x = whole(rng, 6, 5).T
    assert tw.ops.map("x + b", x=x, b=x[0]).strides == x.strides
    got = tw.ops.map("x + y", x=x, y=x.copy(order="C"), out_dtype=np.float64)
    assert got.flags.c_contiguous and got.dtype == np.float64
    np.testing.assert_array_equal(got, 2 * x)


@pytest.mark.parametrize(
    "kind", ["sum", "mean", "prod", "min", "max", "nansum", "nanmean", "nanprod", "nanmin", "nanmax", "all", "any"]
)
def test_reductions_are_numpys(rng, monkeypatch, kind):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "sim:sm_90")
    x = rng.uniform(0.9, 1.1, (4, 30, 9)).astype("f4")
    x[0, 1, 2], x[1, 2, 3] = np.nan, 0
    for axis, keepdims in ((None, False), (1, True), ((-1, 0), False)):
        got, wanted = tw.ops.reduce(kind, x, axis, keepdims), getattr(np, kind)(x, axis, keepdims=keepdims)
        assert got.dtype == wanted.dtype and got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, rtol=1e-5)


def test_reduce_fuses_an_expression_and_takes_no_axes(rng, host_device):
    x, y = whole(rng, 40, 3000), whole(rng, 3000)
    got = tw.ops.reduce("norm", x, -1, expression="x - y", y=y, order=1)
    np.testing.assert_array_equal(got, abs(x - y).sum(-1))
    np.testing.assert_array_equal(tw.ops.reduce("sum", x, ()), x)
    assert tw.ops.reduce("argmax", x.T) == x.T.argmax()


def test_copy_and_fill_set_any_layout(host_device):
    x = tw.ops.fill(np.empty((2, 3), np.int32), "sequential,start:1,delta:2")
    assert tw.ops.copy(np.empty((3, 2), np.float16), x.T).tolist() == [[1, 7], [3, 9], [5, 11]]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x: tw.ops.map("x +", x=x), "1:4: error"),
        (lambda x: tw.ops.map("x; }", x=x), "1:2: error"),
        (lambda x: tw.ops.map(3, x=x), "'expression' must be a string"),
        (lambda x: tw.ops.map("x", x="text"), "'x' must be a tensor"),
        (lambda x: tw.ops.map("x", x=x[:-1], out=x[1:]), "overlap"),
        (lambda x: tw.ops.map("x", x=x, accumulate=True), "nothing to accumulate into"),
        (lambda x: tw.ops.map("x", x=x, out=x, out_dtype="f16"), "'out' has the type f32"),
        (lambda x: tw.ops.map(("x", "x"), x=x, out=(x,)), "2 expressions"),
        (lambda x: tw.ops.reduce("median", x), "unknown reduction 'median'"),
        (lambda x: tw.ops.reduce("sum", x, 1), "axis 1 is out of range"),
        (lambda x: tw.ops.reduce("sum", x, 0.5), "'axis' must be"),
        (lambda x: tw.ops.reduce("sum", x, dim=0), "'dim' is no option"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros(8, "f4"))


def test_pytorch_tensors_stay_in_pytorch(torch, torch_device):
    x = torch.randn(300, 1000, device=torch_device, dtype=torch.bfloat16)
    torch.testing.assert_close(tw.ops.map("x * sigmoid(x)", x=x), torch.nn.functional.silu(x))
    torch.testing.assert_close(tw.ops.reduce("sum", x, 0), x.sum(0))


def test_a_tensor_of_no_axes_is_promoted_as_in_pytorch(torch, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    types = torch.bool, torch.uint8, torch.int64, torch.float16, torch.float64
    for first, second, shape in itertools.product(types, types[1:], ((), (3,))):
        x, y = torch.ones(shape, dtype=first), torch.tensor(100, dtype=second)
        torch.testing.assert_close(tw.ops.map("x * y", x=x, y=y), x * y)
    assert tw.ops.map("x < y", x=torch.tensor([255], dtype=torch.uint8), y=torch.tensor(300)).item()
