"""`triton.tools.ragged_tma`: descriptors that cut a slice of any length out of one axis."""

from collections.abc import Sequence

from .._frameworks import Tensor
from .._wrappers import TensorDescriptor
from ..errors import CallError
from ..language._builtins import Builtin

_END = 1 << 30
"""Where every slice ends on its axis, so that the descriptor's own bound is the slice's."""

to_ragged_indices = Builtin("triton.tools.ragged_tma.to_ragged_indices")
load_ragged = Builtin("triton.tools.ragged_tma.load_ragged")
store_ragged = Builtin("triton.tools.ragged_tma.store_ragged")
atomic_add_ragged = Builtin("triton.tools.ragged_tma.atomic_add_ragged")


def create_ragged_descriptor(T: Tensor, block_shape: Sequence[int], ragged_dim: int = 0) -> TensorDescriptor:
    """It has two more axes in front: one steps back by `_END` rows, and the other on to the slice's end."""
    plain = TensorDescriptor.from_tensor(T, block_shape)
    shape, rank = list(plain.shape), len(plain.shape)
    if len(block_shape) != rank or not -rank <= ragged_dim < rank or shape[ragged_dim] > _END:
        raise CallError(f"a tensor of the shape {shape} has no blocks of {list(block_shape)} along axis {ragged_dim}")
    step, shape[ragged_dim] = plain.strides[ragged_dim], _END
    return TensorDescriptor(T, [_END + 1, _END + 1, *shape], [-step, step, *plain.strides], [1, 1, *block_shape])
