"""The block-sparse operators of March 2021, for PyTorch. They gather the blocks, and call `gemm` or `softmax` on those.

A layout is a [head, block row, block column] tensor of 0 and 1. A sparse tensor is [batch, block, row, column], with
the blocks in the layout's order. A dense one is [batch, head, row, column].
"""

from .._frameworks import Tensor
from ..errors import CallError
from . import _gemm, _rows


def _blocks_of(dense: Tensor, block: int) -> Tensor:
    """[batch, head, block row, block column, row, column]."""
    return dense.unflatten(3, (-1, block)).unflatten(2, (-1, block)).transpose(3, 4)


def _bands_of(dense: Tensor, block: int) -> Tensor:
    """[batch, head, block row, row, column]."""
    return dense.unflatten(2, (-1, block))


class matmul:
    """`mode` says which of the result, `a` and `b` is sparse: "sdd", "dsd" or "dds". The layout is that of the tensor as it is stored."""

    def __init__(self, layout: Tensor, block: int, mode: str, trans_a: bool = False, trans_b: bool = False) -> None:
        if mode not in ("sdd", "dsd", "dds"):
            raise CallError(f"'mode' is {mode!r}, but must be 'sdd', 'dsd' or 'dds'")
        self.layout = layout if layout.dim() == 3 else layout[None]
        self.block, self.mode, self.trans_a, self.trans_b = block, mode, trans_a, trans_b

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        a, b = (each.reshape((1,) * (4 - each.dim()) + each.shape) for each in (a, b))
        a, b = a.mT if self.trans_a else a, b.mT if self.trans_b else b
        if self.mode == "dsd":
            return self._sparse_by_dense(a, b, self.trans_a)
        if self.mode == "dds":
            return self._sparse_by_dense(b.mT, a.mT, not self.trans_b).mT
        head, row, column = self.layout.nonzero().to(a.device).T
        return _gemm.gemm(_bands_of(a, self.block)[:, head, row], _bands_of(b.mT, self.block)[:, head, column].mT)

    def _sparse_by_dense(self, sparse: Tensor, dense: Tensor, is_transposed: bool) -> Tensor:
        layout = self.layout.mT if is_transposed else self.layout
        head, row, column = self.layout.nonzero().to(dense.device).T
        row, column = (column, row) if is_transposed else (row, column)
        parts = _gemm.gemm(sparse, _bands_of(dense, self.block)[:, head, column])
        heads, rows, _ = layout.shape
        wide = parts if parts.element_size() >= 4 else parts.float()
        sums = wide.new_zeros(len(parts), heads * rows, *parts.shape[2:]).index_add(1, head * rows + row, wide)
        return sums.to(parts.dtype).view(len(parts), heads, rows * self.block, -1)


class softmax:
    """Over each row of a sparse tensor, of which absent blocks are no part."""

    def __init__(self, layout: Tensor, block: int) -> None:
        self.layout, self.block = layout, block

    def __call__(
        self,
        x: Tensor,
        scale: float = 1.0,
        rpe: Tensor | None = None,
        key_padding_mask: Tensor | None = None,
        attn_mask: Tensor | None = None,
        key_padding_mask_mode: str = "add",
        attn_mask_mode: str = "add",
    ) -> Tensor:
        """`rpe` is dense and is added. The masks are [batch, column] and [row, column]; in the mode "mul", 0 hides."""
        layout = self.layout.to(x.device) != 0
        head, row, column = layout.nonzero().T
        heads, rows, columns = layout.shape
        x = x * scale
        padding = None if key_padding_mask is None else key_padding_mask[:, None, None]
        for term, mode in ((rpe, "add"), (padding, key_padding_mask_mode), (attn_mask, attn_mask_mode)):
            if term is not None:
                dense = term.expand(len(x), heads, rows * self.block, columns * self.block)
                blocks = _blocks_of(dense, self.block)[:, head, row, column]
                x = x.masked_fill(blocks == 0, -float("inf")) if mode == "mul" else x + blocks.to(x.dtype)
        # The blocks of each row move to its start, and the longest row sets the width.
        place = layout.cumsum(2)[head, row, column] - 1
        packed = x.new_full((len(x), heads, rows * self.block, int(layout.sum(2).max()) * self.block), -float("inf"))
        _blocks_of(packed, self.block)[:, head, row, place] = x
        return _blocks_of(_rows.softmax(packed), self.block)[:, head, row, place]
