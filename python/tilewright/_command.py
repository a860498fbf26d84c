"""The `tilewright` command of an installed package, which is the C++ tool."""

import glob
import os
import sys

from ._driver import nvrtc_folders


def main() -> None:
    tool = os.path.join(os.path.dirname(__file__), "bin", "tilewright")
    if not os.path.exists(tool):
        sys.exit(
            "error: this package was built without the command. Install CLI11 (libcli11-dev), and then the package again."
        )
    for folder in nvrtc_folders():
        for library in glob.glob(f"{glob.escape(folder)}/libnvrtc.so.*"):
            os.environ.setdefault("TILEWRIGHT_NVRTC", library)
    os.execv(tool, ["tilewright", *sys.argv[1:]])
