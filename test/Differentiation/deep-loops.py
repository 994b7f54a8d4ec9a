# RUN: %python %s
"""The gradient of a deep loop nest is right, and its size is linear in the depth."""

import numpy as np
from commands import succeeds
from harness import expect


def nest(depth):
    """Only the outermost and the innermost loop run more than once."""
    bounds = ["%n"] + ["%once"] * (depth - 2) + ["%n"]
    heads = [f"%r{i} = scf.for %i{i} = %c0 to {end} step %c1 iter_args(%s{i + 1} = %s{i}) -> f64 {{" for i, end in enumerate(bounds)]
    tails = [f"scf.yield %r{i} : f64 }}" for i in range(depth, 0, -1)]
    return "\n".join([
        "func.func @f(%s0: f64, %scale: f64, %n: index, %once: index) -> f64 {",
        "%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index", *heads,
        f"%scaled = arith.mulf %s{depth}, %scale : f64", f"%r{depth} = math.sin %scaled : f64",
        *tails, "return %r0 : f64 }",
    ])  # fmt: skip


def iterate(x, scale):
    for _ in range(9):
        x = np.sin(x * scale)
    return x


slopes = [iterate(0.5 + 1e-30j, 1.5).imag * 1e30, iterate(0.5, 1.5 + 1e-30j).imag * 1e30]
expect(nest(19), [0.5, 1.5, 3, 1], [iterate(0.5, 1.5), *slopes], flags=["--grad"])

small, large = (succeeds("autodiff-opt", "--autodiff-reverse=entry=f", input=nest(n)).count("\n") for n in (15, 60))
assert large <= 6 * small, (small, large)
