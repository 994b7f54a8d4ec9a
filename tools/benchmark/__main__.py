# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times each program's loss and gradients, beside JAX and PyTorch where they are installed.

Results must agree. Prints Markdown tables of median times. `scaling` is the long loops, `affine`
the loop kernels on buffers, and `compiling`, which runs only if named, the long programs.
"""

import argparse
import importlib.util
import os
import platform
import re
import shlex
import statistics
import sys
from pathlib import Path

import affine
import chart
import floors
import numpy as np
import routes
import scaling
from measure import PEERS, BenchmarkError, Measurement, measure_own, measure_peer
from workloads import WORKLOADS

RUNNER = Path(__file__).resolve().parents[2] / "build" / "bin" / "autodiff-run"
ROUNDS = 5


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["--:"] * (len(titles) - 1))


def milliseconds(measured: Measurement | None) -> str:
    return f"{measured.median_ms:.2f}" if measured else "-"


def megabytes(measured: Measurement | None) -> str:
    return f"{measured.peak_bytes / 1e6:.1f}" if measured else "-"


def describe_machine(peers: list[str]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    versions = {f"{PEERS[peer].package} {PEERS[peer].version()}" for peer in peers}
    return "; ".join([processor, *sorted(versions)])


def compare_variants(runner: list[str], name: str, own: Measurement, calls: int) -> list[str]:
    """The gradient's time over the loss's, and the time with a leading `?` over the gradient's.

    The three take turns, and each counts with its best median: a machine's speed drifts by more
    than they differ.
    """
    workload = WORKLOADS[name]
    inputs = workload.inputs()
    rounds = []
    for _ in range(min(ROUNDS, calls)):
        static = measure_own(runner, workload.source(), inputs, workload.wrt, calls)
        dynamic = measure_own(
            runner, workload.source_with_dynamic_lead(), inputs, workload.wrt, calls
        )
        dynamic.check(own.results, f"{name} differs with a dynamic extent")
        forward = measure_own(runner, workload.source(), inputs, [], calls)
        rounds.append([measured.median_ms for measured in (static, dynamic, forward)])
    static_ms, dynamic_ms, forward_ms = map(min, zip(*rounds, strict=True))
    return [f"{static_ms / forward_ms:.1f}x", f"{dynamic_ms / static_ms:.2f}x"]


def compare(runner: list[str], names: list[str], options: argparse.Namespace) -> None:
    peers, calls, machine = options.peers, options.calls, floors.probe(runner[0])
    print(
        f"Peaks: {machine.f32_operations / 1e9:.0f} GFLOP/s in f32, and copying at "
        f"{machine.copied_bytes / 1e9:.0f} GB/s. A tiny gradient, called from C, takes "
        f"{machine.tiny_call_seconds * 1e9:.0f} ns."
    )
    times = [f"{who}, ms" for who in ["autodiff", *peers]]
    print_header("Program", *times, "Speed-up", "Floor, ms", "Over the floor")
    speedups, costs = {}, []
    for name in names:
        workload = WORKLOADS[name]
        inputs = workload.inputs()
        own = measure_own(runner, workload.source(), inputs, workload.wrt, calls)
        others = {p: measure_peer(p, name, calls) for p in peers if name not in PEERS[p].skips}
        for peer, measured in others.items():
            own.check(measured.results, f"{name} differs from {peer}")
        if others:
            speedups[name] = min(m.median_ms for m in others.values()) / own.median_ms
        floor = machine.floor_ms(workload.program, inputs, own)
        cells = map(milliseconds, [own, *map(others.get, peers)])
        speedup = f"{speedups[name]:.2f}x" if others else "-"
        print_row(name, *cells, speedup, f"{floor:.2f}", f"{own.median_ms / floor:.1f}x")
        ratios = compare_variants(runner, name, own, calls)
        compiling = [f"{m.compile_ms:.0f}" if m else "-" for m in (own, others.get("jax"))]
        costs.append([name, *ratios, *compiling, megabytes(own), megabytes(others.get("torch"))])
    if speedups:
        mean, least = statistics.geometric_mean(speedups.values()), min(speedups.values())
        print(f"\nOver the fastest peer: geometric mean {mean:.2f}x, least {least:.2f}x.")
        if options.chart:
            options.chart.write_text(chart.draw(speedups))
    else:
        print("\nNo peer ran, so no result was checked. For peers: pip install jax torch")
    titles = "Over the loss alone", "With a leading `?`", "Compiling, ms", "JAX's"
    print_header("Program", *titles, "Peak, MB", "PyTorch's")
    for row in costs:
        print_row(*row)


def compare_routes(runner: list[str], names: list[str], calls: int) -> None:
    """Times each gradient through the export, and checks it against the native back end."""
    optimizer = Path(runner[0]).with_name("autodiff-opt")
    has_iree = importlib.util.find_spec("iree") is not None
    print_header("Program", "Native, ms", "`--backend=upstream`, ms", "`lower.sh`, ms", "IREE, ms")
    for name in names:
        workload = WORKLOADS[name]
        arguments = workload.source(), workload.inputs(), workload.wrt, calls
        own = measure_own(runner, *arguments)
        others = {
            "upstream": measure_own([*runner, "--backend=upstream"], *arguments),
            "mlir-runner": routes.measure_stock(optimizer, workload, own.results, frees=True),
        }
        if has_iree and routes.is_dense_single(workload):
            others["IREE"] = routes.measure_iree(optimizer, workload, calls)
        for route, measured in others.items():
            measured.check(own.results, f"{name} differs in {route}")
        times = [own, *map(others.get, ["upstream", "mlir-runner", "IREE"])]
        print_row(name, *(f"{m.median_ms:.1f}" if m else "-" for m in times))


def compare_forward(runner: list[str], names: list[str], calls: int) -> None:
    """Times each jvp beside the loss alone, and checks it against the gradient."""
    print_header("Program", "Loss, ms", "`jvp`, ms", "Ratio", "Loss, MB", "`jvp`, MB", "Ratio")
    for name in names:
        workload = WORKLOADS[name]
        source, inputs, wrt = workload.source(), workload.inputs(), workload.wrt
        value, *gradients = measure_own(runner, source, inputs, wrt, 1).results
        rounds = [
            (
                measure_own(runner, source, inputs, [], calls),
                measure_own(runner, source, [*inputs, *gradients], wrt, calls, "--jvp"),
            )
            for _ in range(min(ROUNDS, calls))
        ]
        loss, jvp = (min(each, key=lambda m: m.median_ms) for each in zip(*rounds, strict=True))
        slope = sum(np.square(gradient, dtype=float).sum() for gradient in gradients)
        jvp.check([value, np.asarray(slope, value.dtype)], f"{name} differs in forward mode")
        times = milliseconds(loss), milliseconds(jvp), f"{jvp.median_ms / loss.median_ms:.1f}x"
        sizes = megabytes(loss), megabytes(jvp), f"{jvp.peak_bytes / loss.peak_bytes:.1f}x"
        print_row(name, *times, *sizes)


def parse_options() -> argparse.Namespace:
    programs = [*WORKLOADS, "scaling", "affine", "compiling"]
    installed = [name for name, peer in PEERS.items() if peer.version()]
    parser = argparse.ArgumentParser("tools/benchmark", description=__doc__)
    parser.add_argument("programs", nargs="*", default=programs[:-1], help=", ".join(programs))
    parser.add_argument(
        "--peers",
        type=lambda names: names.replace(",", " ").split(),
        default=installed,
        help=f"some of {','.join(PEERS)} (default: those installed)",
    )
    parser.add_argument("--calls", type=int, default=15, help="how many calls to time")
    parser.add_argument("--runner", default=str(RUNNER), help="the path of autodiff-run")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for autodiff-run")
    parser.add_argument("--chart", type=Path, help="an SVG file for the speed-ups")
    parser.add_argument("--routes", action="store_true", help="time other back ends, not peers")
    parser.add_argument("--jvp", action="store_true", help="time forward mode, not peers")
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
    names = [name for name in options.programs if name in WORKLOADS]
    if options.routes:
        compare_routes(runner, names, options.calls)
        return
    if options.jvp:
        compare_forward(runner, names, options.calls)
        return
    if names:
        compare(runner, names, options)
    if "scaling" in options.programs:
        print_header("Gradient of", "Time, ms", "Peak, MB")
        for title, measured in scaling.rows(runner, options.calls):
            print_row(title, milliseconds(measured), megabytes(measured))
    if "affine" in options.programs:
        titles = "C, ms", "Gradient, ms", "Ratio", "On one thread", "Buffers, MB", "Peak, MB"
        print_header("Kernel", *titles)
        for row in affine.rows(runner, options.calls):
            ratios = row.gradient_ms / row.c_ms, row.one_thread_ms / row.c_ms
            figures = row.c_ms, row.gradient_ms, *ratios
            sizes_mb = row.buffer_bytes / 1e6, row.peak_bytes / 1e6
            print_row(row.name, *(f"{figure:.1f}" for figure in (*figures, *sizes_mb)))
    if "compiling" in options.programs:
        sizes = 2500, 5000, 10_000, 20_000
        print_header("Compiling the gradient, s", *(f"{size} ops" for size in sizes))
        for title in scaling.LAYERS:
            times = (scaling.chain(runner, title, size).compile_ms / 1000 for size in sizes)
            print_row(title, *(f"{seconds:.1f}" for seconds in times))


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")
