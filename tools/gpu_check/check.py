# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs the tests that execute code on the GPU, and times the benchmark beside JAX and PyTorch."""

import argparse
import importlib.metadata
import importlib.util
import os
import sys
import time
import zipfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools/benchmark"))

from suite import find_tests, run_tests  # noqa: E402
from timings import time_programs  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

# If there are programs to time, the tests may take this part of the time.
SHARE_OF_TESTS = 0.55


def install() -> None:
    """Unpacks the wheel beside the tests, for the processes that this one starts."""
    packages = ROOT / "packages"
    with zipfile.ZipFile(ROOT / "mlir_autodiff.whl") as wheel:
        wheel.extractall(packages)
    for tool in packages.glob("mlir_autodiff/bin/*"):
        tool.chmod(0o755)

    def extend(variable: str, first: list[Path], last: list[Path]) -> None:
        entries = [*first, *filter(None, [os.environ.get(variable)]), *last]
        os.environ[variable] = os.pathsep.join(map(str, entries))

    extend("PATH", [packages / "mlir_autodiff/bin"], [])
    extend("PYTHONPATH", [packages, ROOT / "test/Support", ROOT / "tools/benchmark"], [])
    # A machine without a toolkit may have NVIDIA's libraries from pip.
    nvidia = importlib.util.find_spec("nvidia")
    places = (nvidia.submodule_search_locations or []) if nvidia else []
    extend("LD_LIBRARY_PATH", [], [x for place in places for x in Path(place).glob("*/lib")])
    os.environ["AUTODIFF_CACHE_DIR"] = ""
    # Many processes share the GPU and the cores.
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TORCHINDUCTOR_COMPILE_THREADS="1")


def describe_machine() -> str:
    names = [x for x in ("numpy", "scipy", "jax", "torch") if importlib.util.find_spec(x)]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names)
    return f"{versions}; disabled: {os.environ.get('AUTODIFF_CUDA_DISABLE') or 'nothing'}"


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="tests, their folders, or benchmark programs; default: all"
    )
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    parser.add_argument(
        "--emulator",
        action="store_true",
        help="use it in place of a GPU, and the CPU for the peers",
    )
    parser.add_argument("--seconds", type=float, default=460, help="stop after this long")
    parser.add_argument("--calls", type=int, default=50, help="how many calls to time")
    parser.add_argument("--no-peers", action="store_true", help="do not time JAX and PyTorch")
    options = parser.parse_args()
    if options.calls < 1:
        sys.exit("error: --calls must be 1 or more")

    commands, chosen = find_tests(ROOT), list[str]()
    known = [*commands, *WORKLOADS]
    for name in options.names or known:
        matches = [x for x in known if f"{x}/".startswith(f"{name.rstrip('/')}/")]
        if not matches:
            sys.exit(f"error: there is no test or program {name}; see --list")
        chosen += [x for x in matches if x not in chosen]
    if options.list:
        print(*chosen, sep="\n")
        return 0

    install()
    print(describe_machine(), flush=True)
    target = "cuda-emulated" if options.emulator else "cuda"
    tests = {name: commands[name] for name in chosen if name in commands}
    programs = [name for name in chosen if name in WORKLOADS]
    share = SHARE_OF_TESTS if programs else 1
    outcomes = Counter(run_tests(tests, options.emulator, start + share * options.seconds))
    outcomes.update(
        time_programs(
            programs, target, not options.no_peers, options.calls, start + options.seconds
        )
    )
    counts = ", ".join(f"{outcomes[x]} {x}" for x in ("passed", "failed", "out of time"))
    print(f"{target}: {counts}, in {time.monotonic() - start:.0f} s")
    return outcomes["passed"] != len(chosen)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, zipfile.BadZipFile) as error:
        sys.exit(f"error: {error}")
