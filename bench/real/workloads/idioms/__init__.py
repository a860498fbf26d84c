"""Small kernels, each with one habit of real code that a compiler can get wrong.

Their tiles, warps and stages are part of each idiom: they are what authors write.
"""

from . import dot_control, dot_edges, dot_operands, dot_schedules, dot_vectors, instructions, large_tiles, waiting_loads

__all__ = [
    "dot_control",
    "dot_edges",
    "dot_operands",
    "dot_schedules",
    "dot_vectors",
    "instructions",
    "large_tiles",
    "waiting_loads",
]
