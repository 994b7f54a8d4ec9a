# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs clang-format, ruff, mypy and clang-tidy on the project, or on the given files.

clang-tidy reads the generated and precompiled headers of a finished build in build/. It spends most
of its time on MLIR's headers, so it takes the sources in the batches of the unity build.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def project_files() -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [name for name in listed if (ROOT / name).is_file()]


def find_batches(sources: list[str]) -> list[str]:
    """The files to compile in order to compile `sources`."""
    batch_of = {}
    for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text()):
        if (batch := Path(entry["file"])).parent.name == "Unity":
            for name in re.findall(r'#include "(.*)"', batch.read_text()):
                batch_of[Path(name).resolve()] = os.path.relpath(batch, ROOT)
    return sorted({batch_of.get(ROOT / name, name) for name in sources})


def commands(files: list[str]) -> list[tuple[str, list[str]]]:
    """Each check's title and command, with the quick ones first."""
    cpp = [name for name in files if name.endswith((".c", ".cpp", ".h"))]
    python = [name for name in files if name.endswith(".py")]
    typed = [name for name in python if not name.startswith("test/")]
    module = [sys.executable, "-m"]
    checks = [
        ("clang-format", ["clang-format-22", "--dry-run", "--Werror"], cpp),
        ("ruff check", [*module, "ruff", "check"], python),
        ("ruff format", [*module, "ruff", "format", "--check"], typed),
    ]
    # Scripts import their neighbours, so each folder is a namespace of its own.
    for folder in sorted({Path(name).parent for name in typed}):
        scripts = [name for name in typed if Path(name).parent == folder]
        checks.append((f"mypy {folder}", [*module, "mypy"], scripts))
    # The build has checked the compiler's own warnings.
    tidy = ["clang-tidy-22", "--quiet", "-p", "build", "--extra-arg=-w"]
    batches = find_batches([name for name in cpp if name.endswith(".cpp")])
    checks += [(f"clang-tidy {name}", tidy, [name]) for name in batches]
    return [(title, command + names) for title, command, names in checks if names]


def passes(check: tuple[str, list[str]]) -> bool:
    title, command = check
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        print(f"error: {title} failed\n{process.stdout}{process.stderr}", flush=True)
    return process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    given = [os.path.relpath(path.resolve(), ROOT) for path in parser.parse_args().files]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(passes, commands(given or project_files())))
    print(f"{sum(outcomes)} of {len(outcomes)} lint checks are clean")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
