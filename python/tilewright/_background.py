"""Threads on which NVRTC or the C compiler finishes what `compile` began, so that its caller can go on to the next kernel."""

import functools
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._core.compiled import call_before_environment_changes, parallel_jobs
from .errors import Error, _warn

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_unfinished: "set[Future[None]]" = set()
_submitting = threading.Lock()


def wait_for_all() -> None:
    for future in _unfinished.copy():
        future.exception()


def _before_fork() -> None:
    _submitting.acquire()
    wait_for_all()


def _after_fork_in_child() -> None:
    _pool.cache_clear()
    _unfinished.clear()
    _submitting.release()


@functools.cache
def _guard_threads() -> None:
    # A child would find NVRTC's locks held, and the pool without its threads.
    os.register_at_fork(before=_before_fork, after_in_parent=_submitting.release, after_in_child=_after_fork_in_child)
    # A compile reads the environment, which the C library may move when it changes.
    call_before_environment_changes(wait_for_all)


@functools.cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    # After that import, so that a fork takes our lock before the pools' own, as `Job` does.
    _guard_threads()
    return ThreadPoolExecutor(parallel_jobs(), "tilewright-compile")


def _warn_of_failure(name: str, work: Callable[[], None]) -> None:
    try:
        work()
    except Error as error:
        _warn(f"{name} was not compiled ahead of its launch: {error}")


class Job:
    """A failure is a warning. The kernel's launch then compiles again, and raises it."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self._future: Future[None] | None = None
        try:
            with _submitting:
                self._future = _pool().submit(_warn_of_failure, name, work)
                _unfinished.add(self._future)
        except RuntimeError:  # The main thread has ended, or the process has no room for another.
            work()
        else:
            self._future.add_done_callback(_unfinished.discard)

    def __reduce__(self) -> tuple[Any, ...]:
        """The process that unpickles a kernel looks for its binary on disk."""
        if self._future is not None:
            self._future.exception()
        return type(None), ()
