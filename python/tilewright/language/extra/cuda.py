from .._builtins import Builtin as _Builtin
from . import libdevice

__all__ = ["gdc_launch_dependents", "gdc_wait", "globaltimer", "libdevice", "smid"]

globaltimer = _Builtin("tl.extra.cuda.globaltimer")
smid = _Builtin("tl.extra.cuda.smid")
gdc_wait = _Builtin("tl.extra.cuda.gdc_wait")
gdc_launch_dependents = _Builtin("tl.extra.cuda.gdc_launch_dependents")
