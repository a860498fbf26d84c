"""Runs a Python program with Tilewright standing in for Triton, or compared with it."""

import os
import runpy
import sys

from . import _dropin
from .errors import CallError

_USAGE = """\
usage: python -m tilewright [OPTION...] SCRIPT [ARGUMENT...]
       python -m tilewright [OPTION...] -m MODULE [ARGUMENT...]

Runs the program so that `import triton` gives Tilewright, in its child processes too.

  --compare            Runs it on the real Triton instead, and tries each kernel on Tilewright too, on copies of its
                       buffers. At exit a table gives the differences and the times.
  --compare-out FILE   The same, and saves the table as JSON, with what each kernel's lines became."""


def _take_options(words: list[str]) -> tuple[bool, str | None]:
    """Removes them from `words`. Returns whether to compare, and the file for the table."""
    compares, out = False, None
    while words and (words[0] == "--compare" or words[0].partition("=")[0] == "--compare-out"):
        option, has_value, value = words.pop(0).partition("=")
        compares = True
        if option == "--compare-out":
            out = value if has_value or not words else words.pop(0)
            # A forgotten name must not make the script the file that is overwritten.
            if not out or out.startswith("-") or out.endswith(".py"):
                raise CallError("--compare-out needs the name of a file to write, such as kernels.json")
    return compares, out


def _prepare(words: list[str]) -> bool | None:
    """Returns whether the program is a module, or None if none is named."""
    compares, out = _take_options(words)
    is_module = words[:1] == ["-m"]
    sys.argv = words[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        return None
    if not is_module and not os.path.exists(sys.argv[0]):
        raise CallError(f"there is no file {sys.argv[0]}")

    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    if compares:
        from . import _compare

        _compare.start(out)
    else:
        _dropin.install()
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_dropin.PATH, os.environ.get("PYTHONPATH")]))
    return is_module


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    try:
        is_module = _prepare(words)
    except CallError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if is_module is None:
        print(_USAGE, file=sys.stderr)
        return 2
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
