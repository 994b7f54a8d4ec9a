# RUN: %python %s
"""Linear algebra to second order, real and complex, and at singular matrices."""

import numpy as np
from batch import Batch, op
from harness import expect_error
from scipy import linalg

rng = np.random.default_rng(0)
H = lambda a: a.conj().swapaxes(-1, -2)


def tridiagonal(upper, main, lower):
    return np.diag(upper[:-1], 1) + np.diag(main) + np.diag(lower[1:], -1)


def with_diagonal(x, values):
    x = x.copy()
    x[[1, 2], [0, 1]] = values
    return x


def ridge(a, b, l2):
    if a.shape[-2] < a.shape[-1]:
        return H(a) @ np.linalg.solve(a @ H(a) + l2 * np.eye(a.shape[-2]), b)
    return np.linalg.solve(H(a) @ a + l2 * np.eye(a.shape[-1]), H(a) @ b)


def cofactors(a):
    minor = lambda i, j: np.delete(np.delete(a, i, 0), j, 1)
    return np.array([[(-1) ** (i + j) * np.linalg.det(minor(i, j)) for j in range(len(a))] for i in range(len(a))])


UNPACKED = """%packed, %pivots = autodiff.lu %a : $T0 -> $T0, tensor<?xi32>
%r:3 = autodiff.lu_unpack %packed, %pivots : $T0, tensor<?xi32> -> $R0, $R1, $R2
return %r#0, %r#1, %r#2 : $R0, $R1, $R2"""

with Batch() as batch:
    for is_complex in False, True:
        draw = lambda *shape, c=is_complex: rng.normal(size=shape) + (1j * rng.normal(size=shape) if c else 0)
        a, b = draw(2, 3, 3) / 3 + 2 * np.eye(3), draw(3, 2)
        bands = [draw(3), draw(3), draw(3)]

        def check(name, attributes, inputs, reference, c=is_complex):
            """Real numbers go to second order, and complex ones have dynamic extents too."""
            batch.gradients(op(f"autodiff.{name}", attributes), inputs, reference, order=2 - c, dynamic=c)

        check("ger", "", [draw(2), draw(3)], np.outer)
        check("cross", "", [draw(2, 3), draw(3)], np.cross)
        check("trace", "", [a], lambda a: a.trace(0, 1, 2))
        check("diagonal", "offset = 1, axis1 = 2, axis2 = 0", [draw(4, 2, 3)], lambda x: x.diagonal(1, 2, 0))
        check("set_diagonal", "offset = -1", [draw(3, 4), draw(2)], with_diagonal)
        check("band_part", "lower = 0, upper = 1", [draw(3, 4)], lambda x: np.triu(np.tril(x, 1)))
        for n in 0, 3, -2:
            check("matrix_power", f"n = {n}", [a], lambda a, n=n: np.linalg.matrix_power(a, n))
        check("matrix_exp", "", [draw(2, 2, 2) * [[[0.1]], [[2]]]], linalg.expm)
        check("tridiagonal_matmul", "", [*bands, b], lambda *x: tridiagonal(*x[:3]) @ x[3])
        check("tridiagonal_solve", "", [bands[0] + 3, bands[1] / 9, bands[2] + [0, 3, 0], draw(2, 3, 1)], lambda *x: np.linalg.solve(tridiagonal(*x[:3]), x[3]))
        check("cholesky", "", [a], lambda a: np.linalg.cholesky((a + H(a)) / 2))
        check("cholesky", "upper = true", [a[0]], lambda a: H(np.linalg.cholesky((a + H(a)) / 2)))
        check("cholesky_solve", "", [b, a], lambda b, a: np.linalg.solve(np.tril(a) @ H(np.tril(a)), b))
        check("cholesky_inverse", "upper = true", [a], lambda a: np.linalg.inv(H(np.triu(a)) @ np.triu(a)))
        check("triangular_solve", "lower = false, adjoint = true", [a, b], lambda a, b: np.linalg.solve(H(np.triu(a)), b))
        check("solve", "", [a[:, ::-1], b], np.linalg.solve)
        check("solve", "adjoint = true", [a[0, ::-1], draw(2, 3, 1)], lambda a, b: np.linalg.solve(H(a), b))
        check("inverse", "", [a], np.linalg.inv)
        check("det", "", [a[:, ::-1]], np.linalg.det)
        check("slogdet", "", [a[:, ::-1]], lambda a: tuple(np.linalg.slogdet(a)))
        check("cofactors", "", [a[0]], cofactors)
        for m, n in (4, 2), (2, 4):
            check("lstsq", "", [draw(m, n), draw(2, m, 1), np.array(0.5)], ridge)
            batch.gradients(UNPACKED, [draw(m, n)], lambda a: tuple(f.astype(a.dtype) for f in linalg.lu(a)), order=2 - is_complex, dynamic=is_complex)

    # Of rank 2, 1 and 0.
    for singular in [[1, 2, 3], [2, 4, 6], [1, 0, 1]], np.ones((3, 3)), np.zeros((3, 3)):
        batch.gradients(op("autodiff.det"), [np.array(singular, float)], np.linalg.det, order=2, dynamic=False)
    batch.expect(op("autodiff.slogdet"), [np.ones((2, 2))], [np.array(0.0), np.array(-np.inf)])
    batch.expect(op("autodiff.det"), [np.zeros((2, 0, 0))], [np.ones(2)])
    half = np.array([[2, 1], [1, 3]], "f2")
    batch.gradients(op("autodiff.solve"), [half, half.T + 1], np.linalg.solve)
    batch.gradients(op("autodiff.cholesky"), [half], lambda a: np.linalg.cholesky((a + a.T) / 2))
    batch.gradients(op("autodiff.matrix_exp"), [np.zeros((2, 2))], linalg.expm, order=2, dynamic=False)
    # Orthogonal columns have repeated singular values, and Läuchli's matrix defeats normal equations.
    batch.gradients(op("autodiff.lstsq"), [np.eye(3, 2), np.ones((3, 1)), np.array(0.0)], ridge, wrt=[0, 1], order=2, dynamic=False)
    lauchli, exact = np.r_[np.ones((1, 2)), 1e-9 * np.eye(2)], np.array([[1.0], [2.0]])
    batch.expect(op("autodiff.lstsq"), [lauchli, lauchli @ exact, np.array(0.0)], [exact], rtol=1e-6)

source = """!t = tensor<?x?xf64>
func.func @f(%a: !t, %b: !t, %pivots: tensor<?xi64>) -> (!t, !t) {
  %0 = autodiff.solve %a, %b : !t
  %1:3 = autodiff.lu_unpack %a, %pivots : !t, tensor<?xi64>
  return %0, %1#0 : !t, !t
}"""
expect_error(source, [np.ones((2, 3)), np.ones((2, 1)), [0, 1]], r"square matrices, but got shape \[2, 3\]", at="solve")
expect_error(source, [np.eye(2), np.ones((1, 1)), [0, 1]], "their rows differ", at="solve")
expect_error(source, [np.eye(2), np.eye(2), [0, 2]], "pivot 2 is out of range", at="lu_unpack")
