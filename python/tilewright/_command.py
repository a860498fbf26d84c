"""The `tilewright` command of an installed package, which is the C++ tool."""

import os
import sys

from ._driver import nvrtc_folders


def main() -> None:
    tool = os.path.join(os.path.dirname(__file__), "bin", "tilewright")
    if not os.path.exists(tool):
        sys.exit(
            "error: this package was built without the command. Install CLI11 (libcli11-dev), and then the package again."
        )
    if folders := list(filter(os.path.isdir, nvrtc_folders())):
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [*folders, os.environ.get("LD_LIBRARY_PATH")]))
    os.execv(tool, ["tilewright", *sys.argv[1:]])
