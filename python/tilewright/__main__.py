"""Runs a Python program with Tilewright standing in for Triton."""

import os
import runpy
import sys

from . import _dropin

_USAGE = """\
usage: python -m tilewright SCRIPT [ARGUMENT...]
       python -m tilewright -m MODULE [ARGUMENT...]

Runs the program so that `import triton` gives Tilewright, in its child processes too."""


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    is_module = words[:1] == ["-m"]
    sys.argv = words[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        print(_USAGE, file=sys.stderr)
        return 2
    if not is_module and not os.path.exists(sys.argv[0]):
        print(f"error: there is no file {sys.argv[0]}", file=sys.stderr)
        return 2

    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    _dropin.install()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_dropin.PATH, os.environ.get("PYTHONPATH")]))
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
