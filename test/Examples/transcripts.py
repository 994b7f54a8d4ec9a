# RUN: %python %s %source/docs/tutorial.md
# RUN: %python %s %source/docs/sparse.md
# RUN: %python %s %source/README.md
# RUN: %python %s %source/docs/tools.md
# RUN: %python %s %source/docs/python.md
# RUN: %python %s %source/docs/architecture.md
# RUN: %python %s %source/docs/differentiation.md
# RUN: %python %s %source/docs/batching.md
# RUN: %python %s %source/docs/jacobians.md
# RUN: %python %s %source/docs/upstream.md
# RUN: %python %s %source/docs/buffers.md
# RUN: %python %s %source/docs/mathematics.md
# RUN: %python %s %source/docs/migrating.md
# RUN: %python %s %source/docs/processes.md
# RUN: %python %s %source/docs/gpu.md
# RUN: %python %s %source/docs/limits.md
"""Follows a page of the docs as a reader would.

A block that starts with `// NAME.mlir` or `# NAME.py` is saved under that name. In a `console` block,
each `$ command` must print what follows it, and numbers may differ in their last digits. A line `...`
stands for any lines, and `...` within a line for any text.
"""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

from commands import scratch_folder, write

NUMBER = r"(-?\d+\.\d+(?:e[-+]\d+)?)"


def line_matches(printed, shown):
    if "..." in shown:
        return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed) is not None
    got, want = re.split(NUMBER, printed), re.split(NUMBER, shown)
    numbers = zip(map(float, got[1::2]), map(float, want[1::2]), strict=True)
    return got[::2] == want[::2] and all(math.isclose(*pair, rel_tol=1e-5) for pair in numbers)


def matches(printed, shown):
    """Compares lists of lines."""
    if shown and shown[0].strip() == "...":
        return any(matches(printed[i:], shown[1:]) for i in range(len(printed) + 1))
    if not printed or not shown:
        return printed == shown
    return line_matches(printed[0], shown[0]) and matches(printed[1:], shown[1:])


def follow(page):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    count = 0
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page):
        if name := re.match(r"(?://|#) (\S+\.(?:mlir|py))\n", block):
            write(name[1], block)
        if language != "console":
            continue
        for command, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block):
            options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = subprocess.run(["bash", "-c", command.replace("python3 ", "env $FOR_PYTHON python3 ")], env=environment, **options)
            printed = process.stdout.rstrip().splitlines()
            assert matches(printed, shown.splitlines()), f"$ {command}\n{process.stdout}"
            assert process.returncode == ("error:" in shown), process
            count += 1
    assert count, "the page has no commands"


page = Path(sys.argv[1]).read_text()
with scratch_folder():
    follow(page)
