# RUN: %python %s
"""Sparse Jacobians and Hessians store exactly what can be nonzero, and are found again when needed."""

import mlir_autodiff as ad
import numpy as np
from harness import assert_close
from members import CONFIGURATIONS, compile_noting

rng = np.random.default_rng(0)
N = 6
V = "tensor<?xf64>"
EYE = np.eye(N, dtype=bool)
ALL = np.ones((N, N), bool)


def write(body, arguments="", result=V):
    return f"""func.func @f(%x: {V}{arguments}) -> {result} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %n = tensor.dim %x, %c0 : {V}
  {body.replace("V", V)}
  return %r : {result}
}}"""


def check(source, *calls, build=ad.jacobian, remark="", configurations=("tuned",)):
    """Each call has the arguments after `%x`, and then the expected pattern. All use one context."""
    dense, _ = compile_noting(build, source, entry="f", tuned=False)
    for name in configurations:
        sparse, said = compile_noting(build, source, sparse=True, entry="f", **CONFIGURATIONS[name])
        assert remark in said and bool(remark) == bool(said), said
        for *arguments, pattern in calls:
            for x in rng.normal(size=(3, pattern.shape[1])):
                got = sparse(x, *arguments)
                assert_close(got.toarray(), dense(x, *arguments).reshape(pattern.shape), atol=1e-12)
                got.data[:] = 1
                assert got.has_canonical_format and (got.toarray() == pattern).all(), f"{name}:\n{got.toarray()}"


# The pattern follows the indices and the extents, through more of them than are kept.
picks = [rng.integers(0, 5 + k % 2, 4) for k in range(7)]
check(
    write("%g = autodiff.gather %x, %i : V, tensor<?xi64>\n %r = autodiff.exp %g : V", ", %i: tensor<?xi64>"),
    *((i, np.eye(5 + k % 2, dtype=bool)[i]) for k, i in [*enumerate(picks)] * 2),
    configurations=CONFIGURATIONS,
)
# An integer mask is structure, and so are the zeros of constants. A comparison of numbers is not.
ROLLED = np.roll(EYE, 1, 0)
ROLL = "%s = autodiff.roll %x, shifts = [1], axes = [0] : V\n"
mask = np.arange(N) % 3 == 0
check(
    write(ROLL + "%r = autodiff.select %m, %x, %s : tensor<?xi1>, V, V", ", %m: tensor<?xi1>"),
    (mask, np.where(mask[:, None], EYE, ROLLED)), (~mask, np.where(mask[:, None], ROLLED, EYE)),
)  # fmt: skip
check(write(ROLL + "%r = autodiff.maximum %x, %s : V"), (EYE | ROLLED,))
check(write("%r = autodiff.mul %x, %w : V", f", %w: {V}"), (np.zeros(N), EYE), (np.ones(N), EYE))
BAND = np.eye(N, k=1) - 2 * np.eye(N)
check(
    write(f"""%a = arith.constant dense<{BAND.tolist()}> : tensor<6x6xf64>
  %w = arith.constant dense<[1.0, 1.0, 0.0, 1.0, 1.0, 1.0]> : tensor<6xf64>
  %s = autodiff.mul %x, %w : V, tensor<6xf64>
  %r = autodiff.matmul %a, %s : tensor<6x6xf64>, tensor<6xf64> -> V"""),
    ((BAND != 0) & (np.arange(N) != 2),),
)
check(write("%s = autodiff.stop_gradient %x : V\n %t = autodiff.cumsum %s, axis = 0 : V\n %r = autodiff.mul %x, %t : V"), (EYE,))
check(write("%r = autodiff.cumsum %x, axis = 0, exclusive, reverse : V"), (np.triu(ALL, 1),))
check(write("%r = autodiff.floor %x : V"), (~ALL,), (np.zeros((0, 0), bool),))
check(write("%r, %i = autodiff.sort %x : V"), (ALL,))

