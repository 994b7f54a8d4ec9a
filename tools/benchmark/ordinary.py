# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times ordinary JAX programs through `from_jax.jit`, beside JAX and gradients written in C.

Each contender runs in a process of its own, and their results must agree.
"""

import argparse
import ctypes
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import chart
import jax
import numpy as np
from ordinary_programs import PROGRAMS

Outcome: TypeAlias = tuple[float, list[Any]]
"""The median time in milliseconds, and the loss with its gradients."""


def measure(step: Callable[[], Any], seconds: float) -> Outcome:
    results, times = [np.asarray(x).tolist() for x in jax.tree.leaves(step())], list[float]()
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        jax.block_until_ready(step())
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times), results


def call_c(function: Any, first: Any, data: Any) -> list[Any]:
    gradient, function.restype = np.empty_like(first), ctypes.c_double
    loss = function(first.ctypes, data.ctypes, ctypes.c_long(len(data)), gradient.ctypes)
    return [loss, gradient]


def run(who: str, names: list[str], seconds: float, folder: Path) -> dict[str, Outcome]:
    if who == "C":
        source, library = Path(__file__).with_suffix(".c"), folder / "ordinary.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC", "-lm"]
        subprocess.run(["cc", source, *flags, "-o", library], check=True)
    outcomes = {}
    for name in names:
        function, arguments = PROGRAMS[name](np.random.default_rng(0))
        if who == "C":
            if written := getattr(ctypes.CDLL(str(library)), name, None):
                outcomes[name] = measure(partial(call_c, written, *arguments), seconds)
            continue
        if who == "autodiff":
            from mlir_autodiff import from_jax

            function = from_jax.jit(function)
        step = partial(jax.jit(jax.value_and_grad(function)), *jax.device_put(arguments))
        outcomes[name] = measure(step, seconds)
    return outcomes


def agree(own: list[Any], other: list[Any]) -> bool:
    """Whether each result is as close as `f32` allows, relative to its norm."""
    return all(
        np.linalg.norm(np.subtract(x, y)) <= 1e-4 * np.linalg.norm(y)
        for x, y in zip(own, other, strict=True)
    )


def report(
    names: list[str], own: dict[str, Outcome], peers: dict[str, dict[str, Outcome]]
) -> dict[str, float]:
    """Prints the table, and returns the speed-ups."""
    print("| Program | autodiff, ms |", *(f"{who}, ms |" for who in peers), "Speed-up |")
    print("| --- |" + " --: |" * (len(peers) + 2))
    speedups = []
    for name in names:
        others = {who: found[name] for who, found in peers.items() if name in found}
        for who, (_, results) in others.items():
            if not agree(own[name][1], results):
                sys.exit(f"error: {name} differs from {who}")
        speedups.append(min(ms for ms, _ in others.values()) / own[name][0])
        cells = [f"{others[who][0]:.2f}" if who in others else "-" for who in peers]
        print(f"| {name} | {own[name][0]:.2f} | {' | '.join(cells)} | {speedups[-1]:.2f}x |")
    mean, least = statistics.geometric_mean(speedups), min(speedups)
    print(f"\nOver the fastest peer: geometric mean {mean:.2f}x, least {least:.2f}x.")
    return dict(zip(names, speedups, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help="default: all")
    parser.add_argument("--old-jax", metavar="PYTHON", help="an interpreter with another JAX")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each for")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the speed-ups")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = options.names or [*PROGRAMS]
    if unknown := set(names) - PROGRAMS.keys():
        sys.exit(f"error: there is no program {min(unknown)}")
    if options.child:
        who, output = options.child[0], Path(options.child[1])
        title = f"JAX {jax.__version__}" if who == "JAX" else who
        output.write_bytes(pickle.dumps((title, run(who, names, options.seconds, output.parent))))
        return

    contenders = [(sys.executable, "autodiff"), (sys.executable, "JAX")]
    contenders += [(options.old_jax, "JAX")] * bool(options.old_jax) + [(sys.executable, "C")]
    found: dict[str, dict[str, Outcome]] = {}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "outcomes"
        for python, who in contenders:
            if subprocess.call([python, *sys.argv, "--child", who, output]):
                sys.exit(f"error: the run of {who} has failed")
            found.update([pickle.loads(output.read_bytes())])
    speedups = report(names, found.pop("autodiff"), found)
    if options.chart:
        options.chart.write_text(chart.draw(speedups))


if __name__ == "__main__":
    main()
