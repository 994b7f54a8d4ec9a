# RUN: %python %s
"""Random networks that run in blocks of rows have the values and gradients that NumPy gives."""

import sys

import numpy as np
from batch import Batch
from commands import start, write
from harness import assert_all_close, invoke

WIDTH = 24


class Network:
    """Steps on rows of `WIDTH`, as text and as functions of the earlier rows and the weights."""

    def __init__(self, rng):
        self.lines, self.steps = [], []
        for _ in range(2):
            self.add_product(rng)
            for kind in rng.permutation(7)[:2]:
                self.add_other(kind, rng.integers(len(self.steps)))
        self.add_product(rng)

    def add(self, text, step):
        last = len(self.steps)
        self.lines.append(text.replace("%in", f"%v{last}").replace("%out", f"%v{last + 1}").replace("%t", f"%t{last}_"))
        self.steps.append(step)

    def add_product(self, rng):
        if rng.integers(2):
            self.add("%out = autodiff.matmul %in, %w : !rows, !weights", lambda v, w, b, i: v[-1] @ w)
        else:
            self.add("%out = autodiff.matmul %in, %w, adjoint_b : !rows, !weights", lambda v, w, b, i: v[-1] @ w.T)

    def add_other(self, kind, earlier):
        def softmax(x):
            return np.exp(x) / np.exp(x).sum(1, keepdims=True)

        self.add(*[
            ("%out = autodiff.tanh %in : !rows", lambda v, w, b, i: np.tanh(v[-1])),
            ("%out = autodiff.add %in, %b : !rows, !bias", lambda v, w, b, i: v[-1] + b),
            (f"%out = autodiff.add %in, %v{earlier} : !rows, !rows", lambda v, w, b, i: v[-1] + v[earlier]),
            ("%out = autodiff.softmax %in : !rows", lambda v, w, b, i: softmax(v[-1])),
            ("%t = autodiff.gather %w, %i : !weights, !indices\n%out = autodiff.mul %in, %t : !rows, !rows", lambda v, w, b, i: v[-1] * w[i]),
            ("%out = autodiff.cumsum %in, axis = 1 : !rows", lambda v, w, b, i: v[-1].cumsum(1)),
            ("%out = autodiff.roll %in, shifts = [1], axes = [1] : !rows", lambda v, w, b, i: np.roll(v[-1], 1, 1)),
        ][kind])  # fmt: skip

    def __call__(self, w, b, x, i):
        values = [x]
        for step in self.steps:
            values.append(step(values, w, b, i))
        return np.sin(values[-1]).mean(), values[-1].sum(1)

    def spell(self, rows, element):
        last = f"%v{len(self.steps)}"
        text = "\n".join([
            "func.func @f(%w: !weights, %b: !bias, %v0: !rows, %i: !indices) -> (!loss, !sums) {", *self.lines,
            f"%sin = autodiff.sin {last} : !rows", "%loss = autodiff.reduce_mean %sin : !rows",
            f"%sums = autodiff.reduce_sum {last}, axes = [1] : !rows", "return %loss, %sums : !loss, !sums }",
        ])  # fmt: skip
        shapes = {"weights": f"{WIDTH}x{WIDTH}x", "bias": f"{WIDTH}x", "rows": f"{rows}x{WIDTH}x", "loss": "", "sums": f"{rows}x"}
        for name, shape in shapes.items():
            text = text.replace(f"!{name}", f"tensor<{shape}{element}>")
        return text.replace("!indices", f"tensor<{rows}xi64>")


def is_blocked(text):
    flags = "--autodiff-reverse=entry=f wrt=0,1", "--autodiff-to-cpu", "--mlir-print-ir-after=ad-fuse"
    process = start("autodiff-opt", write("network.mlir", text), *flags)
    assert process.returncode == 0, process.stderr
    return "tensor.extract_slice" in process.stderr


SIZES = [(512, 512, "f8"), (1013, 1013, "f4"), (1013, "?", "f8"), (5, "?", "f8")]
seeds, num_blocked = range(int(sys.argv[1]) if sys.argv[1:] else 8), 0
with Batch() as batch:
    for seed in seeds:
        rng, (rows, spelled, dtype) = np.random.default_rng(seed), SIZES[seed % 4]
        network = Network(rng)
        text = network.spell(spelled, "f64" if dtype == "f8" else "f32")
        num_blocked += is_blocked(text)
        floats = [(rng.normal(size=shape) / 6).astype(dtype) for shape in [(WIDTH, WIDTH), WIDTH, (rows, WIDTH)]]
        batch.gradients(text, [*floats, rng.integers(WIDTH, size=rows)], network, wrt=[0, 1], order=1 + (seed % 8 == 0), jvp=True)
assert num_blocked >= len(seeds) / 2, num_blocked

# Large weights are packed once, for blocks that a scan produces. The last block is shorter.
WIDE = """func.func @f(%w: tensor<1024x128xf64>, %b: tensor<1024xf64>, %x: tensor<4111x1xf64>) -> tensor<f64> {
  %0 = autodiff.mul %x, %b : tensor<4111x1xf64>, tensor<1024xf64>
  %1 = autodiff.cumsum %0, axis = 1 : tensor<4111x1024xf64>
  %2 = autodiff.matmul %1, %w : tensor<4111x1024xf64>, tensor<1024x128xf64>
  %3 = autodiff.sin %2 : tensor<4111x128xf64>
  %4 = autodiff.reduce_sum %3 : tensor<4111x128xf64>
  return %4 : tensor<f64>
}"""
w, b, x = (rng.normal(size=shape) / 8 for shape in [(1024, 128), 1024, (4111, 1)])
features = (x * b).cumsum(1)
slopes = np.cos(features @ w)
process, results = invoke(WIDE, [w, b, x], ["--grad", "--wrt=0,1", "--mlir-print-ir-after=ad-schedule"])
assert process.returncode == 0 and "4111x1024" not in process.stderr, process.stderr[-2000:]
assert_all_close(results, [np.sin(features @ w).sum(), features.T @ slopes, (w @ slopes.T @ x)[::-1, 0].cumsum()[::-1]])
