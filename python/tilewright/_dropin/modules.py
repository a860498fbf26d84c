"""Triton's tree of modules, filled with Tilewright's objects."""

import functools
import importlib.machinery
import types
from typing import Any

from .. import (
    _arithmetic,
    _autotuner,
    _compiled,
    _driver,
    _jit,
    _signatures,
    _tile_c,
    _values,
    _wrappers,
    errors,
    language,
    ops,
    testing,
)
from .._core.jit import reported_version
from ..language import _builtins, _decorators, extra, math, target_info
from . import backend, knobs, mxfp, ragged_tma


class NeverMade:
    """For `isinstance` tests against classes of Triton that have no counterpart here."""


class NeverRaised(errors.Error):
    """Likewise, for `except`."""


def set_allocator(allocator: object) -> None:
    """Triton takes memory from it for descriptors that are made in kernels. Tilewright needs none."""


def _named(module: object, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


def _contents() -> dict[str, dict[str, Any]]:
    compile_errors = dict.fromkeys(
        ("CompilationError", "CompileTimeAssertionFailure", "UnsupportedLanguageConstruct"), errors.KernelError
    )
    run_errors = {
        "TritonError": errors.Error,
        "OutOfResources": errors.OutOfResources,
        "AutotunerError": errors.CallError,
        "PTXASError": errors.BackendError,
        "InterpreterError": NeverRaised,
    }
    jit = (
        _named(_jit, "jit JITFunction KernelInterface KernelParam")
        | _named(_decorators, "constexpr_function ConstexprFunction")
        | _named(_signatures, "mangle_type")
        | _named(backend, "native_specialize_impl")
        | _named(_wrappers, "MockTensor TensorWrapper reinterpret")
        | {"JITCallable": _values.JITCallable, "driver": _driver.driver}
    )
    autotuner = _named(_autotuner, "Autotuner Config Heuristics KernelInterface autotune heuristics") | run_errors
    compiler = (
        _named(_compiled, "ASTSource CompiledKernel compile") | {"make_backend": backend.Backend} | compile_errors
    )
    drivers = {"nvidia": _driver.Driver, "cpu": _driver.CpuDriver}
    backends = {name: types.SimpleNamespace(compiler=backend.Backend, driver=each) for name, each in drivers.items()}
    of_2021 = _named(_tile_c, "kernel config read")
    top = (
        _named(_arithmetic, "cdiv next_power_of_2")
        | _named(_decorators, "aggregate must_use_result")
        | _named(_compiled, "compile")
        | {"TritonError": errors.Error}
        | {
            "__version__": reported_version(),
            "__tilewright__": True,
            "set_allocator": set_allocator,
        }
    )
    return {
        "triton": jit | autotuner | compile_errors | of_2021 | top,
        "triton._C": {},
        "triton._C.libtriton": {},
        "triton._C.libtriton.ir": {"context": object, "load_dialects": lambda context: None},
        "triton._utils": _named(backend, "find_paths_if get_iterable_path"),
        "triton.backends": {"backends": backends, "BaseBackend": backend.Backend, "DriverBase": _driver.Driver},
        "triton.backends.compiler": {"GPUTarget": _driver.GPUTarget, "BaseBackend": backend.Backend},
        "triton.compiler": compiler,
        "triton.compiler.compiler": compiler,
        "triton.compiler.errors": compile_errors,
        "triton.errors": {"TritonError": errors.Error},
        "triton.experimental": {},
        "triton.runtime": jit | autotuner,
        "triton.runtime._allocation": {"set_allocator": set_allocator, "NullAllocator": NeverMade},
        "triton.runtime.autotuner": autotuner | {"driver": _driver.driver},
        "triton.runtime.cache": dict.fromkeys(("CacheManager", "FileCacheManager"), NeverMade)
        | _named(backend, "triton_key"),
        "triton.runtime.driver": {"driver": _driver.driver, "active": _driver.driver.active},
        "triton.runtime.errors": run_errors,
        "triton.runtime.interpreter": {"InterpretedFunction": NeverMade},
        "triton.runtime.jit": jit,
        "triton.tools": {},
        "triton.tools.tensor_descriptor": {"TensorDescriptor": _wrappers.TensorDescriptor},
    }


_ALIASES = {
    "triton.knobs": knobs,
    "triton.ops": ops,
    "triton.ops.blocksparse": ops.blocksparse,
    "triton.testing": testing,
    "triton.tools.mxfp": mxfp,
    "triton.tools.ragged_tma": ragged_tma,
    **dict.fromkeys(
        ("triton.language", "triton.language.core", "triton.language.standard", "triton.language.random"), language
    ),
    "triton.language.math": math,
    "triton.language.libdevice": extra.libdevice,
    "triton.language.target_info": target_info,
    "triton.language.extra": extra,
    "triton.language.extra.libdevice": extra.libdevice,
    "triton.language.extra.cuda": extra.cuda,
    "triton.language.extra.cuda.libdevice": extra.libdevice,
}


def _refuse(module: str, name: str) -> None:
    raise _builtins.missing(module, name)


def make_all(origin: str) -> dict[str, types.ModuleType]:
    """For `sys.modules`. The packages have no folders, so importing any other part of Triton fails as it should."""
    made: dict[str, types.ModuleType] = {}
    for name, contents in _contents().items():
        spec = importlib.machinery.ModuleSpec(name, None, origin=origin, is_package=True)
        made[name] = types.ModuleType(name)
        vars(made[name]).update(contents, __spec__=spec, __path__=[], __file__=origin, __package__=name)
        vars(made[name])["__getattr__"] = functools.partial(_refuse, name)
    for name, module in (made | _ALIASES).items():
        parent, _, own = name.rpartition(".")
        if parent in made and name != "triton.runtime.driver":
            setattr(made[parent], own, module)
    return made | _ALIASES
