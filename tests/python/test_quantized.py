"""Packed weights, block-scaled fp8 and experts. tests/gemm checks their numbers in full."""

import io

import ml_dtypes
import numpy as np
import pytest
import tilewright as tw


def q8_0(rng, *shape):
    """Blocks for weights of [..., n, k], and those weights."""
    codes = rng.integers(-8, 8, (*shape[:-1], shape[-1] // 32, 32), dtype="i1")
    scales = (rng.integers(1, 4, (*codes.shape[:-1], 1)) / 16).astype("f2")
    blocks = np.concatenate([scales.view("u1"), codes.view("u1")], -1)
    return blocks.reshape(*shape[:-1], -1), (codes * scales.astype("f4")).reshape(shape)


def test_packed_weights_stand_for_a_matrix(rng, host_device):
    blocks, dense = q8_0(rng, 2, 16, 64)
    weights, x = tw.ops.pack_weights("q8_0", blocks=blocks), rng.integers(-3, 4, (5, 64)).astype("f4")
    assert weights.shape == (2, 64, 16)
    product = x @ dense.swapaxes(1, 2)
    np.testing.assert_array_equal(tw.ops.gemm(x, weights), product)
    gated = tw.ops.gemm(x, weights, gated=True, epilogue="gate * k + up", k=2)
    np.testing.assert_array_equal(gated, 2 * product[..., :8] + product[..., 8:])


def test_packed_weights_serve_as_an_embedding(rng, host_device):
    blocks, dense = q8_0(rng, 11, 96)
    weights = tw.ops.pack_weights("q8_0", blocks=blocks)
    rows = tw.ops.unpack_weights(weights, np.array([10, 11, 0, -1, 10, 2**40])[::-1])
    np.testing.assert_array_equal(rows, [0 * dense[0], dense[10], 0 * dense[0], dense[0], 0 * dense[0], dense[10]])
    with pytest.raises(ValueError, match="'rows' has the type f32"):
        tw.ops.unpack_weights(weights, np.zeros(1, "f4"))
    with pytest.raises(ValueError, match="'weights' must be a result of pack_weights"):
        tw.ops.unpack_weights(dense)


def test_mistakes_are_named(rng):
    with pytest.raises(ValueError, match="'format' is 'q5_k', but must be one of gptq, awq"):
        tw.ops.pack_weights("q5_k", blocks=np.zeros((1, 176), "u1"))
    with pytest.raises(ValueError, match="'b' is a tuple"):
        tw.ops.gemm(np.ones((2, 2)), (1, 2))
    weights = tw.ops.pack_weights("q8_0", blocks=q8_0(rng, 1, 32, 32)[0])
    with pytest.raises(ValueError, match="only one of 'w_in' and 'w_out'"):
        tw.ops.experts(
            np.ones((1, 32), "f4"), weights, np.ones((1, 32, 16), "f4"), np.zeros((1, 1), "i4"), np.ones((1, 1), "f4")
        )


def test_quantized_activations_meet_blocks_of_fp8(rng, host_device):
    x, w = rng.standard_normal((7, 200), "f4"), rng.standard_normal((130, 200)).astype(ml_dtypes.float8_e4m3fn)
    w_scale = rng.random((2, 2), "f4") + 1
    codes, scales = tw.ops.quantize_fp8(x)
    got = tw.ops.gemm(codes, w.T, a_scale=scales, b_scale=w_scale.T, scale_block=128, out_dtype=np.float32)
    expected = x @ (w.astype("f4") * w_scale.repeat(128, 0).repeat(128, 1)[:130, :200]).T
    assert np.linalg.norm(got - expected) < 0.04 * np.linalg.norm(expected)


def mixed(torch, x, w_in, w_out, chosen, shares):
    gate, up = torch.einsum("tsoi,ti->tso", w_in[chosen], x).chunk(2, -1)
    return torch.einsum("ts,tsoi,tsi->to", shares, w_out[chosen], torch.nn.functional.silu(gate) * up)


def test_a_compiled_layer_holds_packed_weights(torch, torch_device, rng):
    (in_blocks, w_in), (out_blocks, w_out) = (
        [torch.tensor(each, device=torch_device) for each in q8_0(rng, 3, *shape)] for shape in ((64, 32), (32, 32))
    )
    file = io.BytesIO()
    torch.save([tuple(tw.ops.pack_weights("q8_0", blocks=blocks)) for blocks in (in_blocks, out_blocks)], file)
    packed_in, packed_out = (tw.ops.PackedWeights(*each) for each in torch.load(io.BytesIO(file.getvalue())))

    def layer(x):
        shares, chosen = x[:, :3].softmax(-1).topk(2)
        routed = tw.ops.experts(x, packed_in, packed_out, chosen, shares)
        return routed, tw.ops.gemm(x, packed_in, gated=True), tw.ops.quantize_fp8(x)[1], chosen, shares

    x = torch.randn(6, 32, device=torch_device)
    torch.compiler.reset()
    for function in (layer, torch.compile(layer, fullgraph=True, backend="aot_eager")):
        routed, dense, scales, chosen, shares = function(x)
        torch.testing.assert_close(routed, mixed(torch, x, w_in, w_out, chosen, shares), rtol=1e-4, atol=1e-4)
        gate, up = (x @ w_in.mT).chunk(2, -1)
        torch.testing.assert_close(dense, torch.nn.functional.silu(gate) * up, rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(scales, x.abs().amax(1, True) / 448)


def test_a_compiled_embedding_unpacks_its_rows(torch, torch_device, rng):
    blocks, dense = (torch.tensor(each, device=torch_device) for each in q8_0(rng, 5, 32))
    weights, ids = tw.ops.pack_weights("q8_0", blocks=blocks), torch.tensor([4, 0, 4], device=torch_device)
    embed = torch.compile(
        lambda ids: tw.ops.unpack_weights(weights, ids, out_dtype=torch.float16), fullgraph=True, backend="aot_eager"
    )
    assert torch.equal(embed(ids), dense[ids].half())


def test_no_gradient_is_dropped(torch, rng):
    x = torch.randn(2, 32, requires_grad=True)
    weights = tw.ops.pack_weights("q8_0", blocks=torch.tensor(q8_0(rng, 16, 32)[0]))
    routing = torch.zeros(2, 1, dtype=torch.int32), torch.ones(2, 1)
    for result in (
        tw.ops.gemm(x, weights),
        tw.ops.gemm(x, weights, epilogue="relu(acc)"),
        tw.ops.gemm(x, torch.randn(32, 4), gated=True),
        tw.ops.gemm(x, torch.randn(32, 4), gated=True, epilogue="gate * up"),
        tw.ops.experts(x, torch.randn(1, 4, 32), torch.randn(1, 32, 2), *routing),
    ):
        with pytest.raises(NotImplementedError):
            result.sum().backward()
