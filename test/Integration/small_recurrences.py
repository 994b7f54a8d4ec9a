# RUN: %python %s
"""Loops that multiply their state by a small matrix, and whose final state nothing reads."""

import numpy as np
from batch import Batch


def source(size, trips):
    return f"""%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %trips = arith.constant {trips} : index
    %zero = arith.constant dense<0.0> : $T1
    %r:3 = scf.for %i = %c0 to %trips step %c1 iter_args(%x = %b, %late = %b, %sum = %zero) -> ($T1, $T1, $T1) {{
      %product = autodiff.matmul %a, %x : $T0, $T1 -> $T1
      %next = autodiff.tanh %product : $T1
      %square = autodiff.mul %x, %x : $T1
      %more = autodiff.add %sum, %late : $T1
      scf.yield %next, %square, %more : $T1, $T1, $T1
    }}
    return %r#2 : tensor<{size}x1xf64>"""


def reference(a, x, trips):
    late, total = x, 0
    for _ in range(trips):
        x, late, total = np.tanh(a @ x), x * x, total + late
    return total


rng = np.random.default_rng(0)
with Batch() as batch:
    for size, trips in (5, 9), (19, 9), (35, 40):
        operands = [rng.normal(size=(size, size)) / size**0.5, rng.normal(size=(size, 1))]
        batch.gradients(source(size, trips), operands, lambda a, x, trips=trips: reference(a, x, trips), dynamic=False)
