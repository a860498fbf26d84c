from .._builtins import Builtin as _Builtin
from . import libdevice

__all__ = ["gdc_launch_dependents", "gdc_wait", "globaltimer", "libdevice", "num_threads", "num_warps", "smid"]

globaltimer = _Builtin("tl.extra.cuda.globaltimer")
smid = _Builtin("tl.extra.cuda.smid")
num_threads = _Builtin("tl.extra.cuda.num_threads")
num_warps = _Builtin("tl.extra.cuda.num_warps")
gdc_wait = _Builtin("tl.extra.cuda.gdc_wait")
gdc_launch_dependents = _Builtin("tl.extra.cuda.gdc_launch_dependents")

# They convert float8e4b15, so a kernel that calls one is refused.
convert_custom_float8_sm70 = _Builtin("tl.extra.cuda.convert_custom_float8_sm70")
convert_custom_float8_sm80 = _Builtin("tl.extra.cuda.convert_custom_float8_sm80")
