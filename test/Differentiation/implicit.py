# RUN: %python %s
"""The derivatives of a root of `a x + x^3 = p`, against their closed forms."""

import mlir_autodiff as ad
import numpy as np
from harness import assert_close, expect, expect_error
from members import check_vmap

rng = np.random.default_rng(0)
TYPES = "!v = tensor<?xf64>\n!m = tensor<?x?xf64>\n"
# The root is an argument, so no iteration could be differentiated in its place.
SOURCE = TYPES + """func.func private @residual(%x: !v, %a: !m, %p: !v) -> !v {
  %0 = autodiff.matmul %a, %x : !m, !v
  %1 = autodiff.square %x : !v
  %2 = autodiff.mul %1, %x : !v
  %3 = autodiff.add %0, %2 : !v
  %4 = autodiff.sub %3, %p : !v
  return %4 : !v
}
func.func private @solver(%x: !v, %a: !m, %p: !v, %b: !v, %transposed: i1) -> !v {
  %r, %j = autodiff.jacobian @residual(%x, %a, %p), wrt = [0] : (!v, !m, !v) -> (!v, !m)
  %t = autodiff.transpose %j, permutation = [1, 0] : !m
  %k = arith.select %transposed, %t, %j : !m
  %c = autodiff.expand_dims %b, axis = 1 : !v
  %s = autodiff.solve %k, %c : !m, tensor<?x1xf64>
  %v = autodiff.squeeze %s, axis = 1 : tensor<?x1xf64>
  return %v : !v
}
func.func @f(%x: !v, %a: !m, %p: !v) -> !v {
  %r = autodiff.implicit @residual(%x, %a, %p)OPTIONS : (!v, !m, !v) -> !v
  return %r : !v
}"""
PLAIN = SOURCE.replace("OPTIONS", "")
SUMMED = """func.func @sum(%x: !v, %a: !m, %p: !v) -> tensor<f64> {
  %r = func.call @f(%x, %a, %p) : (!v, !m, !v) -> !v
  %s = autodiff.reduce_sum %r : !v
  return %s : tensor<f64>
}"""


def draw(n):
    x, a = rng.normal(size=n), 2 * np.eye(n) + rng.normal(size=(n, n)) / n**0.5
    return [x, a, a @ x + x**3], a + np.diag(3 * x**2)


# 300 unknowns are solved for without the matrix.
for options, sizes in ("", (4, 300)), (", solver = @solver", (5,)):
    source = SOURCE.replace("OPTIONS", options)
    second = ad.hvp(source + SUMMED, 2, entry="sum")
    for n in sizes:
        point, jacobian = draw(n)
        x, seed = point[0], rng.normal(size=n)
        pulled, pushed = np.linalg.solve(jacobian.T, seed), np.linalg.solve(jacobian, seed)
        expect(source, [*point, seed], [x, np.zeros(n), -np.outer(pulled, x), pulled], 1e-8, flags=["--vjp"])
        expect(source, [*point, seed], [x, pushed], 1e-8, flags=["--jvp", "--wrt=2"])
        gradient = np.linalg.solve(jacobian.T, np.ones(n))
        assert_close(second(*point, seed), -np.linalg.solve(jacobian.T, 6 * x * pushed * gradient), 1e-8)

point, jacobian = draw(3)
assert_close(ad.jacobian(PLAIN, 2)(*point), np.linalg.inv(jacobian))
xs = rng.normal(size=(2, 3))
check_vmap(PLAIN, [xs, point[1], xs @ point[1].T + xs**3], [0, 2], wrt=[1, 2])

# A rotation gives a plain minimal residual step no progress at all.
turn = np.kron(np.eye(150), [[0, 1.0], [-1, 0]])
seed = rng.normal(size=300)
assert_close(ad.jvp(PLAIN, 2)(np.zeros(300), turn, np.zeros(300), seed)[1], turn.T @ seed)

for n in 3, 300:
    singular = [np.zeros(n), np.zeros((n, n)), np.zeros(n), np.ones(n)]
    expect_error(PLAIN, singular, "cannot solve the linear system", at="autodiff.implicit", flags=["--vjp"])
expect_error(SOURCE.replace("OPTIONS", ", max_iterations = 2"), [*draw(300)[0], seed], "not converged", flags=["--vjp"])

# The third derivative of a scalar root: that of the square root, at 4.
expect(
    """func.func private @residual(%x: f64, %p: f64) -> f64 {
  %0 = arith.mulf %x, %x : f64
  %1 = arith.subf %0, %p : f64
  return %1 : f64
}
func.func private @d0(%p: f64) -> f64 {
  %x = arith.constant 2.0 : f64
  %r = autodiff.implicit @residual(%x, %p) : (f64, f64) -> f64
  return %r : f64
}
func.func private @d1(%p: f64) -> f64 {
  %r, %d = autodiff.grad @d0(%p), wrt = [0] : (f64) -> (f64, f64)
  return %d : f64
}
func.func @main(%p: f64) -> (f64, f64, f64) {
  %r:3 = autodiff.hessian @d1(%p), wrt = [0] : (f64) -> (f64, f64, f64)
  return %r#0, %r#1, %r#2 : f64, f64, f64
}""",
    [4.0], [1 / 4, -1 / 32, 3 / 256],
)  # fmt: skip

expect_error(
    """func.func @f(%x: f64, %p: f64) -> f64 {
  %r = autodiff.implicit @f(%x, %p) : (f64, f64) -> f64
  return %r : f64
}""",
    [1.0, 1.0], "derivative of its own callee", at="autodiff.implicit", flags=["--grad"],
)  # fmt: skip
