# RUN: %python %s %source/docs/dialect.md
"""The page's examples are valid."""

import re
import sys
from pathlib import Path

from commands import succeeds

examples = re.findall(r"```mlir\n(.*?)```", Path(sys.argv[1]).read_text(), re.S)
assert examples
for example in examples:
    succeeds("autodiff-opt", input=example)
