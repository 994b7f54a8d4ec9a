# RUN: %python %s %source
"""FetchContent builds the last commit from a git URL. It is no unity build, so it finds a missing include."""

import sys

from commands import scratch_folder
from consumers import check_toy

with scratch_folder():
    check_toy(f"-DAUTODIFF_GIT=file://{sys.argv[1]}", "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=NEVER",
              "-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22")
