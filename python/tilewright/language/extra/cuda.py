from .._builtins import Builtin as _Builtin
from . import libdevice

__all__ = ["gdc_launch_dependents", "gdc_wait", "libdevice"]

gdc_wait = _Builtin("tl.extra.cuda.gdc_wait")
gdc_launch_dependents = _Builtin("tl.extra.cuda.gdc_launch_dependents")
