import numpy as np
import pytest
import tilewright as tw


def agree(torch, ours, theirs, *inputs, tolerance=1e-10):
    """The results, and the gradients of all inputs that require one."""
    got, expected = ours(*inputs), theirs(*inputs)
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance)
    leaves = [tensor for tensor in inputs if tensor.requires_grad]
    incoming = torch.randn_like(expected)
    gradients = [torch.autograd.grad(result, leaves, incoming) for result in (got, expected)]
    torch.testing.assert_close(*gradients, rtol=tolerance, atol=tolerance)


def leaf(torch, device, *shape):
    return torch.randn(*shape, dtype=torch.float64, device=device, requires_grad=True)


@pytest.mark.parametrize(("name", "axis"), [("softmax", -1), ("log_softmax", 0), ("softmin", -1)])
def test_softmax_follows_pytorch(torch, torch_device, name, axis):
    ours, theirs = getattr(tw.ops, name), getattr(torch.nn.functional, name)
    agree(
        torch, lambda x: ours(x, axis, temperature=2), lambda x: theirs(x / 2, axis), leaf(torch, torch_device, 9, 70)
    )


def test_lengths_broadcast_over_heads(torch, torch_device):
    lengths = torch.tensor([[1], [70], [33]], device=torch_device)
    hidden = torch.arange(70, device=torch_device) >= lengths[..., None]
    agree(
        torch,
        lambda x: tw.ops.softmax(x, lengths=lengths),
        lambda x: x.masked_fill(hidden, -np.inf).softmax(-1),
        leaf(torch, torch_device, 3, 4, 70),
    )


def test_norms_follow_pytorch(torch, torch_device):
    x, weight, bias = (leaf(torch, torch_device, *shape) for shape in ((3, 50, 70), (70,), (70,)))
    functional = torch.nn.functional
    agree(torch, tw.ops.layer_norm, lambda x, w, b: functional.layer_norm(x, [70], w, b), x, weight, bias)
    agree(torch, tw.ops.rms_norm, lambda x, w: functional.rms_norm(x, [70], w, 1e-5), x, weight.detach())


def test_cross_entropy_follows_pytorch(torch, torch_device):
    labels = torch.tensor([0, 69, -100, 5], device=torch_device)
    agree(
        torch,
        lambda x: tw.ops.cross_entropy(x, labels, label_smoothing=0.1).sum(),
        lambda x: torch.nn.functional.cross_entropy(x, labels, label_smoothing=0.1, reduction="sum"),
        leaf(torch, torch_device, 4, 70),
    )


def test_a_recorded_call_refuses_out(torch):
    with pytest.raises(ValueError, match="requires grad"):
        tw.ops.softmax(leaf(torch, "cpu", 4), out=torch.empty(4))


def test_numpy_in_place(rng, host_device):
    x = rng.normal(size=(5, 33)).astype(np.float32)
    powers = np.exp(x.astype(np.float64))
    assert tw.ops.softmax(x, out=x) is x
    np.testing.assert_allclose(x, powers / powers.sum(1, keepdims=True), rtol=1e-5)


def test_losses_may_be_wider_than_logits():
    losses = tw.ops.cross_entropy(np.zeros((2, 8), np.float16), np.array([1, 7], np.uint8), out_dtype=np.float32)
    assert losses.dtype == np.float32
    np.testing.assert_allclose(losses, np.log(8), rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: tw.ops.softmax(x, 2), "axis 2"),
        (lambda x: tw.ops.softmax(None), "'x'"),
        (lambda x: tw.ops.softmax(x.astype(np.int32)), "'x' has the type i32"),
        (lambda x: tw.ops.layer_norm(x, x[0, :3]), "'weight' has the shape"),
        (lambda x: tw.ops.cross_entropy(x, x[:, 0]), "'labels' has the type f32"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(np.ones((2, 4), np.float32))


@pytest.mark.parametrize(("width", "centers"), [(32_771, True), (33_792, False)])
def test_the_gradients_of_long_rows_go_by_columns(torch, torch_device, monkeypatch, width, centers):
    """One row's squares overflow, and one lies far from 0."""
    if torch_device == "cpu":
        monkeypatch.setenv("TILEWRIGHT_DEVICE", "sim:sm_90")
    x, slope = torch.randn(2, 19, width)
    x[3] *= 1e25
    x[17] += 1e4
    given = [x, torch.randn(width), *([torch.randn(width)] if centers else [])]
    wide = [each.double().requires_grad_() for each in given]
    ours = [each.to(torch_device).requires_grad_() for each in given]
    name = "layer_norm" if centers else "rms_norm"
    got = torch.autograd.grad(getattr(tw.ops, name)(*ours), ours, slope.to(torch_device))
    exact = getattr(torch.nn.functional, name)(wide[0], (width,), *wide[1:], eps=1e-5)
    for mine, theirs in zip(got, torch.autograd.grad(exact, wide, slope.double()), strict=True):
        size = theirs.abs().amax(-1, keepdim=True)
        torch.testing.assert_close(mine.cpu() / size, theirs / size, rtol=0, atol=1e-6)
