"""What DLPack leaves to each framework: its streams, and making a tensor. None is imported before the user has."""

import sys
from typing import Any, TypeAlias

from ._dtypes import ARRAY_NAMES
from .errors import CallError

Tensor: TypeAlias = Any
"""Anything that speaks DLPack."""

Dims: TypeAlias = tuple[int, ...]

_IMMUTABLE_PACKAGES = ("jax", "jaxlib", "tensorflow", "pyarrow")
_CUDA_DEVICE_TYPES = (2, 13)
_NO_SYNCHRONIZATION = -1
_DEFAULT_STREAM = 1
# NumPy has these types from ml_dtypes, and exports only their bits.
_BITS_OF = {"bfloat16": "uint16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


def _capsule(tensor: Tensor, stream: int | None = None) -> object:
    try:
        return tensor.__dlpack__(stream=stream, max_version=(1, 3))
    except TypeError:
        return tensor.__dlpack__() if stream is None else tensor.__dlpack__(stream=stream)


def _is_on_gpu(tensor: Tensor) -> bool:
    return tensor.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES


def _dense_in_order(module: Any, dtype: object, shape: Dims, strides: Dims | None, **where: object) -> Tensor:
    if strides is None:
        return module.empty(shape, dtype=dtype, **where)
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    dense = module.empty(tuple(shape[axis] for axis in order), dtype=dtype, **where)
    return dense.transpose([order.index(axis) for axis in range(len(shape))])


class Adapter:
    """Any framework. On a GPU its work is ordered before the default stream, and a launch waits for its own end."""

    has_hidden_streams = True
    has_new_empty = False
    is_immutable = False

    def export(self, tensor: Tensor) -> tuple[object, object]:
        """A DLPack capsule, and the true type of the elements if that gives another."""
        return _capsule(tensor, _DEFAULT_STREAM if _is_on_gpu(tensor) else None), None

    def current_stream(self, device: int) -> int:
        return 0

    def before_writing(self, tensor: Tensor, name: str) -> None:
        pass

    def empty(self, like: Tensor, dtype: str, shape: Dims, strides: Dims | None) -> Tensor:
        if hasattr(like, "__array_namespace__"):
            module = like.__array_namespace__()
            return module.empty(shape, dtype=getattr(module, ARRAY_NAMES[dtype]), device=like.device)
        if _is_on_gpu(like):
            raise CallError(f"there is no known way to make a {type(like).__name__} for the result: pass 'out'")
        return NumPy().empty(like, dtype, shape, strides)


class Immutable(Adapter):
    """Its arrays must never change, and may share their memory, but their export does not say so."""

    is_immutable = True


class NumPy(Adapter):
    has_hidden_streams = False

    def export(self, tensor: Tensor) -> tuple[object, object]:
        try:
            return _capsule(tensor), None
        except BufferError:
            if tensor.dtype.name in _BITS_OF:
                return _capsule(tensor.view(_BITS_OF[tensor.dtype.name])), tensor.dtype
            raise

    def empty(self, like: Tensor, dtype: str, shape: Dims, strides: Dims | None) -> Tensor:
        import numpy

        name = ARRAY_NAMES[dtype]
        if name in _BITS_OF:
            try:
                __import__("ml_dtypes")
            except ImportError:
                raise CallError(f"the result is {dtype}, which NumPy has only once ml_dtypes is installed") from None
        return _dense_in_order(numpy, name, shape, strides)


class MaskedNumPy(NumPy):
    def export(self, tensor: Tensor) -> tuple[object, object]:
        if sys.modules["numpy.ma"].is_masked(tensor):
            raise CallError("some of its elements are masked, and a kernel sees no mask: pass its filled() or its data")
        return super().export(tensor.data)


class CuPy(Adapter):
    has_hidden_streams = False

    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]

    def export(self, tensor: Tensor) -> tuple[object, object]:
        return _capsule(tensor, _NO_SYNCHRONIZATION), None

    def current_stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def empty(self, like: Tensor, dtype: str, shape: Dims, strides: Dims | None) -> Tensor:
        with like.device:
            return _dense_in_order(self._cupy, ARRAY_NAMES[dtype], shape, strides)


