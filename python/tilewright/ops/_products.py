"""What `gemm` and `conv2d` share as operators: an epilogue, its backward pass, and further outputs."""

from collections.abc import Collection, Sequence

from .. import _dtypes
from .._core import gemm as _native
from .._core.pytorch import concerns
from .._frameworks import Tensor
from ._autograd import no_backward, without_backward
from ._calls import Call, take_apart
from ._expressions import Inputs, evaluate, gradients_of
from ._operator import GRADIENTS, Gradients, Operator, refuse_writes, torch_dtype

_REAL_TYPES = ("f16", "bf16", "f32", "f64", "e4m3", "e5m2")


class Product(Operator):
    """Its calls have `epilogue`, `functions`, `inputs`, `outputs` and `out_dtype`."""

    has_second_derivative = True

    def factors(self, call: Call) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def has_fractions(self, call: Call) -> bool:
        """Whether a product of integers is scaled by what is not one."""
        return False

    def can_split(self, call: Call) -> bool:
        """Whether a map after the product gives what the epilogue does."""
        return self.result_type(call) in _REAL_TYPES and "acc" not in call.inputs

    def product_backward(self, kept: Call, wanted: Collection[str], slope: Tensor) -> Gradients:
        raise NotImplementedError

    def result_type(self, call: Call) -> str:
        left, right = self.factors(call)
        return _dtypes.short_name(torch_dtype(call.out_dtype or _native.result_type(left.dtype, right.dtype))) or ""

    def apply(self, out: Tensor | None, **arguments: object) -> Sequence[Tensor]:
        call, is_recorded = Call(out=out, **arguments), concerns(arguments) & GRADIENTS
        if is_recorded:
            refuse_writes(call)
        if out is not None:
            self.write(**vars(call))
            return out if isinstance(out, (list, tuple)) else [out]
        if call.outputs:
            tensors = take_apart(call)[1].values()
            return without_backward(f"{self.name} with 'outputs'", lambda: self._into_new(call), *tensors)
        if is_recorded and call.epilogue and self.can_split(call):
            # In two steps, since the backward pass needs `acc`.
            inputs = self._inputs_of_epilogue(call)
            result = evaluate([call.epilogue], [self.result_type(call)], call.functions, inputs)
            # An input that is larger than the product is a mistake, which the fused call names.
            if result[0].shape == inputs["acc"].shape:
                return result
        return self(**arguments)

    def keep(self, call: Call, results: Sequence[Tensor]) -> Call:
        return call

    def backward(self, kept: Call, wanted: Collection[str], *slopes: Tensor | None) -> Gradients:
        if not kept.epilogue:
            return self.product_backward(kept, wanted, slopes[0])
        if not self.can_split(kept):
            raise no_backward(f"{self.name} with this epilogue")
        # Nothing showed, when the call was made, that a backward pass would come.
        inputs = self._inputs_of_epilogue(kept)
        found = gradients_of([kept.epilogue], slopes, kept.functions, inputs, [*wanted, "inputs.acc"])
        slope = found.pop("inputs.acc")
        of_inputs = {path: each.view(kept.inputs[path.partition(".")[2]].shape) for path, each in found.items()}
        needs_more = any(not path.startswith("inputs.") for path in wanted)
        return {**of_inputs, **(self.product_backward(kept, wanted, slope) if needs_more else {})}

    def _into_new(self, call: Call) -> Sequence[Tensor]:
        results = self.results(call)
        self.write(**vars(call) | {"out": results[0]})
        return results

    def _inputs_of_epilogue(self, call: Call) -> Inputs:
        dtype = _sum_type(self.factors(call)[0], self.result_type(call) == "f64", self.has_fractions(call))
        plain = vars(call) | {"epilogue": None, "functions": "", "inputs": {}, "out_dtype": dtype}
        del plain["out"]
        # In an epilogue, a tensor of no axes keeps its type.
        ranked = {
            name: each[None] if hasattr(each, "detach") and each.ndim == 0 else each
            for name, each in call.inputs.items()
        }
        return {"acc": self(**plain)[0], **ranked}


def _sum_type(factor: Tensor, is_wide: bool, has_fractions: bool) -> object:
    """The type of `acc` in the fused kernel, for a real result, which is f64 if `is_wide`."""
    if has_fractions or factor.is_floating_point():
        return "f64" if is_wide or _dtypes.short_name(factor.dtype) == "f64" else "f32"
    if factor.element_size() == 8:
        return factor.dtype
    return "i64" if is_wide or factor.element_size() > 1 else "i32"
