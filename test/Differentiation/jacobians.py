# RUN: %python %s
"""Dense Jacobians and Hessians in every mode, and the ways to ask for them."""

import pickle

import mlir_autodiff as ad
import numpy as np
from commands import raises
from harness import assert_all_close, assert_close, assert_refused, expect, invoke
from scipy import integrate, optimize

rng = np.random.default_rng(0)
LAYER = """func.func private @f(%x: tensor<?xf64>, %w: tensor<?x?xf64>, %s: f64) -> (tensor<?xf64>, index) {
  %0 = autodiff.matmul %w, %x : tensor<?x?xf64>, tensor<?xf64>
  %1 = autodiff.sin %0 : tensor<?xf64>
  %2 = autodiff.mul %1, %s : tensor<?xf64>, f64
  %k = arith.constant 3 : index
  return %2, %k : tensor<?xf64>, index
}
"""
RESULTS = "tensor<?xf64>, index, tensor<?xf64>, tensor<?x?x?xf64>, tensor<?x?xf64>"
for options, (m, n) in [("", (7, 2)), (', mode = "forward", chunk = 2', (3, 5)), (', mode = "reverse", chunk = 4', (6, 1)), ("", (0, 2))]:
    x, w, s = rng.normal(size=n), rng.normal(size=(m, n)), 1.5
    slopes = s * np.cos(w @ x)
    expect(
        LAYER + f"""func.func @main(%x: tensor<?xf64>, %w: tensor<?x?xf64>, %s: f64) -> ({RESULTS}) {{
  %r:5 = autodiff.jacobian @f(%x, %w, %s), wrt = [2, 1, 0]{options} : (tensor<?xf64>, tensor<?x?xf64>, f64) -> ({RESULTS})
  return %r#0, %r#1, %r#2, %r#3, %r#4 : {RESULTS}
}}""",
        [x, w, s], [s * np.sin(w @ x), 3, np.sin(w @ x), np.diag(slopes)[:, :, None] * x, slopes[:, None] * w],
    )  # fmt: skip

# With one argument, the extents decide the mode at run time.
jacobian, push, pull = (build(LAYER, entry="f") for build in (ad.jacobian, ad.jvp, ad.vjp))
for m, n in (150, 70), (70, 150):
    x, w, u, v = rng.normal(size=n), rng.normal(size=(m, n)), rng.normal(size=m), rng.normal(size=n)
    want = np.cos(w @ x)[:, None] * w
    assert_close(jacobian(x, w, 1), want)
    (value, k), tangent = push(x, w, 1, v)
    assert_all_close([value, k, tangent, pull(x, w, 1, u)[1]], [np.sin(w @ x), 3, want @ v, u @ want])
assert_close(pickle.loads(pickle.dumps(jacobian))(x, w, 1), want)

ROSENBROCK = """!v = tensor<?xf64>
func.func @residuals(%x: !v) -> !v {
  %ten = arith.constant 10.0 : f64
  %one = arith.constant 1.0 : f64
  %head = autodiff.slice %x, axis = 0, stop = -1 : !v
  %tail = autodiff.slice %x, axis = 0, start = 1 : !v
  %0 = autodiff.square %head : !v
  %1 = autodiff.sub %tail, %0 : !v
  %2 = autodiff.mul %1, %ten : !v, f64
  %3 = autodiff.sub %one, %head : f64, !v
  %r = autodiff.concat %2, %3, axis = 0 : !v
  return %r : !v
}
func.func @main(%x: !v) -> tensor<f64> {
  %r = func.call @residuals(%x) : (!v) -> !v
  %s = autodiff.matmul %r, %r : !v
  return %s : tensor<f64>
}"""
x, v = rng.uniform(0.5, 1.5, 8), rng.normal(size=8)
first = [optimize.rosen(x), optimize.rosen_der(x)]
expect(ROSENBROCK, [x], [*first, optimize.rosen_hess(x)], flags=["--hessian"])
expect(ROSENBROCK, [x, v], [*first, optimize.rosen_hess_prod(x, v)], flags=["--hvp"])
assert_close(invoke(ROSENBROCK, [x], ["--hessian", "--sparse"])[1][2].toarray(), optimize.rosen_hess(x))
assert_refused(invoke(ROSENBROCK, [x], ["--grad", "--jvp"])[0], "only one of")
assert_refused(invoke(ROSENBROCK, [x], ["--grad", "--sparse"])[0], "--sparse needs")
raises(ad.CompileError, "only a real scalar", ad.hessian, ROSENBROCK, entry="residuals")

# A Jacobian has derivatives and batches of its own, sparse or not.
for option in "", "sparse":
    inner = ad.transform(ROSENBROCK, f"autodiff-reverse{{entry=main mode=hessian {option} expand=false}}")
    matrix = "tensor<?x?xf64" + ", #sparse>" * bool(option) + ">" * (not option)
    outer = inner.rstrip().removesuffix("}") + f"""func.func @total(%x: tensor<?xf64>) -> tensor<f64> {{
      %r:3 = func.call @main_hessian(%x) : (tensor<?xf64>) -> (tensor<f64>, tensor<?xf64>, {matrix})
      %s = autodiff.{"sparse_" * bool(option)}reduce_sum %r#2 : {matrix}
      return %s : tensor<f64>
    }} }}"""
    assert_close(ad.value_and_grad(outer, entry="total")(x)[1], np.append(2400 * x[:-1] - 800, 0) - 400 * (np.arange(8) > 0))
    assert_close(ad.vmap(outer, entry="total")([x, v]), [optimize.rosen_hess(each).sum() for each in (x, v)])

# SciPy takes the functions as they are.
residuals, jacobian = ad.compile(ROSENBROCK, entry="residuals"), ad.jacobian(ROSENBROCK, sparse=True, entry="residuals")
assert_close(optimize.least_squares(residuals, x, jacobian).x, np.ones(8), 1e-5)
loss = ad.value_and_grad(ROSENBROCK)
for second in {"hess": ad.hessian(ROSENBROCK, sparse=True)}, {"hessp": ad.hvp(ROSENBROCK)}:
    assert_close(optimize.minimize(loss, x, method="trust-constr", jac=True, **second).x, np.ones(8), 1e-5)
DECAY = """func.func @main(%t: f64, %y: tensor<?xf64>) -> tensor<?xf64> {
  %0 = autodiff.square %y : tensor<?xf64>
  %1 = autodiff.neg %0 : tensor<?xf64>
  return %1 : tensor<?xf64>
}"""
solution = integrate.solve_ivp(ad.compile(DECAY), (0, 2), x, "BDF", jac=ad.jacobian(DECAY, 1, sparse=True), rtol=1e-8, atol=1e-10)
assert_close(solution.y[:, -1], x / (1 + 2 * x), 1e-6)
