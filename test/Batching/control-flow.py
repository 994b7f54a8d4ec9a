# RUN: %python %s
"""Members that take different paths, calls, custom rules, and what must run in a loop."""

import mlir_autodiff as ad
import numpy as np
from harness import assert_close, expect, expect_error
from members import check_vmap

rng = np.random.default_rng(0)
X = np.array([[1.0, 2, 3], [-1, -2, -3], [0.5, 4, 1], [-4, -1, -2]])
W = rng.normal(size=(3, 3)) / 2
CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64"""

# The members that skip a branch would take the root of a negative number, and read out of range.
BRANCH = f"""func.func @f(%x: tensor<?xf64>, %i: index, %w: tensor<?xf64>) -> (tensor<?xf64>, index) {{{CONSTANTS}
  %first = tensor.extract %x[%c0] : tensor<?xf64>
  %positive = arith.cmpf ogt, %first, %zero : f64
  %r:2 = scf.if %positive -> (tensor<?xf64>, index) {{
    %picked = tensor.extract %w[%i] : tensor<?xf64>
    %root = autodiff.sqrt %x : tensor<?xf64>
    %scaled = autodiff.mul %root, %picked : tensor<?xf64>, f64
    scf.yield %scaled, %i : tensor<?xf64>, index
  }} else {{
    scf.yield %x, %c1 : tensor<?xf64>, index
  }}
  return %r#0, %r#1 : tensor<?xf64>, index
}}"""
check_vmap(BRANCH, [X, np.array([1, 99, 0, -5]), W[0]], [0, 1], wrt=[0, 2])
# No member takes the branch, so its shared index is not used either.
assert_close(ad.vmap(BRANCH, 0)(-abs(X), 99, W[0])[0], -abs(X))
assert ad.vmap(BRANCH, 0)(X[:0], 99, W[0])[0].shape == (0, 3)

check_vmap(
    """func.func @f(%x: tensor<3xf64>, %k: index) -> tensor<3xf64> {
  %r = scf.index_switch %k -> tensor<3xf64>
  case 2 {
    %a = autodiff.log %x : tensor<3xf64>
    scf.yield %a : tensor<3xf64>
  }
  case 5 {
    %b = arith.constant dense<7.0> : tensor<3xf64>
    scf.yield %b : tensor<3xf64>
  }
  default {
    %c = autodiff.square %x : tensor<3xf64>
    scf.yield %c : tensor<3xf64>
  }
  return %r : tensor<3xf64>
}""",
    [X, np.array([2, 5, 2, 0])], [0, 1], wrt=[0],
)  # fmt: skip

# A loop whose trips differ holds one whose end depends on the data.
check_vmap(
    f"""func.func @f(%x: tensor<3xf64>, %n: index, %w: tensor<3x3xf64>) -> (tensor<3xf64>, index) {{{CONSTANTS}
  %limit = arith.constant dense<0.3> : tensor<f64>
  %r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%u = %x, %total = %c0) -> (tensor<3xf64>, index) {{
    %mixed = autodiff.matmul %w, %u : tensor<3x3xf64>, tensor<3xf64>
    %grown = autodiff.add %mixed, %x : tensor<3xf64>
    %s:2 = scf.while (%v = %grown, %k = %total) : (tensor<3xf64>, index) -> (tensor<3xf64>, index) {{
      %norm = autodiff.euclidean_norm %v : tensor<3xf64>
      %large = autodiff.gt %norm, %limit : tensor<f64>
      %go = tensor.extract %large[] : tensor<i1>
      scf.condition(%go) %v, %k : tensor<3xf64>, index
    }} do {{
    ^bb0(%v: tensor<3xf64>, %k: index):
      %bent = autodiff.sin %v : tensor<3xf64>
      %half = arith.constant 0.5 : f64
      %next = autodiff.mul %bent, %half : tensor<3xf64>, f64
      %more = arith.addi %k, %c1 : index
      scf.yield %next, %more : tensor<3xf64>, index
    }}
    scf.yield %s#0, %s#1 : tensor<3xf64>, index
  }}
  return %r#0, %r#1 : tensor<3xf64>, index
}}""",
    [X, np.array([2, 0, 5, 2]), W], [0, 1], wrt=[0, 2],
)  # fmt: skip

# Recursion ends at another depth in each member.
check_vmap(
    f"""func.func @f(%x: f64, %n: index) -> f64 {{{CONSTANTS}
  %done = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %done -> f64 {{
    scf.yield %x : f64
  }} else {{
    %less = arith.subi %n, %c1 : index
    %inner = func.call @f(%x, %less) : (f64, index) -> f64
    %bent = math.sin %inner : f64
    %p = arith.mulf %bent, %x : f64
    scf.yield %p : f64
  }}
  return %r : f64
}}""",
    [X[:, 0], np.array([3, 0, 1, 3])], [0, 1], wrt=[0],
)  # fmt: skip

# The rules are deliberately not the derivative of the body, and `%w` is shared.
RULED = """func.func private @g(%x: tensor<3xf64>, %w: tensor<3xf64>) -> tensor<3xf64> attributes {RULES} {
  %r = autodiff.add %x, %w : tensor<3xf64>
  return %r : tensor<3xf64>
}
func.func private @save(%x: tensor<3xf64>, %w: tensor<3xf64>) -> (tensor<3xf64>, tensor<3xf64>) {
  %r = func.call @g(%x, %w) : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  %c = autodiff.cos %w : tensor<3xf64>
  return %r, %c : tensor<3xf64>, tensor<3xf64>
}
func.func private @back(%x: tensor<3xf64>, %w: tensor<3xf64>, %r: tensor<3xf64>, %c: tensor<3xf64>, %dr: tensor<3xf64>)
    -> (tensor<3xf64>, tensor<3xf64>) {
  %dx = autodiff.mul %dr, %c : tensor<3xf64>
  %dw = autodiff.mul %dr, %r : tensor<3xf64>
  return %dx, %dw : tensor<3xf64>, tensor<3xf64>
}
func.func private @push(%x: tensor<3xf64>, %w: tensor<3xf64>, %r: tensor<3xf64>, %dx: tensor<3xf64>, %dw: tensor<3xf64>) -> tensor<3xf64> {
  %a = autodiff.mul %dw, %r : tensor<3xf64>
  %b = autodiff.sub %a, %dx : tensor<3xf64>
  return %b : tensor<3xf64>
}
func.func @f(%x: tensor<3xf64>, %w: tensor<3xf64>) -> tensor<3xf64> {
  %r = func.call @g(%x, %w) : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
  %s = autodiff.sin %r : tensor<3xf64>
  return %s : tensor<3xf64>
}"""
for rules in "autodiff.fprop = @save, autodiff.bprop = @back", "autodiff.jvp = @push":
    check_vmap(RULED.replace("RULES", rules), [X, W[0]], [0], wrt=[0, 1])

# Each member reads and writes a window of its own.
check_vmap(
    f"""func.func @f(%x: tensor<3x3xf64>, %i: index, %j: index) -> (tensor<3x3xf64>, f64) {{{CONSTANTS}
  %row = tensor.extract_slice %x[%i, %j] [1, 2] [1, 1] : tensor<3x3xf64> to tensor<2xf64>
  %s = autodiff.exp %row : tensor<2xf64>
  %y = tensor.insert_slice %s into %x[0, %j] [2, 1] [2, 1] : tensor<2xf64> into tensor<3x3xf64>
  %e = tensor.extract %y[%j, %i] : tensor<3x3xf64>
  %z = tensor.insert %e into %y[%i, %c1] : tensor<3x3xf64>
  return %z, %e : tensor<3x3xf64>, f64
}}""",
    [W, np.array([2, 0, 1]), np.array([1, 0, 1])], [1, 2], wrt=[0],
)  # fmt: skip

# Max pooling gives the gradient of a tie to the first entry, in a batch too.
check_vmap(
    """func.func @f(%x: tensor<1x1x4xf64>) -> tensor<1x1x2xf64> {
  %low = arith.constant dense<-9.0> : tensor<1x1x2xf64>
  %window = tensor.empty() : tensor<2xf64>
  %r = linalg.pooling_ncw_max {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
      ins(%x, %window : tensor<1x1x4xf64>, tensor<2xf64>) outs(%low : tensor<1x1x2xf64>) -> tensor<1x1x2xf64>
  return %r : tensor<1x1x2xf64>
}""",
    [np.array([1.0, 1, 2, 3, 5, 4, 2, 2]).reshape(2, 1, 1, 4)], [0], wrt=[0],
)  # fmt: skip

# A length that differs between members leaves only a loop.
RAGGED = """func.func @f(%x: tensor<3xf64>, %n: index) -> tensor<?xf64> {
  %part = tensor.extract_slice %x[0] [%n] [1] : tensor<3xf64> to tensor<?xf64>
  %r = autodiff.reduce_sum %part, axes = AXES, keep_dims : tensor<?xf64> -> tensor<?xf64>
  return %r : tensor<?xf64>
}"""
check_vmap(RAGGED.replace("AXES", "[0]"), [X, np.array([1, 3, 0, 2])], [0, 1], "may give each member another shape", wrt=[0])
expect_error(RAGGED.replace("AXES", "[]"), [X, [1, 3, 0, 2]], "results of different shapes", flags=["--vmap"])
expect_error(RAGGED.replace("AXES", "[0]"), [X, [1]], "batch of argument 1", flags=["--vmap"])
expect_error(BRANCH, [X, [-1, 0, 0, 0], W[0]], "negative", at="tensor.extract %w", flags=["--vmap", "--wrt=0,1"])

# A vmap of a vmap makes a table of all pairs.
expect(
    """func.func private @distance(%a: tensor<3xf64>, %b: tensor<3xf64>) -> f64 {
  %d = autodiff.sub %a, %b : tensor<3xf64>
  %n = autodiff.matmul %d, %d : tensor<3xf64>
  %r = tensor.extract %n[] : tensor<f64>
  return %r : f64
}
func.func private @row(%a: tensor<3xf64>, %b: tensor<?x3xf64>) -> tensor<?xf64> {
  %r = autodiff.vmap @distance(%a, %b), over = [1] : (tensor<3xf64>, tensor<?x3xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}
func.func @main(%a: tensor<4x3xf64>, %b: tensor<?x3xf64>) -> tensor<4x?xf64> {
  %r = autodiff.vmap @row(%a, %b), over = [0] : (tensor<4x3xf64>, tensor<?x3xf64>) -> tensor<4x?xf64>
  return %r : tensor<4x?xf64>
}""",
    [X, W], [((X[:, None] - W) ** 2).sum(-1)],
)  # fmt: skip
