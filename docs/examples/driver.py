# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the examples share: they hand NumPy arrays to the command-line tools."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

BUILT_TOOLS = Path(__file__).resolve().parents[2] / "build" / "bin"


def find(tool: str) -> str:
    """The path of a tool, from PATH or else from build/bin."""
    program = shutil.which(tool) or shutil.which(tool, path=BUILT_TOOLS)
    if not program:
        sys.exit(f"error: {tool} is not built; run tools/quickstart build")
    return program


def call(tool: str, *arguments: str | Path) -> str:
    """Runs a tool, and returns what it prints."""
    process = subprocess.run(
        [find(tool), *arguments], stdout=subprocess.PIPE, text=True, check=False
    )
    if process.returncode != 0:
        sys.exit(1)
    return process.stdout


def run(source: Path, inputs: Sequence[ArrayLike]) -> list[NDArray[Any]]:
    """Compiles `source`, calls its @main, and returns the results."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"input{i}") for i in range(len(inputs))]
        for file, value in zip(files, inputs, strict=True):
            with file.open("wb") as stream:
                (sparse.save_npz if sparse.issparse(value) else np.save)(stream, value)
        results = Path(scratch, "results")
        call("autodiff-run", source, f"--output-dir={results}", *(f"--input={f}" for f in files))
        return [np.load(f) for f in sorted(results.iterdir(), key=lambda f: int(f.stem))]
