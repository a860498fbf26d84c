from collections.abc import Callable
from typing import Any

from .errors import CallError

# What a launch may name beside the kernel's parameters. The numbers are those of `Option` in jit.cpp.
OPTIONS = {
    "num_warps": 1,
    "num_stages": 2,
    "enable_fp_fusion": 3,
    "launch_cooperative_grid": 4,
    "debug": 5,
    "ptx_options": 6,
    "schedule": 7,
    "constant_tensors": 8,
    # Hints for NVIDIA's and AMD's GPUs.
    **dict.fromkeys(
        [
            "num_ctas",
            "maxnreg",
            "clc",
            "sched4reg",
            "min_shared_mem",
            "ptx_version",
            "waves_per_eu",
            "matrix_instr_nonkdim",
            "kpack",
        ],
        0,
    ),
    # The device of the launch decides these.
    **dict.fromkeys(["arch", "backend_name", "warp_size"], 0),
    # These permit what never happens here: starting before the last kernel's stores, and flushing in libdevice.
    **dict.fromkeys(["launch_pdl", "enable_reflect_ftz"], 0),
    # These set up what does not exist here: `extern` functions, and asserts that integers do not wrap.
    **dict.fromkeys(["extern_libs", "sanitize_overflow"], 0),
}


class Unstated(int):
    """A default that can be told from the same number given. For a hint, the compiler then makes its own choice."""


class Config:
    """One candidate for the autotuner: values of constexprs, and hints. `pre_hook` gets each launch's arguments."""

    def __init__(
        self,
        kwargs: dict[str, Any],
        num_warps: int = Unstated(4),
        num_stages: int = Unstated(3),
        num_ctas: int = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], object] | None = None,
        ir_override: str | None = None,
    ) -> None:
        if ir_override is not None:
            raise CallError(f"'ir_override' is {ir_override!r}, but a kernel cannot be replaced by a file of IR")
        self.kwargs = kwargs
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook
        self.ir_override = ir_override

    def all_kwargs(self) -> dict[str, Any]:
        hints = (
            ("num_warps", self.num_warps),
            ("num_ctas", self.num_ctas),
            ("num_stages", self.num_stages),
            ("maxnreg", self.maxnreg),
        )
        named = dict(self.kwargs)
        for name, value in hints:
            if value is not None and not (type(value) is Unstated and name in named):
                named[name] = value
        return named

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        return hash((frozenset(self.kwargs), self.num_warps, self.num_stages))

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())

    def __repr__(self) -> str:
        return f"Config({self.kwargs}, num_warps={self.num_warps}, num_stages={self.num_stages})"
