# RUN: %python %s %source
"""The build refuses an include of a layer that is not declared."""

import sys
from pathlib import Path

from commands import scratch_folder, start, write

SCRIPT = Path(sys.argv[1], "cmake/CheckLayers.cmake")


def check(layer, included):
    for folder in "Low", "High":
        Path("lib", folder).mkdir(parents=True, exist_ok=True)
        write(f"lib/{folder}/a.cpp", f'#include "{included}"\n' * (folder == layer))
    return start("cmake", "-D", f"ROOT={Path.cwd()}", "-D", "TABLE=table.cmake", "-P", SCRIPT)


with scratch_folder():
    write("table.cmake", "set(layers Low High)\nset(allowed_Low Low)\nset(allowed_High High Low)\n")
    assert check("High", "autodiff/Low/a.h").returncode == 0
    for included in "autodiff/High/a.h", "../High/a.h":
        process = check("Low", included)
        assert process.returncode == 1 and "lib/Low/a.cpp includes" in process.stderr, process
