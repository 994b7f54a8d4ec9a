# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Checks gradients from the GPU against the processor's, and times the benchmark's programs."""

import argparse
import os
import statistics
import sys
from pathlib import Path

from families import FAMILIES
from library import CallError, Gradient
from measure import PEERS, WARM_UP_CALLS, BenchmarkError, Measurement, measure_peer
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent


def measure(name: str, workload: Workload, target: str, calls: int) -> Measurement:
    """Checks a call with arrays on the host, and then times calls with arrays on the device."""
    inputs = workload.inputs()
    with Gradient(HERE / f"{name}.cpu.so", 1 + len(workload.wrt)) as reference:
        expected = reference(inputs)
    with Gradient(HERE / f"{name}.{target}.so", len(expected)) as gradient:
        Measurement(gradient(inputs), 0, 0, 0).check(expected, "it differs from the processor")
        results, times = gradient.time_on_device(inputs, WARM_UP_CALLS + calls)
    measured = Measurement(results, 0, statistics.median(times[WARM_UP_CALLS:] or times), 0)
    measured.check(expected, "with its arrays on the device, it differs from the processor")
    return measured


def time_peer(peer: str, name: str, calls: int, own: Measurement) -> str:
    try:
        measured = measure_peer(peer, name, calls, "cuda")
        own.check(measured.results, "it differs")
    except BenchmarkError as error:
        return f"{peer} has no time ({str(error).splitlines()[-1][:200]})"
    return f"{peer} {measured.median_ms:.3f} ms"


def main() -> int:
    programs = {n: w for n, w in (FAMILIES | WORKLOADS).items() if (HERE / f"{n}.cpu.so").exists()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(programs), help=", ".join(programs))
    parser.add_argument("--emulator", type=Path, help="libAutodiffEmulator.so, in place of a GPU")
    parser.add_argument("--calls", type=int, default=15, help="how many calls to time")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(programs):
        sys.exit(f"error: no program {min(unknown)}; there are {', '.join(programs)}")
    target = "cuda-emulated" if options.emulator else "cuda"
    if options.emulator:
        os.environ["AUTODIFF_CUDA_DRIVER"] = str(options.emulator.resolve())

    failures = 0
    for name in options.programs:
        is_timed = name in WORKLOADS
        try:
            own = measure(name, programs[name], target, options.calls if is_timed else 0)
        except (BenchmarkError, CallError) as error:
            print(f"error: {name}: {error}", flush=True)
            failures += 1
            continue
        report = [f"{name}: agrees"]
        if is_timed:
            report.append(
                f"{'emulated in' if options.emulator else 'autodiff'} {own.median_ms:.3f} ms"
            )
        for peer, about in PEERS.items():
            if is_timed and not options.emulator and about.version() and name not in about.skips:
                report.append(time_peer(peer, name, options.calls, own))
        print("; ".join(report), flush=True)
    print(f"{target}: {len(options.programs) - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
