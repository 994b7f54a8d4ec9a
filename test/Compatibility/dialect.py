# RUN: %python %s %S/Inputs
"""What each version of the dialect stored still opens, and means the same."""

import re
import sys
from pathlib import Path

from commands import refuses, scratch_folder, succeeds, write
from op_examples import read_reference

stored = sorted(Path(sys.argv[1]).glob("version*.mlir"))
covered = set()
for text in stored:
    files = text, text.with_suffix(".mlirbc")
    generic = [succeeds("autodiff-opt", file, "--mlir-print-op-generic") for file in files]
    assert generic[0] == generic[1]
    covered |= set(re.findall(r'"autodiff\.(\w+)"', generic[0]))
    for file in files:
        assert re.findall(r"= (\d+)", succeeds("autodiff-run", file, "--input=2")) == ["8", "64", "256"]

# A new op needs a new pair of files.
assert covered == read_reference()[0].keys()

with scratch_folder():
    succeeds("autodiff-opt", stored[-1], "--emit-bytecode", "-o", "now.mlirbc")
    # The section of a dialect's version has the number 7 and one byte. 1 is encoded as 3, and 9 as 19.
    before, mark, after = Path("now.mlirbc").read_bytes().partition(b"\7\3\3")
    assert mark
    refuses("version 9 of the autodiff dialect.*up to 1", "autodiff-run", write("later.mlirbc", before + b"\7\3\x13" + after))
