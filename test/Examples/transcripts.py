# RUN: %python %s %source/docs/tutorial.md
# RUN: %python %s %source/docs/sparse.md
# RUN: %python %s %source/README.md
# RUN: %python %s %source/docs/tools.md
# RUN: %python %s %source/docs/python.md
"""Follows a page of the docs as a reader would.

A block that starts with `// NAME.mlir` or `# NAME.py` is saved under that name. In a `console` block,
each `$ command` must print what follows it, where a line `...` stands for any lines, and numbers may
differ in their last digits.
"""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

from commands import scratch_folder, write

NUMBER = r"(-?\d+\.\d+(?:e[-+]\d+)?)"


def matches(printed, shown):
    """Compares lists of lines."""
    if shown[:1] == ["..."]:
        return any(matches(printed[i:], shown[1:]) for i in range(len(printed) + 1))
    if not printed or not shown:
        return printed == shown
    got, want = re.split(NUMBER, printed[0]), re.split(NUMBER, shown[0])
    numbers = zip(map(float, got[1::2]), map(float, want[1::2]), strict=True)
    close = got[::2] == want[::2] and all(math.isclose(*pair, rel_tol=1e-5) for pair in numbers)
    return close and matches(printed[1:], shown[1:])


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
