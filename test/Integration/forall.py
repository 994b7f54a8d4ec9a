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


def export(source):
    command = ["autodiff-opt", "--convert-autodiff-to-linalg"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


exported = export(SOURCE)
assert exported.count("scf.forall (") == 4 and "scf.for " not in exported, exported

# The tiles that the iterations read overlap, and the last is short.
STENCIL = """!x = tensor<9xf64>
!y = tensor<7xf64>
!tile = tensor<?xf64>
func.func private @f(%x: !x) -> !y {
  %c2 = arith.constant 2 : index
  %empty = tensor.empty() : !y
  %y = scf.forall (%i) = (0) to (7) step (3) shared_outs(%out = %empty) -> !y {
    %size = affine.min affine_map<(i) -> (3, 7 - i)>(%i)
    %further = arith.addi %i, %c2 : index
    %left = tensor.extract_slice %x[%i] [%size] [1] : !x to !tile
    %right = tensor.extract_slice %x[%further] [%size] [1] : !x to !tile
    %tile = arith.mulf %left, %right : !tile
    scf.forall.in_parallel { tensor.parallel_insert_slice %tile into %out[%i] [%size] [1] : !tile into !y }
  }
  return %y : !y
}
func.func @main(%x: !x, %dy: !y) -> (!y, !x) {
  %r:2 = autodiff.vjp @f(%x, %dy), wrt = [0] : (!x, !y) -> (!y, !x)
  return %r#0, %r#1 : !y, !x
}"""
x, dy = map(np.random.default_rng(1).standard_normal, [9, 7])
expect(STENCIL, [x, dy], [x[:-2] * x[2:], np.pad(dy * x[2:], (0, 2)) + np.pad(dy * x[:-2], (2, 0))])
assert export(STENCIL).count("scf.forall (") == 2

# The rows of a scatter are parallel, although its indices differ between them.
SCATTER = """func.func @main(%x: tensor<?x?xf64>, %at: tensor<?x?xi64>, %terms: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %r = autodiff.add_along_axis %x, %at, %terms, axis = 0 : tensor<?x?xf64>, tensor<?x?xi64>, tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}"""
expect(SCATTER, [np.ones((2, 3)), np.array([[0, 1], [0, -2]]), np.array([[1.0, 2], [3, 4]])], [[[5.0, 5, 1], [1, 3, 1]]])
exported = export(SCATTER)
assert exported.index("scf.forall (") < exported.index("scf.for "), exported
