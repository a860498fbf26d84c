"""With this folder on the path, a new process that imports Triton gets Tilewright."""

from typing import TYPE_CHECKING, Any

import tilewright

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


tilewright.install_as_triton()
