# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Counts, on one core, how much of each benchmark could run on many threads."""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from library import Gradient, describe
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
CALLS = 9


def count(name: str, build: Path, threads: int, folder: Path) -> tuple[float, ...]:
    """The seconds of the median call on one thread, and then its three sums of cores.c."""
    workload, code, library = WORKLOADS[name], folder / "code.o", folder / f"{name}.so"
    flags = ["--grad", f"--wrt={','.join(map(str, workload.wrt))}", "--emit=object", f"-o={code}"]
    source = workload.source().encode()
    subprocess.run([build / "bin/autodiff-compile", "-", *flags], input=source, check=True)
    parts = [code, HERE / "cores.c", build / "lib/libAutodiffRuntime.a"]
    linking = ["-shared", "-fPIC", "-Wl,--wrap=autodiffRtLaunch,-u,autodiffContextCreate", "-lm"]
    subprocess.run(["cc", "-O2", *parts, *linking, "-o", library], check=True)

    inputs = workload.inputs()
    with Gradient(library, 1 + len(workload.wrt), threads) as gradient:
        ctypes.c_int64.in_dll(gradient.library, "threads").value = threads
        names = "launched", "saturated", "parallel"
        sums = [ctypes.c_double.in_dll(gradient.library, name) for name in names]
        gradient(inputs)
        arguments = describe(inputs, [x.ctypes.data for x in inputs])
        calls = []
        for _ in range(CALLS):
            for each in sums:
                each.value = 0
            start = time.perf_counter()
            results = gradient.call(arguments)
            calls.append((time.perf_counter() - start, *(each.value for each in sums)))
            gradient.release(results)
        return sorted(calls)[CALLS // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help="default: all")
    parser.add_argument("--threads", type=int, default=64)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    options = parser.parse_args()
    if unknown := set(options.names) - WORKLOADS.keys():
        sys.exit(f"error: there is no program {min(unknown)}")
    print(f"| Program | Serial | With {options.threads} tasks or more | Bound on the speed-up |")
    print("| --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names or WORKLOADS:
            whole, launched, saturated, parallel = count(
                name, options.build, options.threads, Path(folder)
            )
            serial = whole - launched
            bound = whole / (serial + parallel)
            print(f"| {name} | {serial / whole:.1%} | {saturated / whole:.0%} | {bound:.0f}x |")


if __name__ == "__main__":
    main()
