"""One description of each operator, from which autograd, PyTorch's dispatcher and its transforms are all served."""

import functools
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, ParamSpec, TypeAlias, TypeVar

from .._core.pytorch import concerns
from .._dtypes import ARRAY_NAMES, short_name
from .._frameworks import Tensor
from ..errors import CallError
from . import _autograd
from ._calls import Call, take_apart

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

Gradients: TypeAlias = Mapping[str, Tensor | None]
"""By the paths of their inputs."""

# The bits of `concerns`, which is 0 for a call that PyTorch need not know of.
GRADIENTS, DISPATCHER, AUTOCAST = 1, 2, 4

OPERATORS: dict[str, "Operator"] = {}
PUBLIC: dict[str, Callable[..., Any]] = {}


def public(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """`torch.compile` then puts a call of the function in its graph, instead of reading its Python."""
    name = function.__name__
    PUBLIC[name] = function

    @functools.wraps(function)
    def call(*args: _Parameters.args, **named: _Parameters.kwargs) -> _Result:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            from ._in_graph import call_operator

            return call_operator(name, *args, **named)  # type: ignore[no-any-return]
        return function(*args, **named)

    return call


class Operator:
    """A subclass's instance is `torch.ops.tilewright.NAME`, and `NAME_out` if it can write the caller's tensors."""

    can_write: ClassVar[bool] = True
    """Into `call.out` and `call.outputs`."""
    has_second_derivative: ClassVar[bool] = False
    """Whether what autograd makes of `backward` is right."""

    def __init__(self, name: str) -> None:
        self.name = name
        OPERATORS[name] = self

    def run(self, call: Call) -> Sequence[Tensor]:
        """On tensors that have memory."""
        raise NotImplementedError

    def results(self, call: Call) -> Sequence[Tensor]:
        """Empty tensors of the types and shapes that `run` gives. The sizes may be symbolic."""
        raise NotImplementedError

    def run_in_graph(self, call: Call) -> Sequence[Tensor]:
        """With the very strides of `results`."""
        return self.run(call)

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        """What `backward` needs."""
        return Call()

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        raise _autograd.no_backward(self.name)

    def over_batch(self, call: Call, batched: Collection[str], size: int) -> Call | None:
        """One call for a whole batch, which is the first axis of those tensors. None to take the samples in turn."""
        return None

    def __call__(self, **arguments: object) -> Sequence[Tensor]:
        call, concern = Call(out=None, **arguments), concerns(arguments)
        if concern & DISPATCHER:
            from .. import pytorch

            return pytorch.dispatch(self, call)
        return _autograd.record(self, call) if concern & GRADIENTS else self.run(call)

    def write(self, **arguments: object) -> None:
        """Autograd follows none of it."""
        call, concern = Call(**arguments), concerns(arguments)
        if concern & GRADIENTS:
            refuse_writes(call)
        if concern & DISPATCHER:
            from .. import pytorch

            pytorch.dispatch_write(self, call)
        else:
            self.run(call)

    def one(self, out: Tensor | None, **arguments: object) -> Tensor:
        """The only result, in `out` if that is given."""
        if out is None:
            return self(**arguments)[0]
        self.write(out=out, **arguments)
        return out


def is_written(path: str) -> bool:
    return path.partition(".")[0] in ("out", "outputs")


def refuse_writes(call: Call) -> None:
    """For a call that autograd would follow. Only integers, which have no gradient, may go into the caller's tensors."""
    for path, tensor in take_apart(call)[1].items():
        if is_written(path) and (tensor.is_floating_point() or tensor.is_complex()):
            name, *indices = path.split(".")
            name += f"[{indices[0]}]" if indices and len(getattr(call, name)) > (name == "out") else ""
            cause = f"'{name}' requires grad" if tensor.requires_grad else "an input requires grad"
            raise CallError(f"{cause}, and autograd cannot follow a write to '{name}': use torch.no_grad()")


def torch_dtype(dtype: object) -> Any:
    if (name := short_name(dtype)) is None:
        raise CallError(f"'out_dtype' is {dtype!r}, which is no supported element type")
    return getattr(sys.modules["torch"], ARRAY_NAMES[name])


def autocasts(tensor: Any) -> bool:
    """Whether autocast is on for the tensor's device, and converts its type."""
    torch = sys.modules["torch"]
    if not isinstance(tensor, torch.Tensor) or tensor.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        return False
    return tensor.device.type in ("cpu", "cuda") and bool(torch.is_autocast_enabled(tensor.device.type))


def autocast(*factors: Any) -> Sequence[Any]:
    """As autocast converts the factors of a product."""
    if not all(map(autocasts, factors)):
        return factors
    return [each.to(sys.modules["torch"].get_autocast_dtype(each.device.type)) for each in factors]


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """A batch whose samples get leading axes until they have so many."""
    return tensor[(slice(None),) + (None,) * (rank + 1 - tensor.ndim)]


def past_batch(axis: int) -> int:
    return axis + 1 if axis >= 0 else axis
