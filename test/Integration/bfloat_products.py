# RUN: %python %s
"""Products of bf16 are exact for small integers, with or without dot-product instructions."""

import numpy as np
from harness import expect

SOURCE = """func.func @f(%x: tensor<?x33xbf16>, %w: tensor<33x40xbf16>, %r: tensor<?x40xbf16>) -> tensor<bf16> {
  %0 = autodiff.matmul %x, %w : tensor<?x33xbf16>, tensor<33x40xbf16>
  %1 = autodiff.mul %0, %r : tensor<?x40xbf16>, tensor<?x40xbf16>
  %2 = autodiff.reduce_sum %1 : tensor<?x40xbf16>
  return %2 : tensor<bf16>
}"""
rng = np.random.default_rng(0)
for rows in 1, 24, 31:
    x, w, r = (rng.integers(-1, 2, shape).astype(np.float32) for shape in [(rows, 33), (33, 40), (rows, 40)])
    expect(SOURCE, [x, w, r], [((x @ w) * r).sum(), r @ w.T, x.T @ r, x @ w], flags=["--grad"])
