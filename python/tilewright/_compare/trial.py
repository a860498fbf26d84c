"""One launch on both compilers. It comes before the program's own, and touches only copies."""

import copy
import functools
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._core import compare as _native
from .._dtypes import ARRAY_NAMES, short_name
from .._jit import PLAN
from .._wrappers import TensorDescriptor, reinterpret
from ..errors import CallError, Error, KernelError
from . import clocks
from .copies import Buffer, Copies, Unsafe, with_tensors
from .difference import differences
from .report import Row
from .signature import Call, is_descriptor
from .translation import Twin, our_type

# More than this is not left in PyTorch's cache, where the program's other libraries could not get it.
_MOST_CACHED_BYTES = 1 << 28

Replace = Callable[[torch.Tensor], torch.Tensor]


def _wrap_for_triton(wrapper: Any, base: torch.Tensor) -> Any:
    wrapper = copy.copy(wrapper)
    wrapper.base = base
    return wrapper


def _wrap_for_us(wrapper: Any, base: Any) -> Any:
    if is_descriptor(wrapper):
        padding = getattr(wrapper, "padding", "zero")
        return TensorDescriptor(base, wrapper.shape, wrapper.strides, wrapper.block_shape, padding)
    return reinterpret(base, wrapper.dtype if isinstance(wrapper.dtype, torch.dtype) else our_type(wrapper.dtype))


def _buffers_in(name: str, argument: Any) -> list[Buffer]:
    found: list[Buffer] = []

    def note(tensor: torch.Tensor) -> None:
        if tensor.device.type not in ("cpu", "cuda") or tensor.untyped_storage().device != tensor.device:
            raise Unsafe(f"'{name}' has no memory that could be copied")
        found.append(Buffer(name, tensor, tensor.dtype))

    def note_wrapper(wrapper: Any, _: object) -> None:
        """Checked mode takes a descriptor's word for its extent, and knows none of a tensor with other elements."""
        base = found[-1].tensor
        if is_descriptor(wrapper):
            last = sum((side - 1) * stride for side, stride in zip(wrapper.shape, wrapper.strides))
            if (base.storage_offset() + last + 1) * base.element_size() > base.untyped_storage().nbytes():
                raise Unsafe(f"the descriptor '{name}' reaches beyond its tensor's memory")
            return
        dtype = getattr(torch, ARRAY_NAMES.get(short_name(wrapper.dtype) or "", "uint8"))
        if dtype.itemsize != base.element_size():
            raise Unsafe(f"'{name}' is reinterpreted with elements of another size")
        found[-1] = Buffer(name, base, dtype)

    with_tensors(argument, note, note_wrapper)
    return found


class Trial:
    """`run` launches Triton's kernel. All that is found goes into `row`."""

    def __init__(self, run: Any, kernel: Any, call: Call, row: Row) -> None:
        self._run = run
        self._kernel = kernel
        self._call = call
        self._row = row
        self._copied_bytes = 0

    def make(self, is_interpreted: bool, explains: bool) -> None:
        """Raises nothing, and is hidden from autograd and from the program's modes of dispatch."""
        row = self._row
        row.skipped = None
        arguments = [*zip(self._kernel.arg_names, self._call.args), *self._call.named.items()]
        try:
            with torch.no_grad(), torch._C.DisableTorchFunction(), _disable_current_modes():
                buffers = [buffer for name, value in arguments for buffer in _buffers_in(name, value)]
                if twin := self._compile(explains):
                    self._check_devices(buffers, is_interpreted)
                    self._compare(twin, buffers, is_timed=not is_interpreted)
        except Unsafe as reason:
            row.skipped = str(reason)
        except (MemoryError, torch.OutOfMemoryError):
            row.skipped = "there is too little memory for copies of its buffers"
        except Exception as error:  # noqa: BLE001
            row.skipped = f"the comparison failed with {type(error).__name__}: {error}"
        if self._copied_bytes > _MOST_CACHED_BYTES:
            torch.cuda.empty_cache()

    def _with(self, replace: Replace, wrap: Callable[[Any, Any], Any]) -> Call:
        args, named, grid = self._call
        named = {name: with_tensors(value, replace, wrap) for name, value in named.items()}
        return Call(with_tensors(args, replace, wrap), named, grid)

    def _compile(self, explains: bool) -> Twin | None:
        call = self._with(lambda tensor: tensor, _wrap_for_us)
        start = time.perf_counter()
        try:
            twin = Twin(self._kernel)
            call.made_by(twin.run, warmup=True)
            self._row.our_compile_seconds = time.perf_counter() - start
            _, launch = call.made_by(twin.run, warmup=PLAN)
        except Error as error:
            self._row.refused = str(error)
            return None
        if explains:
            self._row.explanation = launch.inspect()["explanation"]
        if _native.uses_raw_addresses(launch):
            raise Unsafe("it reaches memory by raw addresses, a table of pointers or inline PTX")
        if _native.prints(launch):
            raise Unsafe("it prints, and would print again")
        return twin

    def _check_devices(self, buffers: list[Buffer], is_interpreted: bool) -> None:
        devices = {buffer.tensor.device for buffer in buffers if buffer.tensor.data_ptr()}
        if not is_interpreted and clocks.has_started_gpu():
            devices.add(torch.device("cuda", torch.cuda.current_device()))
        if len(devices) > 1:
            raise Unsafe("it uses memory of the host or of another GPU")

    def _check_accesses(self, twin: Twin, copies: Copies) -> None:
        """What strays from a copy would land in the program's memory. Checked mode reports that, and does not do it."""
        call = self._with(lambda tensor: copies.view(tensor, to_end=True), _wrap_for_us)
        try:
            _native.run_checked(call.made_by(twin.run, warmup=PLAN)[1])
        except (KernelError, CallError) as error:
            raise Unsafe(f"checked mode stopped it: {error}") from None
        for region in copies.regions:
            region.reset()

    def _compare(self, twin: Twin, buffers: list[Buffer], is_timed: bool) -> None:
        copies = Copies(buffers)
        self._copied_bytes = copies.size
        self._check_accesses(twin, copies)
        on_triton = functools.partial(self._with(copies.view, _wrap_for_triton).made_by, self._run)
        on_ours = functools.partial(self._with(copies.view, _wrap_for_us).made_by, twin.run)
        on_triton()
        theirs = {region: region.copy.clone() for region in copies.regions if region.has_changed()}
        for region in theirs:
            region.reset()
        on_ours()
        written = [region for region in copies.regions if region in theirs or region.has_changed()]
        found = [each for region in written for each in differences(region, theirs.pop(region, None))]
        self._row.difference, name = max(found, default=(0.0, ""))
        self._row.differing_argument = name if self._row.difference else None

        def reset() -> None:
            for region in written:
                region.reset()

        if is_timed:
            self._row.triton_seconds, self._row.our_seconds = clocks.in_turns(on_triton, on_ours, reset)
