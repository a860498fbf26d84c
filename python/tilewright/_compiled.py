import functools
import types
from collections.abc import Callable
from typing import Any, Protocol

from ._core.jit import Launch, Launcher


class Binding(Protocol):
    """What `_jit` has made of a kernel. Its launcher works only while it lives."""

    kernel: Any
    launcher: Launcher


class CompiledKernel:
    """What a launch returns: a kernel with its constexprs and hints fixed. The first look at its code compiles it anew."""

    def __init__(self, binding: Binding, launch: Launch, arguments: dict[str, object]) -> None:
        self._binding = binding
        self._launch = launch
        self.fn = binding.kernel
        self.name = self.fn.__name__
        self._hints = {name: value for name, value in arguments.items() if name not in self.fn.arg_names}
        self._constants = {param.name: arguments[param.name] for param in self.fn.params if param.is_constexpr}

    @functools.cached_property
    def _report(self) -> dict[str, Any]:
        return self._launch.inspect()

    @property
    def asm(self) -> dict[str, Any]:
        """By stage: "ir" is tile IR, "source" is C or CUDA C++, and a GPU has "ptx" and "cubin" too."""
        stages = {name: self._report[name] for name in ("ir", "source", "ptx", "cubin") if self._report[name]}
        return stages | {"ttir": stages["ir"], "ttgir": stages["ir"]}

    @property
    def n_regs(self) -> int:
        """For each thread. Like `metadata.shared` it is at least 1, because estimates of occupancy divide by it."""
        return max(int(self._report["registers"]), 1)

    @property
    def n_spills(self) -> int:
        return int(self._report["spilled_bytes"]) // 4

    @property
    def metadata(self) -> types.SimpleNamespace:
        return types.SimpleNamespace(
            name=self.name,
            shared=max(self._report["shared_bytes"], 1),
            num_warps=max(self._report["threads"] // 32, 1),
            num_stages=(self._constants | self._hints).get("num_stages", 3),
            num_ctas=1,
        )

    def _init_handles(self) -> None:
        """Triton loads the kernel here; ours is loaded already."""

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """The result takes every argument by position, or else all but the constexprs.

        Its `stream` is the address of a CUDA stream, or a stream of PyTorch or CuPy. By default it is the current one.
        """

        def launch(*args: object, stream: object = None) -> None:
            names = self.fn.arg_names
            if len(args) < len(names):
                rest = iter(args)
                args = tuple(self._constants[name] if name in self._constants else next(rest, None) for name in names)
            address = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
            self._binding.launcher.launch_again(self._launch, args, self._hints, grid, address)

        return launch
