# RUN: %python %s
# RUN: env AUTODIFF_MAX_ISA=avx2 %python %s
# RUN: env AUTODIFF_MAX_ISA=portable %python %s
"""The runtime's two paths, across lanes and in blocks, against LAPACK's results."""

import re

import mlir_autodiff as ad
import numpy as np
from batch import Batch, op
from commands import succeeds
from harness import CONFIGURATIONS, assert_close, invoke
from scipy import linalg

# The other configurations call the same functions.
for name in list(CONFIGURATIONS)[1:]:
    del CONFIGURATIONS[name]

rng = np.random.default_rng(0)
H = lambda a: a.conj().swapaxes(-1, -2)


def lu(a):
    packed, pivots = zip(*map(linalg.lu_factor, a), strict=True)
    return np.array(packed), np.array(pivots, "i4")


def cholesky_cotangent(factor, dfactor):
    inverse, product = np.linalg.inv(np.tril(factor)), np.tril(H(np.tril(factor)) @ dfactor)
    whole = H(inverse) @ (product - product * np.eye(product.shape[-1]) / 2) @ inverse
    return ((whole + H(whole)) / 2).astype(factor.dtype)


with Batch() as batch:
    for dtype in "f4", "f8", "c8", "c16":
        draw = lambda *shape, t=dtype: (rng.normal(size=shape) + (1j * rng.normal(size=shape) if "c" in t else 0)).astype(t)

        def check(name, attributes, inputs, reference, rtol=2e-3 if dtype in ("f4", "c8") else 1e-10):
            batch.values(op(f"autodiff.{name}", attributes), inputs, reference, rtol=rtol, dynamic=False)

        for count, n, k in (19, 5, 3), (4, 16, 1), (2, 17, 600), (1, 150, 37):
            root = draw(count, n, n)
            definite = root @ H(root) / n + np.eye(n, dtype=dtype)
            mixed, b = definite[:, rng.permutation(n)], draw(count, n, k)
            check("cholesky", "", [definite], np.linalg.cholesky)
            triangles = [definite + root / n, root]
            check("cholesky_cotangent", "", triangles, cholesky_cotangent)
            check("cholesky_cotangent", "upper = true", triangles, lambda u, du: cholesky_cotangent(H(u), H(du)))
            check("solve", "", [mixed, b], np.linalg.solve)
            check("solve", "adjoint = true", [mixed[0], b], lambda a, b: np.linalg.solve(H(a), b))
            check("triangular_solve", "", [definite, b[0]], lambda a, b: np.linalg.solve(np.tril(a), b))
            check("lstsq", "", [draw(count, 2 * n, n), draw(2 * n, 2), np.zeros((), b.real.dtype)], lambda a, b, _: np.linalg.pinv(a) @ b)
        for shape in (5, 6, 4), (5, 4, 6), (1, 70, 40), (1, 40, 70), (1, 3, 40):
            check("lu", "", [draw(*shape)], lu)
        for n in 3, 20:
            some = np.tile(np.eye(n, dtype=dtype), (5, 1, 1))
            some[1, 1, 1] = 0
            expected = np.where(np.arange(5)[:, None, None] == 1, np.nan, some)
            for name in "inverse", "cholesky", "cholesky_inverse":
                batch.expect(op(f"autodiff.{name}"), [some], [expected], dynamic=False)

SOURCE = """!t = tensor<200x200xf64>
func.func @f(%a: !t) -> tensor<f64> {
  %0 = autodiff.solve %a, %a : !t
  %1 = autodiff.trace %0 : !t
  %2:2 = autodiff.slogdet %a : !t
  %3 = autodiff.add %1, %2#1 : tensor<f64>
  return %3 : tensor<f64>
}"""
# The two ops and their gradients share one factorization, whatever the number of threads.
code = succeeds("autodiff-compile", "-", "--grad", "--emit=llvm", "-o", "-", input=SOURCE)
assert len(re.findall(r"call void @autodiffRtLu\(", code)) == 1
a = rng.normal(size=(200, 200))
one, three = (invoke(SOURCE, [a], ["--grad", f"--threads={n}"])[1] for n in (1, 3))
assert np.array_equal(one[1], three[1])

# The tangent of a Cholesky factor is computed by blocks of columns. It is the one triangular matrix that
# satisfies the derivative of `a = l l^H`.
SOURCE = """!t = tensor<?x?x?xcomplex<f64>>
func.func @main(%a: !t, %da: !t) -> (!t, !t) {
  %r:2 = autodiff.jvp @factor(%a, %da), wrt = [0] : (!t, !t) -> (!t, !t)
  return %r#0, %r#1 : !t, !t
}
func.func private @factor(%a: !t) -> !t {
  %0 = autodiff.cholesky %aUPPER : !t
  return %0 : !t
}"""
for upper in False, True:
    push = ad.compile(SOURCE.replace("UPPER", ", upper" * upper), tuned=False)
    for n in 1, 64, 150:
        root, da = rng.normal(size=(2, 2, n, n)) + 1j * rng.normal(size=(2, 2, n, n))
        factor, tangent = (H(x) if upper else x for x in push(root @ H(root) / n + np.eye(n), da))
        assert np.array_equal(tangent, np.tril(tangent))
        assert_close(tangent.diagonal(axis1=1, axis2=2).imag, np.zeros((2, n)), atol=1e-12)
        assert_close(tangent @ H(factor) + factor @ H(tangent), (da + H(da)) / 2, atol=1e-12)
