# RUN: %python %s
"""Layers whose bias and activation run in the GEMM's epilogue, against NumPy and at any thread count."""

import numpy as np
from commands import start, write
from harness import assert_all_close, invoke

LAYERS = """
func.func @f(%x: !in, %w: !first, %b: !bias, %u: !second) -> tensor<E> {
  %0 = autodiff.matmul %x, %w : !in, !first
  %1 = autodiff.add %0, %b : !hidden, !bias
  %2 = autodiff.sin %1 : !hidden
  %3 = autodiff.matmul %2, %u : !hidden, !second
  %4 = autodiff.square %3 : !out
  %5 = autodiff.reduce_sum %4 : !out
  return %5 : tensor<E>
}"""


def spell(rows, depth, width, out, dtype):
    shapes = {"in": [*rows, depth], "first": [depth, width], "bias": [width], "hidden": [*rows, width], "second": [width, out], "out": [*rows, out]}
    text = LAYERS
    for name, shape in shapes.items():
        text = text.replace(f"!{name}", f"tensor<{'x'.join(map(str, shape))}xE>")
    return text.replace("E>", f"f{np.finfo(dtype).bits}>")


def differentiate(x, w, b, u):
    x = x.reshape(-1, len(w)).astype("f8")
    z = x @ w + b
    y = np.sin(z) @ u
    slope = (2 * y @ u.T) * np.cos(z)
    return [(y * y).sum(), x.T @ slope, slope.sum(0), np.sin(z).T @ (2 * y)]


def count_epilogues(text):
    flags = "--autodiff-reverse=entry=f wrt=1,2,3", "--autodiff-to-cpu", "--mlir-print-ir-after=ad-schedule"
    process = start("autodiff-opt", write("layers.mlir", text), *flags)
    assert process.returncode == 0, process.stderr
    return process.stderr.partition("@entry.f_grad")[2].count(" then @")


# The GEMM cuts these by rows or by columns, into several blocks of columns or of depth, or into partial sums.
# It does not run the last few at all, and the epilogue then gets tasks of its own.
CASES = [
    ([1001], [1001], 150, 300, 140, "f4"),
    ([50], [50], 40, 1100, 40, "f4"),
    ([3, 111], [3, 111], 1100, 170, 200, "f8"),
    (["?"], [517], 130, 290, 120, "f8"),
    (["?"], [20], 4100, 290, 120, "f4"),
    (["?"], [1], 130, 290, 120, "f8"),
    (["?"], [0], 130, 290, 120, "f8"),
]
for seed, (spelled, rows, depth, width, out, dtype) in enumerate(CASES):
    text, rng = spell(spelled, depth, width, out, dtype), np.random.default_rng(seed)
    assert count_epilogues(text) == 2, text
    shapes = [(*rows, depth), (depth, width), (width,), (width, out)]
    inputs = [(rng.normal(size=shape) / np.sqrt(shape[-1])).astype(dtype) for shape in shapes]
    runs = [invoke(text, inputs, ["--grad", "--wrt=1,2,3", f"--threads={threads}"]) for threads in (1, 2, 7)]
    for process, results in runs:
        assert process.returncode == 0, process.stderr
        assert_all_close(results, differentiate(*inputs))
        assert all(np.array_equal(a, b) for a, b in zip(results, runs[0][1], strict=True)), text
