"""`triton.compile`, and the `CompiledKernel` that it and every launch return."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from . import _background, language
from ._config import OPTIONS
from ._core.compiled import Relauncher, sides_of
from ._core.jit import Launch, Launcher
from ._driver import driver
from ._effects import EffectsModule
from ._signatures import Path, StandIns, like
from .errors import CallError
from .language._types import constexpr, unwrap


class Binding(Protocol):
    """What `_jit` has made of a kernel. Its launches work only while it lives."""

    kernel: Any
    launcher: Launcher


class ASTSource:
    """A @jit function with a type for each parameter, values for the constants, and promises of divisibility."""

    def __init__(
        self,
        fn: Any,
        signature: Mapping[str, Any],
        constexprs: Mapping[Any, object] | None = None,
        attrs: Mapping[Path, Any] | None = None,
    ) -> None:
        for name in [*signature, *(constexprs or ())]:
            if name not in fn.arg_names and not isinstance(name, tuple):
                raise CallError(f"{fn.__name__} has no parameter {name!r}")
        self.fn, self.name, self.signature, self.attrs = fn, fn.__name__, signature, attrs or {}
        self.constants: dict[Path, object] = {
            (fn.arg_names.index(key),) if isinstance(key, str) else key: value
            for key, value in (constexprs or {}).items()
        }

    def hash(self) -> str:
        return _digest(self.fn.cache_key, self.signature, sorted(self.constants.items()), self.attrs)

    def make_ir(
        self, target: object, options: object, codegen_fns: object, module_map: object, context: object
    ) -> EffectsModule:
        """What PyTorch reads to learn which arguments the kernel writes."""
        _binding, launch, _ = self.plan({})
        read, written = launch.effects()
        self.fn.seen_writes.add(self, read, written)
        return EffectsModule(self, read, written)

    def plan(self, options: Mapping[str, object]) -> tuple[Binding, Launch, dict[int, object]]:
        """A launch on stand-ins, and the constants by position."""
        stand_ins, arguments, annotations = StandIns(self.constants, self.attrs), {}, {}
        for param in self.fn.params:
            spelling = "constexpr" if (param.num,) in self.constants else self.signature.get(param.name)
            is_defaulted = param.has_default and (param.num,) not in self.constants and spelling in (None, "constexpr")
            if spelling is None and not is_defaulted:
                raise CallError(f"'{param.name}' of {self.name} is neither in the signature nor among the constants")
            arguments[param.name] = param.default if is_defaulted else stand_ins.make((param.num,), spelling)
            annotations[param.name] = "constexpr" if is_defaulted else _annotation_for(spelling)
        binding = self.fn.bind_as(annotations)
        constants = {num: arguments[name] for num, name in enumerate(arguments) if annotations[name] == "constexpr"}
        return binding, binding.launcher.plan((), {**options, **arguments}, (1,)), constants


def _annotation_for(spelling: Any) -> object:
    if isinstance(spelling, tuple) or spelling.startswith("tensordesc"):
        return None
    return "constexpr" if spelling == "constexpr" else language.str_to_ty(spelling)


def _digest(*parts: object) -> str:
    import hashlib

    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Metadata(NamedTuple):
    name: str
    shared: int
    """At least 1, because estimates of occupancy divide by it."""
    num_warps: int
    num_stages: int
    num_ctas: int = 1


class _Stages(dict[str, Any]):
    def __missing__(self, stage: str) -> None:
        if stage != "cubin":
            raise KeyError(stage)
        raise CallError(
            "Tilewright's binaries take other arguments and grids than Triton's, so only it can launch them: "
            "AOTInductor and cpp_wrapper are not supported"
        )


class CompiledKernel:
    """A kernel with its constexprs and hints fixed. The first look at its code compiles it anew.

    PyTorch's compiler pickles its attributes but for `run`, and calls `_init_handles` in the process that gets them.
    """

    function = module = packed_metadata = None
    n_regs: int | None = None
    n_spills: int | None = None
    metadata: Metadata
    run: Any
    """Takes a grid's three sides, a stream's address, five values that it ignores, and every argument."""

    def __init__(self, src: ASTSource, arch: int, options: dict[str, Any]) -> None:
        self.src, self.name, self._arch, self._options, self.run = src, src.name, arch, options, None
        self._init_handles()
        threads, shared, finish = self.run.launch.compile_ahead(arch)
        self._binary = finish and _background.Job(self.name, finish)
        self.metadata = Metadata(self.name, max(shared, 1), max(threads // 32, 1), options.get("num_stages", 3))

    def _init_handles(self) -> None:
        if self.run is None:
            self.run = _relauncher(*self.src.plan(self._options), self.src.constants)

    @property
    def hash(self) -> str:
        return _digest(self.src.hash(), self._arch, self._options)

    def launch_metadata(self, grid: object, stream: object, *args: object) -> None:
        """It is for hooks, which are not called."""

    @functools.cached_property
    def _report(self) -> dict[str, Any]:
        self._init_handles()
        return {**self.run.launch.inspect(self._arch), "cubin": None}

    @property
    def asm(self) -> dict[str, Any]:
        """By stage: "ir" is tile IR and "source" is C or CUDA C++. A GPU has "schedule", "ptx" and, once launched, "cubin"."""
        names = ("ir", "schedule", "source", "ptx", "cubin")
        stages = {name: self._report[name] for name in names if self._report[name]}
        return (_Stages if "ptx" in stages else dict)(stages, ttir=stages["ir"], ttgir=stages["ir"])

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        """The result takes every argument by position, or else all but the constexprs.

        Its `stream` is the address of a CUDA stream, or a stream of PyTorch or CuPy. By default it is the current one.
        """
        self._init_handles()
        names, constants = self.src.fn.arg_names, self.run.constants

        def launch(*args: object, stream: object = None) -> None:
            if len(args) < len(names):
                rest = iter(args)
                args = tuple(constants[num] if num in constants else next(rest, None) for num in range(len(names)))
            sides = grid(dict(zip(names, args), **self._options)) if callable(grid) else grid
            address = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
            self.run(*sides_of(sides), address, *[None] * 5, *args)

        return launch


def _relauncher(binding: Binding, launch: Launch, constants: dict[int, object], by_path: Mapping[Path, object]) -> Any:
    def with_constants(value: Any, path: Path) -> object:
        if not isinstance(value, tuple):
            return constexpr(by_path[path]) if path in by_path and len(path) > 1 else value
        return like(value, (with_constants(item, (*path, index)) for index, item in enumerate(value)))

    def with_inner_constants(*given: object) -> None:
        native(*given[:9], *(with_constants(value, (num,)) for num, value in enumerate(given[9:])))

    native = Relauncher(launch, binding, constants)
    run = functools.partial(with_inner_constants if any(len(path) > 1 for path in by_path) else native.__call__)
    # The collector sees what this holds, and not what C++ would.
    vars(run).update(binding=binding, launch=launch, constants=constants)
    return run


class LaunchedKernel(CompiledKernel):
    """What a launch returns."""

    def __init__(self, binding: Binding, launch: Launch, arguments: dict[str, object]) -> None:
        self._binding, self._launch, self.fn, self._arch = binding, launch, binding.kernel, 0
        self.name = self.fn.__name__
        self._options = {name: value for name, value in arguments.items() if name not in self.fn.arg_names}
        self._constants = {param.num: unwrap(arguments[param.name]) for param in self.fn.params if param.is_constexpr}

    @functools.cached_property
    def src(self) -> ASTSource:  # type: ignore[override]
        return ASTSource(self.fn, {}, {(num,): value for num, value in self._constants.items()})

    @functools.cached_property
    def run(self) -> Any:
        # Given again, a constant may have another value.
        run = _relauncher(self._binding, self._launch, {}, {})
        run.constants = self._constants
        return run

    @functools.cached_property
    def _report(self) -> dict[str, Any]:
        return self._launch.inspect()

    @property
    def n_regs(self) -> int:  # type: ignore[override]
        """For each thread. It is at least 1."""
        return max(int(self._report["registers"]), 1)

    @property
    def n_spills(self) -> int:  # type: ignore[override]
        return int(self._report["spilled_bytes"]) // 4

    @property
    def metadata(self) -> Metadata:  # type: ignore[override]
        named = {self.fn.arg_names[num]: value for num, value in self._constants.items()} | self._options
        return Metadata(
            self.name,
            max(self._report["shared_bytes"], 1),
            max(self._report["threads"] // 32, 1),
            named.get("num_stages", 3),
        )


def compile(src: ASTSource, target: Any = None, options: Mapping[str, Any] | None = None) -> CompiledKernel:
    """Compiles for `target`, by default the current device. No GPU need be there.

    It returns while another thread makes the machine code. Options that mean nothing here are passed over.
    """
    if not isinstance(src, ASTSource):
        raise CallError("only an ASTSource can be compiled: files of Triton's IR are not supported")
    backend, arch = (target or driver.active.get_current_target())[:2]
    if backend not in ("cuda", "cpu"):
        raise CallError(f"the target's back end is {backend!r}, but must be 'cuda' or 'cpu'")
    known = {name: value for name, value in (options or {}).items() if name in OPTIONS}
    return CompiledKernel(src, int(arch) if backend == "cuda" else 0, known)
