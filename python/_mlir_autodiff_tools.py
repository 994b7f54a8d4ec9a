# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The commands that pip puts on the PATH. Each becomes the package's program of the same name.

This is outside of the package, because importing that loads NumPy and the compiler.
"""

import os
import sys
from functools import partial


def become(name: str) -> None:
    path = os.path.join(os.path.dirname(__file__), "mlir_autodiff", "bin", name)
    os.execv(path, [path, *sys.argv[1:]])


compile = partial(become, "autodiff-compile")
opt = partial(become, "autodiff-opt")
run = partial(become, "autodiff-run")
