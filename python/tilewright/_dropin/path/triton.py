"""With this folder on the path, a new process that imports Triton gets Tilewright."""

import tilewright

tilewright.install_as_triton()
