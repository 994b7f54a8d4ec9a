# RUN: %python %s
"""A matrix that the members of a batch share is not repeated for each, nor is its gradient."""

import numpy as np
from batch import Batch
from costs import assert_linear, measure
from scipy import linalg

rng = np.random.default_rng(0)


def square(*batch, size=3):
    return rng.normal(size=(*batch, size, size)) / size + 3 * np.eye(size)


def solve_cholesky(factor, b):
    return np.linalg.solve(np.tril(factor) @ np.tril(factor).mT, b)


def fit(a, b):
    return np.linalg.solve(a.mT @ a, a.mT @ b)


# Each op on the matrices `%a` and the columns `%b`, and its meaning.
USES = {
    "matmul %a, %b : !a, !b": np.matmul,
    "solve %a, %b : !a, !b": np.linalg.solve,
    "triangular_solve %a, %b : !a, !b": lambda a, b: np.linalg.solve(np.tril(a), b),
    "cholesky_solve %b, %a : !b, !a": solve_cholesky,
    "lstsq %a, %b, %zero : !a, !b, f64": fit,
}
ZERO = "%zero = arith.constant 0.0 : f64"


def sum_products(a, b, shape):
    products = a @ b.conj().mT
    products = np.broadcast_to(products, (*np.broadcast_shapes(products.shape[:-2], tuple(shape)), *products.shape[-2:]))
    products = products.sum(tuple(range(products.ndim - 2 - len(shape))))
    return products.sum(tuple(np.flatnonzero(shape == 1)), keepdims=True)


with Batch() as batch:
    for use, reference in USES.items():
        source = f"{ZERO}\n%r = autodiff.{use} -> $R0\nreturn %r : $R0".replace("!a", "$T0").replace("!b", "$T1")
        for own, other in ((), (4,)), ((1,), (4,)), ((2, 1), (1, 3)), ((1,), (0,)):
            inputs = [square(*own), rng.normal(size=(*other, 3, 2))]
            batch.gradients(source, inputs, reference, order=1 + (own + other == (1, 4)))

    for shape in [], [1], [3], [2, 1], [1, 3], [4, 1, 3]:
        a, b = (rng.normal(size=(*s, 2)) @ [1, 1j] for s in ((2, 1, 2, 4), (3, 5, 4)))
        inputs = [a, b, np.array(shape, np.int64)]
        source = f"""%r = autodiff.matmul_to_shape %a, %b, %c, adjoint_b : $T0, $T1, tensor<{len(shape)}xi64> -> $R0
          return %r : $R0"""
        declared = f"func.func @f(%a: $T0, %b: $T1, %c: tensor<{len(shape)}xi64>) -> $R0"
        batch.gradients(f"{declared} {{\n{source}\n}}", inputs, sum_products, order=1 + (shape == [2, 1]))

    for shape in (5, 3), (3, 5), (2, 4, 4):
        source = """%packed, %pivots = autodiff.lu %a : $T0
          %r = "autodiff.lu_permutation"(%packed, %pivots) : ($T0, PIVOTS) -> $R0
          return %r : $R0""".replace("PIVOTS", f"tensor<{'2x' * (len(shape) - 2)}{min(shape[-2:])}xi32>")
        batch.values(source, [rng.normal(size=shape)], lambda a: linalg.lu(a)[0].argmax(-1), dynamic=False)

GRADIENT = """func.func private @g(%a: !a, %b: !b) -> tensor<f64> {
  USE -> !b
  %y = autodiff.square %x : !b
  %sum = autodiff.reduce_sum %y : !b
  return %sum : tensor<f64>
}
func.func @f(%a: !a, %b: !b) -> (!a, !b) {
  %y, %da, %db = autodiff.grad @g(%a, %b), wrt = [0, 1] : (!a, !b) -> (tensor<f64>, !a, !b)
  return %da, %db : !a, !b
}"""

SIZE, MEMBERS = 100, 4000
for use in USES:
    source = "!a = tensor<?x?x?xf64>\n!b = tensor<?x?x1xf64>\n" + GRADIENT.replace("USE", f"{ZERO}\n%x = autodiff.{use}")
    cost = measure(source, [square(1, size=SIZE), rng.normal(size=(MEMBERS, SIZE, 1))], [])
    # A copy of the matrix for each member would take this much.
    assert cost["held"] < 8 * SIZE**2 * MEMBERS / 4, (use, cost)

# The permutation of a tall matrix is not a square one.
TALL = """func.func private @g(%a: tensor<?x2xf64>) -> tensor<f64> {
  %packed, %pivots = autodiff.lu %a : tensor<?x2xf64>
  %sum = autodiff.reduce_sum %packed : tensor<?x2xf64>
  return %sum : tensor<f64>
}
func.func @f(%a: tensor<?x2xf64>) -> tensor<?x2xf64> {
  %y, %da = autodiff.grad @g(%a), wrt = [0] : (tensor<?x2xf64>) -> (tensor<f64>, tensor<?x2xf64>)
  return %da : tensor<?x2xf64>
}"""
assert_linear(TALL, lambda count: [rng.normal(size=(count, 2))])
