"""Threads on which NVRTC or the C compiler finishes what `compile` began, so that its caller can go on to the next kernel."""

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_unfinished: "set[Future[None]]" = set()


@functools.cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(len(os.sched_getaffinity(0)), "tilewright-compile")


class Job:
    """An error in it is dropped, because the kernel's launch then compiles again and raises it."""

    def __init__(self, work: Callable[[], None]) -> None:
        try:
            self._future: Future[None] | None = _pool().submit(work)
        except RuntimeError:  # The main thread has ended, or the process has no room for another.
            self._future = None
            work()
        else:
            _unfinished.add(self._future)
            self._future.add_done_callback(_unfinished.discard)

    def __reduce__(self) -> tuple[Any, ...]:
        """The process that unpickles a kernel looks for its binary on disk."""
        if self._future is not None:
            self._future.exception()
        return type(None), ()


def wait_for_all() -> None:
    for future in _unfinished.copy():
        future.exception()


# A child would find NVRTC's locks held, and the pool without its threads.
os.register_at_fork(before=wait_for_all, after_in_child=_pool.cache_clear)
