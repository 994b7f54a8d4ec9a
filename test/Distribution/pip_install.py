# RUN: %python %s %source
"""pip builds the last commit from a git URL."""

import sys

from commands import scratch_folder
from consumers import check_pip

with scratch_folder():
    check_pip(f"git+file://{sys.argv[1]}")
