"""The library's operators. A result is in the framework of the inputs, and on their device."""

from . import blocksparse as blocksparse
from ._attention import attention as attention
from ._conv import conv2d as conv2d
from ._copy import copy as copy
from ._copy import fill as fill
from ._experts import experts as experts
from ._gemm import gemm as gemm
from ._map import map as map
from ._map import reduce as reduce
from ._of_2021 import conv as conv
from ._of_2021 import matmul as matmul
from ._rows import cross_entropy as cross_entropy
from ._rows import layer_norm as layer_norm
from ._rows import log_softmax as log_softmax
from ._rows import rms_norm as rms_norm
from ._rows import softmax as softmax
from ._rows import softmin as softmin
from ._weights import PackedWeights as PackedWeights
from ._weights import pack_weights as pack_weights
from ._weights import quantize_fp8 as quantize_fp8
from ._weights import unpack_weights as unpack_weights
