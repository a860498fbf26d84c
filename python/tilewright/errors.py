"""What the package raises and warns."""

import sys
import warnings


class Error(Exception):
    """The base of the library's errors. After any of them the library is still usable."""


class CallError(Error, ValueError, TypeError):
    """A mistake in a call: the message names the argument, what was given and what fits."""


class KernelError(Error, ValueError):
    """A mistake in a kernel or an expression. The message starts with its place."""

    def __init__(self, message: str, file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.column = column


class OutOfResources(KernelError):
    """A kernel that is sound, but needs more of the resource `name` than the device has. The tuner skips it."""

    def __init__(
        self, required: int, limit: int, name: str, message: str = "", file: str = "", line: int = 0, column: int = 0
    ) -> None:
        super().__init__(
            message or f"out of {name}: {required} is needed, and the limit is {limit}", file, line, column
        )
        self.required = required
        self.limit = limit
        self.name = name

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.required, self.limit, self.name, str(self), self.file, self.line, self.column)


class BackendError(Error, RuntimeError):
    """A fault of the driver or the toolchain."""


class InternalError(Error, RuntimeError):
    """A bug in the library."""


class TilewrightWarning(UserWarning):
    """The category of the library's warnings."""


def _warn(message: str) -> None:
    warnings.warn(message, TilewrightWarning, stacklevel=2)


def _print(line: str) -> None:
    # A notebook shows only what goes through sys.stdout.
    sys.stdout.write(line + "\n")
