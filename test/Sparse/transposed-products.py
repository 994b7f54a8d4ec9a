# RUN: %python %s
"""The gradient of a product sorts the entries by column, in groups of columns whose ends need care."""

import numpy as np
from harness import expect
from scipy import sparse

SOURCE = """!matrix = tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
func.func @f(%a: !matrix, %x: tensor<?x2xf64>, %w: tensor<?x2xf64>) -> tensor<f64> {
  %0 = autodiff.sparse_matmul %a, %x : !matrix, tensor<?x2xf64>
  %1 = autodiff.mul %0, %w : tensor<?x2xf64>, tensor<?x2xf64>
  %2 = autodiff.reduce_sum %1 : tensor<?x2xf64>
  return %2 : tensor<f64>
}"""
rng = np.random.default_rng(0)
for rows, columns, count in (900, 1024, 30000), (900, 1023, 30000), (30000, 3, 40000), (5, 70000, 20000), (4, 4, 0):
    # Some rows are empty, and the last column is crowded.
    places = rng.integers(rows, size=count) // 2 * 2, np.minimum(rng.integers(columns * 5 // 4, size=count), columns - 1)
    a = sparse.csr_array((rng.normal(size=count), places), shape=(rows, columns))
    x, w = rng.normal(size=(columns, 2)), rng.normal(size=(rows, 2))
    expect(SOURCE, [a, x, w], [((a @ x) * w).sum(), a.T @ w], flags=["--grad", "--wrt=1"])
