"""`python -m tilewright --compare`: a program runs on the real Triton, and its kernels are tried on Tilewright too."""

import atexit
import contextlib
import importlib.util
import os
import sys

from .. import _dropin
from ..errors import CallError
from . import report
from .launches import Recorder


def start(out: str | None) -> None:
    """Triton is left for the program to import, which may first set the variables that Triton reads."""
    spec = importlib.util.find_spec("triton")
    if spec is None or spec.origin is None or os.path.dirname(spec.origin) == _dropin.PATH:
        raise CallError("--compare needs the real Triton, which this Python does not find: pip install triton")
    path = None if out is None else os.path.abspath(out)
    if path and (
        os.path.isdir(path) or not os.access(path if os.path.exists(path) else os.path.dirname(path), os.W_OK)
    ):
        raise CallError(f"--compare-out cannot write {out}")
    recorder = Recorder(explains=path is not None)
    recorder.install()
    # The first to be registered runs last: after the program's threads, and after its own handlers.
    atexit.register(_finish, recorder, path)


def _finish(recorder: Recorder, path: str | None) -> None:
    if not recorder.is_own_process():
        return
    rows = recorder.finish()
    messages = [report.table(rows)]
    if path is not None:
        try:
            report.save(rows, path)
        except OSError as error:
            messages.append(f"error: --compare-out cannot write {path}: {error.strerror}")
    # So that the table comes last where both streams go to one file.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()
    print("", *messages, sep="\n", file=sys.__stderr__)
