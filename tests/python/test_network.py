import numpy as np
import pytest
import tilewright as tw


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_attention_with_lengths_and_pages(rng):
    q = rng.standard_normal((2, 2, 1, 32), dtype="f4")
    k, v = rng.standard_normal((2, 6, 1, 4, 32), dtype="f4")
    table, lengths = np.array([[5, 0, 2], [1, 4, 3]], "i4"), np.array([10, 3], "i4")
    got = tw.ops.attention(q, k, v, scale=0.3, page_table=table, lengths=lengths)
    for batch, length in enumerate(lengths):
        keys, values = (pool[table[batch]].reshape(-1, 32)[:length] for pool in (k, v))
        np.testing.assert_allclose(got[batch], softmax(q[batch] @ keys.T * 0.3) @ values, atol=1e-5)


def test_attention_gives_the_log_of_each_denominator(rng):
    q, k, v = (rng.standard_normal((1, 2, 5, 16), np.float32) for _ in range(3))
    out, logs = tw.ops.attention(q, k, v, return_lse=True)
    np.testing.assert_allclose(logs, np.log(np.exp(q @ k.swapaxes(2, 3) / 4).sum(3)), atol=1e-5)
    assert (out == tw.ops.attention(q, k, v)).all()


def test_conv2d_with_an_epilogue_keeps_channels_last(rng):
    x = rng.integers(-2, 3, (2, 7, 6, 4)).astype("f4").transpose(0, 3, 1, 2)
    w, bias = rng.integers(-2, 3, (5, 4, 3, 2)).astype("f4"), rng.integers(-9, 9, (5, 1, 1)).astype("f4")
    got = tw.ops.conv2d(x, w, stride=(2, 1), epilogue="relu(acc + bias)", bias=bias)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), (2, 3))[:, :, ::2]
    np.testing.assert_array_equal(got, np.maximum(np.einsum("nchwrs,kcrs->nkhw", windows, w) + bias, 0))
    assert got.strides[1] == got.itemsize


def test_mistakes_name_the_operand():
    x = np.zeros((1, 4, 8, 16), "f4")
    with pytest.raises(ValueError, match="'k' has 3 heads"):
        tw.ops.attention(x, x[:, :3], x[:, :3])
    with pytest.raises(ValueError, match="'q' has the shape"):
        tw.ops.attention(x[0], x, x)
    with pytest.raises(ValueError, match="'w' has 3 channels"):
        tw.ops.conv2d(x, x[:, :3])
    with pytest.raises(TypeError, match="'stride' must be an integer or two"):
        tw.ops.conv2d(x, x, stride=(1, 2, 3))
    with pytest.raises(TypeError, match="'group' is no option"):
        tw.ops.conv2d(x, x, group=2)


@pytest.mark.parametrize("seed", range(6))
def test_attention_and_its_gradients_match_pytorch(torch, torch_device, seed):
    if torch_device == "cpu" and seed > 1:
        pytest.skip("the CPU's kernels are slow to compile, and two shapes cover them")
    rng, causal = np.random.default_rng(seed), seed % 2 == 1
    batch, key_heads, group = rng.integers(1, 4, 3).tolist()
    queries, keys = sorted(rng.integers(2, 300 if torch_device == "cpu" else 3000, 2).tolist())
    features = (64, 80, 128, 256, 128, 256)[seed]
    dtype = torch.float32 if torch_device == "cpu" else (torch.float16, torch.bfloat16)[seed // 2 % 2]
    torch.manual_seed(seed)

    def tokens_first(heads, tokens):
        return torch.randn(batch, tokens, heads, features, device=torch_device, dtype=dtype).transpose(1, 2)

    ours = [tokens_first(*sizes).requires_grad_() for sizes in ((key_heads * group, queries), *[(key_heads, keys)] * 2)]
    wide = [x.detach().double().requires_grad_() for x in ours]
    mask = torch.ones(queries, keys, dtype=torch.bool, device=torch_device).tril(keys - queries if causal else keys)
    got = tw.ops.attention(*ours, causal=causal)
    wanted = torch.nn.functional.scaled_dot_product_attention(*wide, attn_mask=mask, enable_gqa=True)
    slope = tokens_first(key_heads * group, queries)
    got.backward(slope)
    wanted.backward(slope.double())
    tolerance = max(2 * torch.finfo(dtype).eps, 2e-5)
    for result, reference in ((got, wanted), *((x.grad, y.grad) for x, y in zip(ours, wide, strict=True))):
        torch.testing.assert_close(result.double(), reference, rtol=0, atol=tolerance * reference.abs().max().item())


@pytest.mark.parametrize("seed", range(4))
def test_conv2d_matches_pytorch(torch, torch_device, seed):
    rng = np.random.default_rng(seed)
    channels, filters = (3, 64, 40, 128)[seed], int(rng.integers(1, 200))
    steps = {name: rng.integers(1, 3, 2).tolist() for name in ("stride", "padding", "dilation")}
    x, w = (
        torch.tensor(rng.integers(-2, 3, shape), device=torch_device, dtype=torch.bfloat16)
        for shape in ((3, channels, *rng.integers(9, 30, 2)), (filters, channels, *rng.integers(1, 5, 2)))
    )
    x = x.contiguous(memory_format=torch.channels_last) if seed % 2 else x
    wanted = torch.conv2d(x.double().cpu(), w.double().cpu(), **steps)
    assert torch.equal(tw.ops.conv2d(x, w, **steps).cpu(), wanted.bfloat16())


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_first_and_second_derivatives_of_conv2d(torch, torch_device, monkeypatch, groups):
    if torch_device == "cpu":
        monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")
    shapes = (2, 4, 6, 5), (8, 4 // groups, 3, 2)
    leaves = [torch.randn(shape, dtype=torch.float64, device=torch_device, requires_grad=True) for shape in shapes]
    results = []
    for convolve in (tw.ops.conv2d, torch.conv2d):
        y = convolve(*leaves, stride=(2, 1), padding=1, groups=groups)
        first = torch.autograd.grad(y.sin().sum(), leaves, create_graph=True)
        results.append([y, *first, *torch.autograd.grad(sum(each.square().sum() for each in first), leaves)])
    torch.testing.assert_close(*results)