class PyTorch(Adapter):
    has_hidden_streams = False
    has_new_empty = True

    def __init__(self, tensor_type: type | None = None) -> None:
        self._torch = torch = sys.modules["torch"]
        self._dtypes = {short: getattr(self._torch, long, None) for short, long in ARRAY_NAMES.items()}
        self._forward_ad = self._torch.autograd.forward_ad
        # The level of forward mode, as a key in a dictionary. No tensor has a tangent while it is negative.
        self.forward_mode = (vars(self._forward_ad), "_current_level")
        self.is_neg = self._torch.Tensor.is_neg
        # A call that gives True, or a flag in a dictionary. A launch looks at these, which is quicker than `tracer`.
        self.signs_of_tracer = (
            self._torch._C._is_tracing,
            vars(self._torch.utils._python_dispatch),
            "_is_in_torch_dispatch_mode",
        )
        # concerns.cpp says what these are.
        self.concerns = (
            tensor_type not in (torch.Tensor, torch.nn.Parameter),
            sys.intern("requires_grad"),
            sys.intern("is_meta"),
            torch.is_grad_enabled,
            torch._C._is_tracing,
            torch._C._are_functorch_transforms_active,
            torch._C._is_any_autocast_enabled,
            *self.signs_of_tracer[1:],
        )

    def tracer(self) -> str | None:
        """What is recording this thread's operations in order to replay them."""
        torch = self._torch
        # An autograd function, whose body has forward mode switched off, is replayed whole.
        if torch._C._is_tracing() and (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()):
            return "torch.jit.trace"
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        return "make_fx" if proxies is not None and proxies.get_innermost_proxy_mode() is not None else None

    def has_tangent(self, tensor: Tensor) -> bool:
        return self._forward_ad.unpack_dual(tensor).tangent is not None

    def export(self, tensor: Tensor) -> tuple[object, object]:
        """For releases without the exchange API. Their `__dlpack__` refuses parameters, and some refuse fp8."""
        plain = tensor.detach()
        bits = plain.view(self._torch.uint8) if plain.element_size() == 1 else plain
        return self._torch.utils.dlpack.to_dlpack(bits), tensor.dtype

    def current_stream(self, device: int) -> int:
        return int(self._torch.cuda.current_stream(device).cuda_stream)

    def before_writing(self, tensor: Tensor, name: str) -> None:
        if tensor.requires_grad and self._torch.is_grad_enabled():
            raise CallError(f"'{name}' requires grad, and autograd cannot follow a write to it: use torch.no_grad()")
        # Autograd then notices if a backward pass needs the old values.
        if not tensor.is_inference():
            self._torch.autograd.graph.increment_version(tensor)

    def empty(self, like: Tensor, dtype: str, shape: Dims, strides: Dims | None) -> Tensor:
        if strides is None:
            return like.new_empty(shape, dtype=self._dtypes[dtype])
        return like.new_empty_strided(shape, strides, dtype=self._dtypes[dtype])


def adapter_for(tensor_type: type) -> Adapter | None:
    """None if the type is no tensor's."""
    if issubclass(tensor_type, getattr(sys.modules.get("torch"), "Tensor", ())):
        return PyTorch(tensor_type)
    for module, name, adapter in (
        ("numpy.ma", "MaskedArray", MaskedNumPy),
        ("numpy", "ndarray", NumPy),
        ("cupy", "ndarray", CuPy),
    ):
        if issubclass(tensor_type, getattr(sys.modules.get(module), name, ())):
            return adapter()
    if not hasattr(tensor_type, "__dlpack__"):
        return None
    packages = {base.__module__.partition(".")[0] for base in tensor_type.__mro__}
    return Adapter() if packages.isdisjoint(_IMMUTABLE_PACKAGES) else Immutable()


def _torch_with_cuda_started() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch is not None and torch.cuda.is_initialized() else None


def current_device() -> str:
    """For work that has no tensor to say where it runs: the GPU that a framework has started, or else the host."""
    if torch := _torch_with_cuda_started():
        return f"cuda:{torch.cuda.current_device()}"
    if (cupy := sys.modules.get("cupy")) is not None and cupy.cuda.is_available():
        return f"cuda:{cupy.cuda.get_device_id()}"
    return "host"


def current_stream(device: int) -> int:
    """Likewise, on that GPU."""
    if _torch_with_cuda_started():
        return PyTorch().current_stream(device)
    return CuPy().current_stream(device) if "cupy" in sys.modules else 0


def is_pinned_at(tensor: Tensor, address: int) -> bool:
    return hasattr(tensor, "is_pinned") and tensor.data_ptr() == address and bool(tensor.is_pinned())


def copy_of(tensor: Tensor) -> Tensor:
    """The tensor itself, if its framework knows no copy."""
    if hasattr(tensor, "clone"):
        return tensor.detach().clone()
    return tensor.copy() if hasattr(tensor, "copy") else tensor


def fill_with_zeros(tensor: Tensor) -> None:
    if hasattr(tensor, "zero_"):
        tensor.detach().zero_()
    else:
        tensor[...] = 0
