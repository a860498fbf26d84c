from typing import Any


def cdiv(x: Any, div: Any) -> Any:
    """Division, rounded up."""
    return (x + div - 1) // div


def next_power_of_2(n: int) -> int:
    """The least power of two that is at least `n`; as in Triton, 0 for 0."""
    return 1 << (int(n) - 1).bit_length() if n > 0 else 0
