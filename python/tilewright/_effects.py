"""What a kernel reads and writes, in the form in which PyTorch looks for that: a module of Triton's IR to walk."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple


class SeenWrites:
    """By position, the parameters that a kernel writes, over all the calls that PyTorch has asked about."""

    def __init__(self) -> None:
        self._written: set[int] = set()
        self._updated: set[int] = set()
        self._not_tensors: set[int] = set()

    def add(self, src: Any, read: Collection[int], written: Collection[int]) -> None:
        tensors = {param.num for param in src.fn.params if str(src.signature.get(param.name)).startswith("*")}
        self._not_tensors |= set(range(len(src.fn.params))) - tensors
        self._written |= tensors.intersection(written)
        self._updated |= tensors.intersection(written, read)

    def to_restore(self, named: Collection[int]) -> list[int]:
        """PyTorch cannot restore an argument that is None, so an optional one is listed only if it is read too."""
        return sorted(self._updated | (self._written.union(named) - self._not_tensors))


class _Node(NamedTuple):
    """A value, a region, or a block with its arguments. PyTorch only tells them apart."""

    number: int
    arguments: int = 0

    def id(self) -> int:
        return self.number

    def get_num_arguments(self) -> int:
        return self.arguments

    def get_argument(self, index: int) -> "_Node":
        return _Node(index)

    def get_parent(self) -> "_Node":
        return _BODY


_BODY = _Node(-1)


class _Operation(NamedTuple):
    name: str
    block: _Node | None
    operands: Sequence[int] = ()
    symbol: str = ""
    """Of a function, which alone has a region."""

    def get_name(self) -> str:
        return self.name

    def get_block(self) -> _Node | None:
        return self.block

    def get_num_operands(self) -> int:
        return len(self.operands)

    def get_operand(self, index: int) -> _Node:
        return _Node(self.operands[index])

    def get_num_results(self) -> int:
        return 0

    def get_num_regions(self) -> int:
        return int(bool(self.symbol))

    def get_region(self, index: int) -> _Node:
        return _BODY

    def get_str_attr(self, name: str) -> str:
        return self.symbol


class EffectsModule:
    """One function, which loads from and stores to its parameters and does nothing else."""

    def __init__(self, src: Any, read: Collection[int], written: Collection[int]) -> None:
        accesses, count = [], 0
        for param in src.fn.params:
            spelling = src.signature.get(param.name, "constexpr")
            if (param.num,) in src.constants:
                continue
            # A single store would invite PyTorch to rewrite the kernel's text.
            names = ["tt.load"] * (param.num in read) + ["tt.store"] * 2 * (param.num in written)
            accesses += [(name, [count]) for name in names]
            # A descriptor has a size and a stride for each axis too.
            is_descriptor = isinstance(spelling, str) and spelling.startswith("tensordesc")
            count += 3 + 2 * spelling.count(",") if is_descriptor else 1
        block = _Node(-2, count)
        self._operations = [_Operation(name, block, operands) for name, operands in [*accesses, ("tt.return", [])]]
        self._operations.append(_Operation("tt.func", None, symbol=src.name))

    def verify(self) -> bool:
        return True

    def walk(self, visit: Callable[[_Operation], object]) -> None:
        for operation in self._operations:
            visit(operation)
