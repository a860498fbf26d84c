"""`triton.ops` as it was in March 2021."""

import itertools

import pytest
import tilewright as tw

BLOCK = 16


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    """Only the arrangement of the operands is at issue here."""
    monkeypatch.setenv("TILEWRIGHT_DEVICE", "interp")


def test_matmul_and_conv(torch):
    a, b = torch.randn(1, 3, 7, 6), torch.randn(3, 2, 3, 4)
    torch.testing.assert_close(tw.ops.matmul(a[0, 0], a[0, 1].T), a[0, 0] @ a[0, 1].T)
    torch.testing.assert_close(
        tw.ops.conv(a, b, [1, 0], [1, 2]), torch.conv2d(a, b.permute(3, 0, 1, 2), None, [1, 2], [1, 0])
    )


@pytest.mark.parametrize(
    "mode, trans_a, trans_b", list(itertools.product(("sdd", "dsd", "dds"), (False, True), (False, True)))
)
def test_block_sparse_matmul(torch, mode, trans_a, trans_b):
    a = torch.randint(-3, 4, (1, 2, 16, 32) if trans_a else (1, 2, 32, 16)).float().requires_grad_()
    b = torch.randint(-3, 4, (1, 2, 48, 16) if trans_b else (1, 2, 16, 48)).float().requires_grad_()
    rows, columns = {"sdd": (32, 48), "dsd": a.shape[2:], "dds": b.shape[2:]}[mode]
    layout = (torch.arange(2 * rows * columns // BLOCK**2) % 3 != 1).view(2, rows // BLOCK, -1).long()

    def if_sparse(convert, tensor, place):
        return convert(tensor, layout, BLOCK) if mode[place] == "s" else tensor

    sparsify, mask = tw.testing.sparsify_tensor, tw.testing.mask_tensor
    got = tw.ops.blocksparse.matmul(layout, BLOCK, mode, trans_a, trans_b)(
        if_sparse(sparsify, a, 1), if_sparse(sparsify, b, 2)
    )
    left, right = if_sparse(mask, a, 1), if_sparse(mask, b, 2)
    want = if_sparse(sparsify, (left.mT if trans_a else left) @ (right.mT if trans_b else right), 0)
    assert torch.equal(got, want)
    torch.testing.assert_close(*(torch.autograd.grad(each, (a, b), want.detach()) for each in (got, want)))


def test_block_sparse_softmax(torch):
    layout = torch.tensor([[[1, 0, 1], [0, 1, 0]], [[0, 0, 0], [1, 1, 1]]])
    x, padding, visible = torch.randn(2, 2, 32, 48, requires_grad=True), torch.randn(2, 48), torch.rand(32, 48) < 0.8
    sparse = tw.testing.sparsify_tensor(x, layout, BLOCK)
    got = tw.ops.blocksparse.softmax(layout, BLOCK)(
        sparse, 0.5, key_padding_mask=padding, attn_mask=visible, attn_mask_mode="mul"
    )
    scores = (0.5 * x + padding[:, None, None]).masked_fill(~visible, -torch.inf)
    want = tw.testing.sparsify_tensor(
        tw.testing.mask_tensor(scores, layout, BLOCK, -torch.inf).softmax(3), layout, BLOCK
    )
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(*(torch.autograd.grad(each, x, want.detach()) for each in (got, want)))


def test_block_sparse_gradients_of_batches_and_of_a_bias(torch):
    layout = torch.tensor([[[1, 0, 1], [0, 1, 1]]])
    sparse = tw.ops.blocksparse
    scores, softmax, mix = sparse.matmul(layout, 2, "sdd"), sparse.softmax(layout, 2), sparse.matmul(layout, 2, "dsd")
    shapes = (2, 1, 4, 2), (1, 1, 2, 6), (4, 6)
    q, k, bias = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes)
    assert torch.autograd.gradcheck(
        lambda q, k, bias: mix(softmax(scores(q, k), 0.5, bias), k.mT), (q, k, bias), fast_mode=True
    )
    assert torch.autograd.gradgradcheck(lambda q, k: mix(scores(q, k), k.mT), (q, k), fast_mode=True)
