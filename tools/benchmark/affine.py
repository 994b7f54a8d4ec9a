# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times the gradients of loop kernels on buffers, beside the kernels themselves in C.

The C code gives the expected values, and its finite differences check the gradients.
"""

import ctypes
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measure import BenchmarkError
from workloads import Array

HERE = Path(__file__).resolve().with_suffix("")
# The sizes that a kernel takes, and the shapes of its buffers.
KERNELS: dict[str, Callable[[int], tuple[list[int], list[tuple[int, ...]]]]] = {
    "product": lambda n: ([n], [(n, n)] * 3),
    "jacobi": lambda n: ([n, 50], [(n, n)] * 2),
    "gauss_seidel": lambda n: ([n, 20], [(n, n)]),
    "cholesky": lambda n: ([n], [(n, n)]),
    "covariance": lambda n: ([2 * n, n], [(2 * n, n), (n,), (n, n)]),
    "n_body": lambda n: ([4 * n], [(4 * n, 3), (4 * n, 3), (4 * n,)]),
}


@dataclass
class Row:
    name: str
    c_ms: float
    gradient_ms: float
    one_thread_ms: float
    buffer_bytes: int
    peak_bytes: int


def call(
    kernel: Callable[..., None], sizes: list[int], buffers: list[Array]
) -> tuple[list[Array], float]:
    """Runs a C kernel on copies of the buffers. Returns them, and the time in milliseconds."""
    copies = [buffer.copy() for buffer in buffers]
    arguments = [*map(ctypes.c_long, sizes), *(ctypes.c_void_p(x.ctypes.data) for x in copies)]
    start = time.perf_counter()
    kernel(*arguments)
    return copies, 1000 * (time.perf_counter() - start)


def run_vjp(
    runner: list[str], name: str, inputs: list[Array], calls: int
) -> tuple[list[Array], dict[str, float]]:
    """The buffers that the vjp writes, of which the shadows are the last, and its timings."""
    optimizer = Path(runner[0]).with_name("autodiff-opt")
    request = f"--autodiff-reverse=entry={name} mode=vjp expand=false"
    with tempfile.TemporaryDirectory() as folder:
        for i, array in enumerate(inputs):
            np.save(f"{folder}/in{i}.npy", array)
        flags = [f"--input=in{i}.npy" for i in range(len(inputs))]
        flags += [f"--entry={name}_vjp", "--output-dir=out", f"--benchmark={calls}"]
        derive = [str(optimizer), f"{HERE}/{name}.mlir", request, "-o", "vjp.mlir"]
        for command in derive, [*runner, "vjp.mlir", *flags]:
            process = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
            if process.returncode:
                raise BenchmarkError(f"{command[0]} failed on {name}")
        files = sorted(Path(folder).glob("out/*"), key=lambda file: int(file.stem))
        return [np.load(file) for file in files], json.loads(process.stdout.splitlines()[-1])


def measure(
    runner: list[str], kernel: Callable[..., None], name: str, size: int, calls: int
) -> Row:
    sizes, shapes = KERNELS[name](size)
    rng = np.random.default_rng(0)
    buffers = [rng.uniform(0, 1, shape) for shape in shapes]
    if name == "cholesky":
        buffers[0] += size * np.eye(size)
    shadows, direction = ([rng.normal(size=shape) for shape in shapes] for _ in range(2))
    inputs = [*map(np.array, sizes), *buffers, *shadows]
    results, timings = run_vjp(runner, name, inputs, calls)
    alone = run_vjp([*runner, "--threads=1"], name, inputs, calls)[1]

    finals, _ = call(kernel, sizes, buffers)
    written = [
        new for new, old in zip(finals, buffers, strict=True) if not np.array_equal(new, old)
    ]
    pairs = zip(results[: -len(shapes)], written, strict=True)
    if not all(np.allclose(*pair, 1e-9, 1e-9) for pair in pairs):
        raise BenchmarkError(f"{name} differs from its C code")

    def weigh(step: float) -> float:
        moved = [x + step * d for x, d in zip(buffers, direction, strict=True)]
        return float(sum(map(np.vdot, call(kernel, sizes, moved)[0], shadows)))

    slope = sum(map(np.vdot, results[-len(shapes) :], direction))
    if not np.isclose(slope, (weigh(1e-6) - weigh(-1e-6)) / 2e-6, 1e-5):
        raise BenchmarkError(f"the gradient of {name} differs from finite differences")
    c_ms = statistics.median(call(kernel, sizes, buffers)[1] for _ in range(calls))
    memory = sum(x.nbytes for x in buffers), int(timings["peak_bytes"])
    return Row(name, c_ms, timings["median_ms"], alone["median_ms"], *memory)


def rows(runner: list[str], calls: int, size: int = 500) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-shared", "-fPIC", "-lm", "-o", f"{folder}/kernels.so"]
        if subprocess.call([os.environ.get("CC", "clang-22"), f"{HERE}/kernels.c", *flags]):
            raise BenchmarkError("the C kernels do not compile; set CC to Clang")
        library = ctypes.CDLL(f"{folder}/kernels.so")
        for name in KERNELS:
            yield measure(runner, library[name], name, size, calls)
