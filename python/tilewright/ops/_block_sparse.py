"""The block-sparse kernels as operators. A call's `layout` is (table, shape, block)."""

from collections.abc import Collection, Sequence

from .._core import block_sparse as _native
from .._frameworks import Tensor
from ._calls import Call
from ._operator import Gradients, Operator


class _Product(Operator):
    """The gradients of each of the two products are made of both."""

    can_write = False
    has_second_derivative = True

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return call


class _SparseProduct(_Product):
    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.sparse_product(call.sparse, call.dense, call.layout, call.transposes)]

    def results(self, call: Call) -> Sequence[Tensor]:
        _, shape, block = call.layout
        rows = shape[2 if call.transposes else 1] * block
        return [call.dense.new_empty((*call.dense.shape[:2], rows, call.dense.shape[3]))]

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        slope, found = _with_rows(slopes[0]), {}
        if "dense" in wanted:
            found["dense"] = sparse_product(
                sparse=kept.sparse, dense=slope, layout=kept.layout, transposes=not kept.transposes
            )[0]
        if "sparse" in wanted:
            a, b = (kept.dense, slope) if kept.transposes else (slope, kept.dense)
            found["sparse"] = sampled_product(a=a, b=b.mT, layout=kept.layout, blocks=kept.sparse.shape[1])[0]
        return found


class _SampledProduct(_Product):
    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.sampled_product(call.a, call.b, call.layout, call.blocks)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.a.new_empty((call.a.shape[0], call.blocks, call.layout[2], call.layout[2]))]

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        slope, found = _with_rows(slopes[0]), {}
        if "a" in wanted:
            found["a"] = sparse_product(sparse=slope, dense=kept.b.mT, layout=kept.layout, transposes=False)[0]
        if "b" in wanted:
            found["b"] = sparse_product(sparse=slope, dense=kept.a, layout=kept.layout, transposes=True)[0].mT
        return found


class _Softmax(Operator):
    """Its terms get no gradients."""

    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.softmax(call.x, call.layout, call.scale, call.terms)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.x.new_empty(call.x.shape)]

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return Call(y=results[0], layout=call.layout, scale=call.scale)

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        return {"x": _softmax_backward(dy=slopes[0], **vars(kept))[0]}


class _SoftmaxBackward(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return [_native.softmax_backward(call.dy, call.y, call.layout, call.scale)]

    def results(self, call: Call) -> Sequence[Tensor]:
        return [call.y.new_empty(call.y.shape)]


def _with_rows(slope: Tensor) -> Tensor:
    """The gradient of a sum is a broadcast scalar, which no wide copy can fetch."""
    return slope if 1 in slope.stride()[2:] else slope.contiguous()


sparse_product, sampled_product = _SparseProduct("block_sparse_matmul"), _SampledProduct("block_sampled_matmul")
softmax, _softmax_backward = _Softmax("block_sparse_softmax"), _SoftmaxBackward("block_sparse_softmax_backward")
