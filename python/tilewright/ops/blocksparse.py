"""The block-sparse operators of March 2021, for PyTorch.

A layout is a [head, block row, block column] tensor of 0 and 1. A sparse tensor is [batch, block, row, column], with
the blocks in the layout's order. A dense one is [batch, head, row, column].
"""

import sys

from .._core import block_sparse as _native
from .._frameworks import Tensor
from ..errors import CallError
from . import _block_sparse
from ._operator import autocast


def _blocks_of(dense: Tensor, block: int) -> Tensor:
    """[batch, head, block row, block column, row, column]."""
    return dense.unflatten(3, (-1, block)).unflatten(2, (-1, block)).transpose(3, 4)


class _Blocks:
    def __init__(self, layout: Tensor, block: int) -> None:
        self.layout, self.block = layout if layout.dim() != 2 else layout[None], block
        kept = bytes((self.layout != 0).flatten().tolist())
        torch, table = sys.modules["torch"], _native.table(kept, self.layout.shape, block)
        self._count = len(kept) - kept.count(0)
        self._tables = {torch.device("cpu"): torch.frombuffer(bytearray(table), dtype=torch.int32)}

    def _layout_for(self, tensor: Tensor) -> tuple[Tensor, tuple[int, ...], int]:
        if tensor.device not in self._tables:
            # A backward pass cannot save a tensor that was made in inference mode.
            with sys.modules["torch"].inference_mode(False):
                self._tables[tensor.device] = next(iter(self._tables.values())).to(tensor.device)
        return self._tables[tensor.device], tuple(self.layout.shape), self.block


class matmul(_Blocks):
    """`mode` says which of the result, `a` and `b` is sparse: "sdd", "dsd" or "dds". The layout is that of the tensor as it is stored."""

    def __init__(self, layout: Tensor, block: int, mode: str, trans_a: bool = False, trans_b: bool = False) -> None:
        if mode not in ("sdd", "dsd", "dds"):
            raise CallError(f"'mode' is {mode!r}, but must be 'sdd', 'dsd' or 'dds'")
        super().__init__(layout, block)
        self.mode, self.trans_a, self.trans_b = mode, bool(trans_a), bool(trans_b)

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        a, b = (each.reshape((1,) * (4 - each.dim()) + each.shape) for each in autocast(a, b))
        batch, layout = len(b) if len(a) == 1 else len(a), self._layout_for(a)
        a, b = (each.expand(batch, *each.shape[1:]) if len(each) == 1 else each for each in (a, b))
        left, right = a.mT if self.trans_a else a, b.mT if self.trans_b else b
        if self.mode == "dsd":
            return _block_sparse.sparse_product(sparse=a, dense=right, layout=layout, transposes=self.trans_a)[0]
        if self.mode == "dds":
            return _block_sparse.sparse_product(sparse=b, dense=left.mT, layout=layout, transposes=not self.trans_b)[
                0
            ].mT
        return _block_sparse.sampled_product(a=left, b=right, layout=layout, blocks=self._count)[0]


class softmax(_Blocks):
    """Over each row of a sparse tensor, of which absent blocks are no part."""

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
        # The kernel gives no gradient to the scale or to a term, so PyTorch applies those that need one.
        if isinstance(scale, sys.modules["torch"].Tensor):
            x, scale = x * scale, 1.0
        padding = None if key_padding_mask is None else key_padding_mask[:, None, None]
        terms: list[tuple[Tensor, bool] | None] = []
        for term, mode in ((rpe, "add"), (padding, key_padding_mask_mode), (attn_mask, attn_mask_mode)):
            if mode not in ("add", "mul"):
                raise CallError(f"a mask's mode is {mode!r}, but must be 'add' or 'mul'")
            if term is not None and term.requires_grad and mode == "add":
                x, scale, term = x * scale + self._kept_of(term, len(x)).to(x.dtype), 1.0, None
            terms.append(None if term is None else (term.detach(), mode == "mul"))
        return _block_sparse.softmax(x=x, layout=self._layout_for(x), scale=scale, terms=tuple(terms))[0]

    def _kept_of(self, term: Tensor, batch: int) -> Tensor:
        heads, rows, columns = self.layout.shape
        dense = term.expand(batch, heads, rows * self.block, columns * self.block)
        return _blocks_of(dense, self.block)[:, self.layout.to(term.device) != 0]
