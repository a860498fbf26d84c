"""The library's operators. A result is in the framework of the inputs, and on their device."""

from ._gemm import gemm as gemm
from .rows import cross_entropy as cross_entropy
from .rows import layer_norm as layer_norm
from .rows import log_softmax as log_softmax
from .rows import rms_norm as rms_norm
from .rows import softmax as softmax
from .rows import softmin as softmin
