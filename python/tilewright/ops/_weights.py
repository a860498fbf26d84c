"""Quantized weights as models are published, and the activations that go with weights of fp8."""

from collections.abc import Sequence
from typing import NamedTuple

from .._core import weights as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ..errors import CallError
from ._calls import Call
from ._operator import DISPATCHER, GRADIENTS, Operator, public, torch_dtype


class PackedWeights(NamedTuple):
    """Stands for matrices of [..., k, n]. It may be saved, and its tensors moved to another device by `_replace`."""

    codes: Tensor
    scales: Tensor
    order: Tensor | None
    format: str
    k: int
    n: int
    bits: int
    group: int
    version: int

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.codes.shape[:-2], self.k, self.n


def pack_weights(
    format: str,
    *,
    qweight: Tensor | None = None,
    qzeros: Tensor | None = None,
    scales: Tensor | None = None,
    g_idx: Tensor | None = None,
    blocks: Tensor | None = None,
) -> PackedWeights:
    """Converts published arrays, once, for `gemm` and `experts`. Further leading axes make a batch.

    - "gptq" and "awq": `qweight`, `qzeros` and `scales`, and for GPTQ `g_idx` if it has one
    - "q8_0", "q4_0", "q4_k" and "q6_k": `blocks`, uint8 [n, the bytes of a row], as in a GGUF file
    - "mxfp4": `blocks`, uint8 [n, k / 32, 16], and `scales`, uint8 [n, k / 32]
    """
    concern = concerns(qweight, qzeros, scales, g_idx, blocks)
    if concern & DISPATCHER:
        raise CallError("pack_weights cannot be traced: call it once, when the model is loaded")
    if concern & GRADIENTS:
        raise CallError("'scales' requires grad, but packed weights have none: use torch.no_grad()")
    return PackedWeights(*_native.pack(format, qweight, qzeros, scales, g_idx, blocks))


class _UnpackWeights(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return (_native.unpack(call.weights, call.rows, call.out_dtype),)

    def results(self, call: Call) -> Sequence[Tensor]:
        weights = PackedWeights(*call.weights)
        shape = *weights.shape[:-2], weights.n if call.rows is None else call.rows.numel(), weights.k
        return (weights.codes.new_empty(shape, dtype=torch_dtype(call.out_dtype or "f32")),)


_unpack_weights = _UnpackWeights("unpack_weights")


@public
def unpack_weights(weights: PackedWeights, rows: Tensor | None = None, *, out_dtype: object = None) -> Tensor:
    """The weights as [..., n, k], by default in float32: a row for each output, as they are published.

    With `rows`, a vector of int32 or int64, it gives only those, as from an embedding. One that does not exist is zeros.
    """
    if not concerns(weights, rows) & (GRADIENTS | DISPATCHER):
        return _native.unpack(weights, rows, out_dtype)
    return _unpack_weights(weights=weights, rows=rows, out_dtype=out_dtype)[0]


class _QuantizeFp8(Operator):
    can_write = False

    def run(self, call: Call) -> Sequence[Tensor]:
        return _native.quantize(call.x, call.scale_block)

    def results(self, call: Call) -> Sequence[Tensor]:
        *rows, k = call.x.shape
        scales = call.x.new_empty((*rows, -(-k // call.scale_block)), dtype=torch_dtype("f32"))
        return call.x.new_empty(call.x.shape, dtype=torch_dtype("e4m3")), scales


_quantize_fp8 = _QuantizeFp8("quantize_fp8")


@public
def quantize_fp8(x: Tensor, *, scale_block: int = 128) -> tuple[Tensor, Tensor]:
    """`x` as e4m3, and a float32 scale for each block of a row: the `a` and `a_scale` of a block-scaled `gemm`."""
    if not concerns(x) & (GRADIENTS | DISPATCHER):
        return _native.quantize(x, scale_block)
    codes, scales = _quantize_fp8(x=x, scale_block=scale_block)
    return codes, scales
