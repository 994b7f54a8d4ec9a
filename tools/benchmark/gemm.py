#!/usr/bin/env python3
"""Times the runtime's matrix products and convolutions, and PyTorch's or OpenBLAS's beside them.

Prints GFLOP/s for the fastest run of each contraction and of its two gradients. Needs the build
target gemm-benchmark.
"""

import argparse
import importlib
import math
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# To spend on a figure in each round.
SECONDS = 0.02

Loop = tuple[int, int, int, int]
Step = Callable[[], object]


@dataclass
class Case:
    name: str
    element: str
    # The extent, and the strides in A, B and C.
    loops: list[Loop]
    # Given PyTorch or NumPy, and the element type, its three passes.
    prepare: Callable[[Any, Any], list[Step]]

    def get_passes(self) -> list[list[Loop]]:
        return [
            self.loops,
            [(extent, c, b, a) for extent, a, b, c in self.loops],
            [(extent, a, c, b) for extent, a, b, c in self.loops],
        ]


def matmul(m: int, k: int, n: int, element: str = "f32", batch: int = 1) -> Case:
    """The gradients of a product are the products with one operand transposed."""

    def prepare(peer: Any, dtype: Any) -> list[Step]:
        shapes, lead = [(m, k), (k, n), (m, n)], [batch] * (batch > 1)
        a, b, c = (peer.ones((*lead, *shape), dtype=dtype) for shape in shapes)
        out, multiply = [peer.empty_like(x) for x in (c, a, b)], peer.matmul
        at, bt = a.mT, b.mT
        return [
            lambda: multiply(a, b, out=out[0]),
            lambda: multiply(c, bt, out=out[1]),
            lambda: multiply(at, c, out=out[2]),
        ]

    loops = [(batch, m * k, k * n, m * n), (m, k, 0, n), (k, 1, n, 0), (n, 0, 1, 1)]
    name = f"{element} {f'{batch} of ' if batch > 1 else ''}{m}x{k}x{n}"
    return Case(name, element, loops, prepare)


def convolution(
    layout: str, images: int, channels: int, filters: int, size: int, window: int = 3, step: int = 1
) -> Case:
    """`size` is that of the result. Filters are FCHW for NCHW images, and HWCF for NHWC."""
    span = (size - 1) * step + window

    def get_strides(order: str, **extents: int) -> dict[str, int]:
        return {x: math.prod(extents[y] for y in order[i + 1 :]) for i, x in enumerate(order)}

    a = get_strides(layout, N=images, C=channels, H=span, W=span)
    b = get_strides(
        "FCHW" if layout == "NCHW" else "HWCF", F=filters, C=channels, H=window, W=window
    )
    c = get_strides(layout, N=images, C=filters, H=size, W=size)
    loops = [(images, a["N"], 0, c["N"]), (filters, 0, b["F"], c["C"])]
    loops += [(size, a[x] * step, 0, c[x]) for x in "HW"]
    loops += [(channels, a["C"], b["C"], 0), *((window, a[x], b[x], 0) for x in "HW")]

    def prepare(torch: Any, dtype: Any) -> list[Step]:
        order = torch.contiguous_format if layout == "NCHW" else torch.channels_last
        shapes = [(images, channels, span), (filters, channels, window), (images, filters, size)]
        x, w, y = (torch.rand(*s, s[-1], dtype=dtype).to(memory_format=order) for s in shapes)
        options = [None, [step] * 2, [0, 0], [1, 1], False, [0, 0], 1]
        backward = torch.ops.aten.convolution_backward
        return [
            lambda: torch.convolution(x, w, *options),
            lambda: backward(y, x, w, *options, [True, False, False]),
            lambda: backward(y, x, w, *options, [False, True, False]),
        ]

    name = f"{layout} {images}x{channels}>{filters}x{size}^2, {window}x{window}/{step}"
    return Case(name, "f32", loops, prepare)


CASES = [
    matmul(256, 784, 512),
    matmul(256, 512, 10),
    matmul(1024, 256, 256),
    matmul(1024, 256, 1024),
    matmul(1024, 1024, 256),
    matmul(251, 777, 501),
    matmul(2048, 2048, 2048),
    matmul(100000, 64, 64),
    matmul(4, 2048, 2048),
    matmul(2048, 2048, 1),
    matmul(256, 256, 1),
    matmul(64, 64, 64),
    matmul(32, 32, 1),
    matmul(8, 8, 8),
    matmul(128, 64, 128, batch=32),
    matmul(512, 512, 512, "f64"),
    matmul(251, 777, 501, "f64"),
    matmul(2048, 2048, 4, "f64"),
    matmul(10000, 20, 20, "f64", batch=25),
    matmul(8, 8, 8, "f64", batch=5000),
    matmul(3, 3, 3, batch=20000),
    *(
        convolution(layout, *shape)
        for layout in ("NCHW", "NHWC")
        for shape in [
            (16, 32, 64, 32),
            (4, 64, 64, 56),
            (4, 256, 256, 14),
            (4, 512, 512, 7),
            (4, 64, 128, 28, 3, 2),
            (4, 3, 64, 112, 7, 2),
        ]
    ),
]


def time_step(step: Step) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="time only the names that match")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="times to go through the shapes")
    parser.add_argument("--peer", choices=["torch", "numpy"], help="time it too, in brackets")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    options = parser.parse_args()
    tool = options.build / "bin" / "gemm-benchmark"
    if not tool.exists():
        parser.exit(1, f"error: {tool} is missing; build the target gemm-benchmark\n")
    # NumPy has OpenBLAS, which some settings would pin to an older kernel.
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[name]
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    peer = importlib.import_module(options.peer) if options.peer else None

    cases = [case for case in CASES if re.search(options.pattern, case.name)]
    if options.peer == "numpy":
        cases = [case for case in cases if not case.name.startswith("N")]
    # The seconds of each round, by case, pass and whether they are the peer's.
    times: dict[tuple[str, int, bool], list[float]] = defaultdict(list)
    for case in cases * options.rounds:
        for i, loops in enumerate(case.get_passes()):
            command = [str(tool), str(options.threads), case.element, str(SECONDS)]
            command += [",".join(map(str, loop)) for loop in loops]
            times[case.name, i, False].append(float(subprocess.check_output(command)))
        if peer:
            dtype = peer.float32 if case.element == "f32" else peer.float64
            for i, step in enumerate(case.prepare(peer, dtype)):
                times[case.name, i, True].append(time_step(step))
            # Its idle threads spin for a while, on the cores that we are about to use.
            time.sleep(0.2 if options.threads > 1 else 0)

    print("| Shape | Forward | Gradient of A | Gradient of B |\n|---|--:|--:|--:|")
    for case in cases:
        work = 2e-9 * math.prod(loop[0] for loop in case.loops)
        cells = [f"{work / min(times[case.name, i, False]):.3g}" for i in range(3)]
        for i in range(3 if peer else 0):
            cells[i] += f" ({work / min(times[case.name, i, True]):.3g})"
        print(f"| {case.name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
