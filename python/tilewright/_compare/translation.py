"""Lets the compiler read a kernel whose program has imported the real Triton."""

import functools
import sys
import types
from typing import Any

from .. import language
from .._dropin import modules
from .._jit import JITFunction
from .._values import Translator
from .signature import option_of

_stand_ins = functools.cache(lambda: modules.make_all(__file__))


def _is_kernel(value: object) -> bool:
    return any(base.__name__ in ("JITFunction", "InterpretedFunction") for base in type(value).__mro__)


def _counterpart(definition: Any) -> object:
    """Of a function or a class of Triton's own: what has that name in the nearest module that stands for its own."""
    module, name = getattr(definition, "__module__", None), getattr(definition, "__name__", None)
    while isinstance(module, str) and isinstance(name, str) and module.partition(".")[0] == "triton":
        if module in _stand_ins():
            return getattr(_stand_ins()[module], name, None)
        module = module.rpartition(".")[0]
    return None


def our_type(theirs: Any) -> language.dtype:
    if theirs.is_ptr():
        return language.pointer_type(our_type(theirs.element_ty))
    if theirs.is_block():
        return language.block_type(our_type(theirs.element_ty), theirs.shape)
    return language.dtype(theirs.name)


def _for_triton(value: Any) -> Any:
    """An argument of one of the program's functions, which compares it with the real Triton's objects."""
    tl = sys.modules["triton.language"]
    if isinstance(value, language.pointer_type):
        return tl.pointer_type(_for_triton(value.element_ty))
    if isinstance(value, language.block_type):
        return tl.block_type(_for_triton(value.element_ty), list(value.shape))
    if isinstance(value, language.dtype):
        return tl.dtype(value.name)
    if type(value) in (tuple, list):
        return type(value)(map(_for_triton, value))
    return value.original if isinstance(value, Twin) else value


class _Translator(Translator):
    def __init__(self) -> None:
        super().__init__()
        self._twins: dict[int, Twin] = {}

    def express(self, value: Any, is_watched: bool = True) -> str:
        return super().express(self._ours(value), is_watched)

    def argument(self, value: Any, name: str, is_constexpr: bool) -> tuple[Any, ...]:
        return super().argument(self._ours(value), name, is_constexpr)

    def call(self, number: int, args: tuple[object, ...], named: dict[str, object]) -> str:
        if str(getattr(self._objects[number], "__module__", "")).partition(".")[0] != "tilewright":
            args, named = _for_triton(args), {name: _for_triton(value) for name, value in named.items()}
        return super().call(number, args, named)

    def _ours(self, value: Any) -> Any:
        tl = sys.modules["triton.language"]
        if isinstance(value, tl.constexpr):
            return language.constexpr(self._ours(value.value))
        if isinstance(value, tl.dtype):
            return our_type(value)
        if isinstance(value, tl.PropagateNan):
            return language.PropagateNan[value.name]
        if isinstance(value, types.ModuleType):
            return _stand_ins().get(value.__name__, value)
        if isinstance(value, JITFunction) or not callable(value):
            return value
        if not _is_kernel(value):
            return _counterpart(value) or value
        if id(value) not in self._twins:
            self._twins[id(value)] = Twin(value)
        return _counterpart(value.fn) or self._twins[id(value)]


class Twin(JITFunction):
    """Our kernel for one of the real Triton's."""

    translator_type = _Translator
    may_interpret = False
    """TRITON_INTERPRET is for the real Triton, which has no other way to run on a CPU."""

    def __init__(self, original: Any) -> None:
        options = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
        super().__init__(original.fn, **{name: option_of(original, name) for name in options})
        self.original = original
        # The program may have edited it. The interpreter keeps no text.
        if hasattr(original, "src") and original.src.split() != self.src.split():
            self.src = original.src
