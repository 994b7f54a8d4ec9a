# RUN: %python %s
"""Random stencils on a dynamic axis, at sizes for which the entry's fast version holds, and at those for which it does not."""

import sys

import numpy as np
from harness import assert_close, invoke

T = "tensor<?xf64>"


class Values(dict):
    """Computes only the steps that are needed, since an unused op reports no error."""

    def __init__(self, steps, x, w):
        self.steps, self[0], self.w = steps, x, w

    def __missing__(self, number):
        return self.setdefault(number, self.steps[number - 1](self, self.w))


class Stencil:
    """Steps from a state of `n` elements to the next, which also read weights of `n + offset`."""

    def __init__(self, rng):
        self.rng, self.lines, self.steps, self.offsets = rng, [], [], [0]
        self.offset = int(rng.integers(-3, 2))
        for _ in range(3):
            offset = int(rng.integers(-4, 3))
            self.multiply(*(self.resize(rng.integers(len(self.offsets)), offset) for _ in range(2)))
        last = self.resize(len(self.steps), self.offset)
        self.add(f"autodiff.mul %w, %v{last} : {T}", lambda v, w: w * v[last], self.offset)
        self.multiply(0, self.resize(len(self.steps), 0))

    def add(self, text, step, offset):
        self.steps.append(step)
        self.offsets.append(offset)
        self.lines.append(f"%v{len(self.steps)} = {text}")
        return len(self.steps)

    def multiply(self, a, b):
        self.add(f"autodiff.mul %v{a}, %v{b} : {T}", lambda v, w: v[a] * v[b], self.offsets[a])

    def resize(self, a, offset):
        change = offset - self.offsets[a]
        low = int(self.rng.integers(abs(change) + 1))
        high = abs(change) - low
        if change < 0:
            stop = f", stop = {-high}" if high else ""
            return self.add(f"autodiff.slice %v{a}, axis = 0, start = {low}{stop} : {T}", lambda v, w: v[a][low : -high or None], offset)
        if change == 1 and low:
            return self.add(f"autodiff.concat %unit, %v{a}, axis = 0 : tensor<1xf64>, {T}", lambda v, w: np.r_[1, v[a]], offset)
        text = f"autodiff.pad %v{a}, %one, low = [{low}], high = [{high}] : {T}, f64"
        return self.add(text, lambda v, w: np.pad(v[a], (low, high), constant_values=1), offset)

    def __call__(self, x, w):
        for _ in range(2):
            x = Values(self.steps, x, w)[len(self.steps)]
        return (x * x).sum()

    def spell(self):
        return "\n".join([
            f"func.func @f(%x: {T}, %w: {T}) -> tensor<f64> {{",
            "%one = arith.constant 1.0 : f64", "%unit = arith.constant dense<1.0> : tensor<1xf64>",
            *(f"%c{i} = arith.constant {i} : index" for i in range(3)),
            f"%end = scf.for %i = %c0 to %c2 step %c1 iter_args(%v0 = %x) -> {T} {{", *self.lines, f"scf.yield %v{len(self.steps)} : {T} }}",
            f"%squares = autodiff.square %end : {T}", f"%loss = autodiff.reduce_sum %squares : {T}", "return %loss : tensor<f64> }",
        ])  # fmt: skip


def differentiate(f, x):
    """By complex steps, which are exact for a polynomial."""
    return np.array([f(x + 1e-100j * unit).imag * 1e100 for unit in np.eye(len(x))])


for seed in range(int(sys.argv[1]) if sys.argv[1:] else 5):
    rng = np.random.default_rng(seed)
    stencil = Stencil(rng)
    for n, m in (37, 37 + stencil.offset), (37, 1), (4, 4 + stencil.offset), (2, max(2 + stencil.offset, 1)), (1, 1):
        x, w = rng.uniform(0.9, 1.1, n), rng.uniform(0.9, 1.1, m)
        process, results = invoke(stencil.spell(), [x, w], ["--grad", "--mlir-print-ir-after=ad-version-entries"])
        assert "scf.if" in process.stderr, process.stderr
        try:
            loss = stencil(x, w)
        except ValueError:
            assert process.returncode == 1 and "cannot broadcast" in process.stderr, process.stderr
            continue
        assert process.returncode == 0, process.stderr
        expected = loss, differentiate(lambda x: stencil(x, w), x), differentiate(lambda w: stencil(x, w), w)  # noqa: B023
        for got, want in zip(results, expected, strict=True):
            assert_close(got, want, what=f"seed {seed}, sizes {n} and {m}")
