"""The library's operators. A result is in the framework of the inputs, and on their device."""

from ._gemm import gemm as gemm