# Both sides of a branch on a number count, as far as the integers in its condition allow.
check(
    write("""%r = scf.for %i = %c0 to %n step %c1 iter_args(%y = %x) -> V {
    %own = tensor.extract %x[%i] : V
    %j = arith.addi %i, %c1 : index
    %inside = arith.cmpi slt, %j, %n : index
    %positive = arith.cmpf ogt, %own, %zero : f64
    %both = arith.andi %inside, %positive : i1
    %e = scf.if %both -> f64 {
      %next = tensor.extract %x[%j] : V
      scf.yield %next : f64
    } else {
      scf.yield %own : f64
    }
    %z = tensor.insert %e into %y[%i] : V
    scf.yield %z : V
  }"""),
    (EYE | np.eye(N, k=1, dtype=bool),),
    configurations=CONFIGURATIONS,
)
# A number of trips that a float decides gives a pattern for that call alone.
check(
    write("""%one = arith.constant 1.0 : f64
  %r, %end = scf.while (%y = %x, %t = %zero) : (V, f64) -> (V, f64) {
    %go = arith.cmpf olt, %t, %time : f64
    scf.condition(%go) %y, %t : V, f64
  } do {
  ^bb0(%y: V, %t: f64):
    %s = autodiff.roll %y, shifts = [1], axes = [0] : V
    %later = arith.addf %t, %one : f64
    scf.yield %s, %later : V, f64
  }""", ", %time: f64"),
    (0.5, ROLLED), (1.5, np.roll(EYE, 2, 0)), (0.5, ROLLED), remark="found again in every call",
)  # fmt: skip
# So does a shape.
check(
    write("""%whole = arith.fptosi %time : f64 to i64
  %k = arith.index_cast %whole : i64 to index
  %part = tensor.extract_slice %x[0] [%k] [1] : V to V
  %r = autodiff.reduce_sum %part : V""", ", %time: f64", "tensor<f64>"),
    (0.0, ~ALL[:1]), (4.0, ALL[:1]), remark="found again in every call",
)  # fmt: skip

# Structured ops: a convolution, and a body that reads by its index.
check(
    write("""%w = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
  %z = arith.constant dense<0.0> : tensor<4xf64>
  %r = linalg.conv_1d ins(%x, %w : V, tensor<3xf64>) outs(%z : tensor<4xf64>) -> tensor<4xf64>""", result="tensor<4xf64>"),
    (np.triu(np.tril(ALL, 2))[:4],),
)  # fmt: skip
check(
    write("""%r = tensor.generate %n {
  ^bb0(%i: index):
    %j = arith.shrui %i, %c1 : index
    %e = tensor.extract %x[%j] : V
    %s = math.sin %e : f64
    tensor.yield %s : f64
  } : V"""),
    (EYE[np.arange(N) // 2],),
)

# The pattern is that of a custom rule, not of the body. This one makes the Hessian asymmetric.
SKEWED = f"""func.func private @g(%x: {V}) -> {V} attributes {{autodiff.bprop = @rule}} {{
  return %x : {V}
}}
func.func private @rule(%x: {V}, %r: {V}, %dr: {V}) -> {V} {{
  %a = autodiff.roll %x, shifts = [1], axes = [0] : {V}
  %b = autodiff.roll %dr, shifts = [-1], axes = [0] : {V}
  %c = autodiff.mul %a, %b : {V}
  return %c : {V}
}}"""
check(SKEWED + write("%r = func.call @g(%x) : (V) -> V"), (ROLLED,))
SUMMED = "\n %r = autodiff.reduce_sum %s : V"
check(SKEWED + write("%s = func.call @g(%x) : (V) -> V" + SUMMED, result="tensor<f64>"), (ROLLED,), build=ad.hessian)
check(
    write("%t = autodiff.roll %x, shifts = [1], axes = [0] : V\n %s = autodiff.mul %x, %t : V" + SUMMED, result="tensor<f64>"),
    (ROLLED | ROLLED.T,), build=ad.hessian, configurations=CONFIGURATIONS,
)  # fmt: skip

# A dense row meets a dense column. One mode alone would take a million products.
ARROW = write("""%head = autodiff.slice %x, axis = 0, stop = 1 : V
  %tail = autodiff.slice %x, axis = 0, start = 1 : V
  %p = autodiff.mul %tail, %head : V
  %q = autodiff.square %x : V
  %s = autodiff.reduce_sum %q, keep_dims : V
  %r = autodiff.concat %s, %p, axis = 0 : tensor<1xf64>, V""")
x = rng.normal(size=10**6)
arrow = ad.jacobian(ARROW, sparse=True)(x)
assert arrow.nnz == 3 * len(x) - 2
assert_close(arrow.data, np.concatenate([2 * x, np.stack([x[1:], np.full(len(x) - 1, x[0])], 1).ravel()]))

# Each term depends on every column. Merging those sets one by one would take 10^10 steps.
NORMALIZED = "%p = autodiff.softmax %x : V\n %s = autodiff.square %p : V" + SUMMED
x = x[: 10**5]
p = np.exp(x) / np.exp(x).sum()
assert_close(ad.jacobian(write(NORMALIZED, result="tensor<f64>"), sparse=True)(x).toarray()[0], 2 * p * (p - p @ p))
