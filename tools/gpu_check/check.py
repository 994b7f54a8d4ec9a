# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Checks gradients from the GPU against the processor's, and times the benchmark's programs."""

import argparse
import math
import os
import statistics
import sys
from pathlib import Path

from families import FAMILIES
from library import CallError, Gradient
from measure import WARM_UP_CALLS, BenchmarkError, Measurement
from peers import time_peers
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent


def measure(name: str, workload: Workload, target: str, calls: int) -> Measurement:
    """Checks a call with arrays on the host, and then times calls with arrays on the device."""
    inputs = workload.inputs()
    with Gradient(HERE / f"{name}.cpu.so", 1 + len(workload.wrt)) as reference:
        expected = reference(inputs)
    with Gradient(HERE / f"{name}.{target}.so", len(expected)) as gradient:
        Measurement(gradient(inputs), 0, 0, 0).check(expected, "it differs from the processor")
        results, times = gradient.time_on_device(inputs, WARM_UP_CALLS + calls if calls else 1)
    measured = Measurement(results, 0, statistics.median(times[-calls:]), 0)
    measured.check(expected, "with its arrays on the device, it differs from the processor")
    return measured


def compare(own: dict[str, Measurement], calls: int) -> None:
    """Prints the times of the peers that are installed, and the lead over the fastest."""
    fastest: dict[str, float] = {}
    for name, peer, outcome in time_peers(list(own), calls):
        try:
            if isinstance(outcome, BenchmarkError):
                raise outcome
            own[name].check(outcome.results, "it differs")
        except BenchmarkError as error:
            print(f"{name}: {peer} has no time ({str(error).splitlines()[-1][:200]})", flush=True)
            continue
        print(f"{name}: {peer} {outcome.median_ms:.3f} ms", flush=True)
        fastest[name] = min(fastest.get(name, math.inf), outcome.median_ms)
    if leads := {name: ms / own[name].median_ms for name, ms in fastest.items()}:
        print("lead:", ", ".join(f"{name} {lead:.2f}x" for name, lead in leads.items()))
        print(f"geometric mean {statistics.geometric_mean(leads.values()):.2f}x")


def main() -> int:
    programs = {n: w for n, w in (FAMILIES | WORKLOADS).items() if (HERE / f"{n}.cpu.so").exists()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(programs), help=", ".join(programs))
    parser.add_argument("--emulator", type=Path, help="libAutodiffEmulator.so, in place of a GPU")
    parser.add_argument("--calls", type=int, default=50, help="how many calls to time")
    parser.add_argument("--no-peers", action="store_true", help="do not time JAX and PyTorch")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(programs):
        sys.exit(f"error: no program {min(unknown)}; there are {', '.join(programs)}")
    target = "cuda-emulated" if options.emulator else "cuda"
    if options.emulator:
        os.environ["AUTODIFF_CUDA_DRIVER"] = str(options.emulator.resolve())

    failures, timed = 0, {}
    for name in options.programs:
        try:
            own = measure(name, programs[name], target, options.calls if name in WORKLOADS else 0)
        except (BenchmarkError, CallError) as error:
            print(f"error: {name}: {error}", flush=True)
            failures += 1
            continue
        report = f"{name}: agrees"
        if name in WORKLOADS:
            timed[name] = own
            who = "emulated in" if options.emulator else "autodiff"
            report += f"; {who} {own.median_ms:.3f} ms"
        print(report, flush=True)
    if not options.emulator and not options.no_peers:
        compare(timed, options.calls)
    print(f"{target}: {len(options.programs) - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
