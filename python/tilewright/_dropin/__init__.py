"""Makes `import triton` give this package."""

import os
import sys

from . import distribution, gluon, modules

PATH = os.path.join(os.path.dirname(__file__), "path")
"""It holds a module named "triton"."""


def install() -> None:
    if getattr(sys.modules.get("triton"), "__tilewright__", False):
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        del sys.modules[name]
    sys.modules.update(modules.make_all(os.path.join(PATH, "triton.py")))
    sys.meta_path[:0] = [gluon.Finder(), distribution.Finder()]
    # The children that multiprocessing spawns inherit the path.
    if PATH not in sys.path:
        sys.path.insert(min(1, len(sys.path)), PATH)
    # PyTorch would start its compile workers with its own folder first, where the real Triton may be.
    path = os.environ.get("TORCH_CUSTOM_PYTHONPATH") or os.pathsep.join(sys.path)
    os.environ["TORCH_CUSTOM_PYTHONPATH"] = path if path.startswith(PATH) else os.pathsep.join([PATH, path])
