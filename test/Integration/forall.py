# RUN: %python %s
# RUN: env AUTODIFF_TEST_BACKEND=upstream %python %s
"""The gradient of a tiled scf.forall is right, and is parallel in the export."""

import subprocess

import numpy as np
from harness import expect

SOURCE = """!x = tensor<5x6xf64>
!w = tensor<6x4xf64>
!y = tensor<5x4xf64>
func.func private @f(%x: !x, %w: !w, %scale: f64) -> !y {
  %empty = tensor.empty() : !y
  %y = scf.forall (%i, %j) = (0, 0) to (5, 4) step (2, 2) shared_outs(%out = %empty) -> !y {
    %rows = affine.min affine_map<(i) -> (2, 5 - i)>(%i)
    %left = tensor.extract_slice %x[%i, 0] [%rows, 6] [1, 1] : !x to tensor<?x6xf64>
    %right = tensor.extract_slice %w[0, %j] [6, 2] [1, 1] : !w to tensor<6x2xf64>
    %product = autodiff.matmul %left, %right : tensor<?x6xf64>, tensor<6x2xf64>
    %factor = tensor.from_elements %scale : tensor<f64>
    %tile = autodiff.mul %product, %factor : tensor<?x2xf64>, tensor<f64>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %out[%i, %j] [%rows, 2] [1, 1] : tensor<?x2xf64> into !y
    }
  }
  return %y : !y
}
func.func @main(%x: !x, %w: !w, %scale: f64, %dy: !y) -> (!y, !x, !w, f64) {
  %r:4 = "autodiff.vjp"(%x, %w, %scale, %dy) {callee = @f, wrt = array<i64: 0, 1, 2>} : (!x, !w, f64, !y) -> (!y, !x, !w, f64)
  return %r#0, %r#1, %r#2, %r#3 : !y, !x, !w, f64
}"""

x, w, dy = map(np.random.default_rng(0).standard_normal, [(5, 6), (6, 4), (5, 4)])
expect(SOURCE, [x, w, 3.0, dy], [3 * x @ w, 3 * dy @ w.T, 3 * x.T @ dy, np.sum(dy * (x @ w))])

command = ["autodiff-opt", "--convert-autodiff-to-linalg"]
exported = subprocess.run(command, input=SOURCE, stdout=subprocess.PIPE, text=True, check=True).stdout
assert exported.count("scf.forall (") == 4 and "scf.for " not in exported, exported
