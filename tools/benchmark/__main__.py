# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times each program's loss and gradients, beside JAX and PyTorch where they are installed.

Results must agree. Prints Markdown tables of median times. `scaling` is the long loops.
"""

import argparse
import os
import platform
import re
import shlex
import statistics
import sys
from pathlib import Path

import scaling
from measure import PEERS, BenchmarkError, Measurement, measure_own, measure_peer
from workloads import WORKLOADS

RUNNER = Path(__file__).resolve().parents[2] / "build" / "bin" / "autodiff-run"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["--:"] * (len(titles) - 1))


def milliseconds(measured: Measurement | None) -> str:
    return f"{measured.median_ms:.2f}" if measured else "-"


def megabytes(measured: Measurement) -> str:
    return f"{measured.peak_bytes / 1e6:.1f}"


def describe_machine(peers: list[str]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    versions = {f"{PEERS[peer].package} {PEERS[peer].version()}" for peer in peers}
    return "; ".join([processor, *sorted(versions)])


def compare(runner: list[str], names: list[str], peers: list[str], calls: int) -> None:
    times = [f"{who}, ms" for who in ["autodiff", *peers]]
    print_header("Program", *times, "Speed-up", "Compiling, ms", "Peak, MB")
    speedups = []
    for name in names:
        workload = WORKLOADS[name]
        own = measure_own(runner, workload.source(), workload.inputs(), workload.wrt, calls)
        others = {p: measure_peer(p, name, calls) for p in peers if name not in PEERS[p].skips}
        for peer, measured in others.items():
            own.check(measured.results, f"{name} differs from {peer}")
        speedup = "-"
        if others:
            speedups.append(min(m.median_ms for m in others.values()) / own.median_ms)
            speedup = f"{speedups[-1]:.2f}x"
        cells = map(milliseconds, [own, *map(others.get, peers)])
        print_row(name, *cells, speedup, f"{own.compile_ms:.0f}", megabytes(own))
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(f"\nOver the fastest peer: geometric mean {mean:.2f}x, least {min(speedups):.2f}x.")
    else:
        print("\nNo peer ran, so no result was checked. For peers: pip install jax torch")


def parse_options() -> argparse.Namespace:
    programs = [*WORKLOADS, "scaling"]
    installed = [name for name, peer in PEERS.items() if peer.version()]
    parser = argparse.ArgumentParser("tools/benchmark", description=__doc__)
    parser.add_argument("programs", nargs="*", default=programs, help=", ".join(programs))
    parser.add_argument(
        "--peers",
        type=lambda names: names.replace(",", " ").split(),
        default=installed,
        help=f"some of {','.join(PEERS)} (default: those installed)",
    )
    parser.add_argument("--calls", type=int, default=15, help="how many calls to time")
    parser.add_argument("--runner", default=str(RUNNER), help="the path of autodiff-run")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for autodiff-run")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(programs):
        raise BenchmarkError(f"no program {min(unknown)}; there are {', '.join(programs)}")
    if absent := set(options.peers) - set(installed):
        raise BenchmarkError(f"{min(absent)} is not an installed peer")
    return options


def main() -> None:
    options = parse_options()
    runner = [options.runner, *options.flags]
    print(f"{describe_machine(options.peers)}. Medians of {options.calls} calls.")
    if names := [name for name in options.programs if name in WORKLOADS]:
        compare(runner, names, options.peers, options.calls)
    if "scaling" in options.programs:
        print_header("Gradient of", "Time, ms", "Peak, MB")
        for title, measured in scaling.rows(runner, options.calls):
            print_row(title, milliseconds(measured), megabytes(measured))


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
