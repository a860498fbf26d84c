import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from torch import Tensor

Step: TypeAlias = Callable[[], Sequence[Tensor]]
"""Launches the kernels, and returns their results. A second call gives the same."""

Idiom: TypeAlias = tuple[Callable[[], object], Tensor, Tensor]
"""A launch, its output, and what that should hold after one launch."""


class Workload(NamedTuple):
    step: Step
    expected: Tensor | None = None


WORKLOADS: dict[str, Callable[[], Workload]] = {}


def workload(**variants: tuple[object, ...]) -> Callable[[Callable[..., Step]], None]:
    """Registers a function that makes inputs and returns a step. A variant is a suffix of its name, with arguments."""

    def register(make: Callable[..., Step]) -> None:
        def build(*arguments: object) -> Workload:
            return Workload(make(*arguments))

        for suffix, arguments in (variants or {"": ()}).items():
            WORKLOADS[make.__name__ + suffix] = functools.partial(build, *arguments)

    return register


def idiom(make: Callable[[], Idiom]) -> None:
    """Registers `run_NAME`, which drives the kernel NAME, as `idiom_NAME`."""

    def build() -> Workload:
        launch, out, expected = make()
        return Workload(returning(launch, out), expected)

    WORKLOADS[make.__name__.replace("run_", "idiom_", 1)] = build


def returning(launch: Callable[[], object], *outputs: Tensor) -> Step:
    """The step of a launcher that writes into tensors that it is given."""

    def step() -> Sequence[Tensor]:
        launch()
        return outputs

    return step
