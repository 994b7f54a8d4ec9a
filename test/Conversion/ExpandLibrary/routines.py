# RUN: env AUTODIFF_TEST_BACKEND=upstream %python %s
"""The runtime's routines as plain IR, on the CPU and the emulated GPU, against NumPy and SciPy."""

import numpy as np
from batch import Batch, op
from scipy import linalg

rng = np.random.default_rng(0)


def adjoint(a):
    return a.conj().mT


def lu(a):
    packed, pivots = zip(*map(linalg.lu_factor, a), strict=True)
    return np.array(packed), np.array(pivots, "i4")


def cofactors(a):
    def get(m, i, j):
        return (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(m, i, 0), j, 1))

    return np.array([[[get(m, i, j) for j in range(len(m))] for i in range(len(m))] for m in a])


def solve_tridiagonal(upper, main, lower, b):
    return np.linalg.solve(np.diag(upper[:-1], 1) + np.diag(main) + np.diag(lower[1:], -1), b)


with Batch() as batch:
    # Real inputs have static shapes, and complex ones dynamic shapes too.
    for imaginary in 0, 1j:

        def draw(*shape, unit=imaginary):
            return rng.normal(size=shape) + unit * rng.normal(size=shape)

        def check(name, attributes, inputs, reference, dynamic=bool(imaginary)):
            batch.values(op(f"autodiff.{name}", attributes), inputs, reference, rtol=1e-10, dynamic=dynamic)

        a, b = draw(2, 5, 5), draw(3, 1, 5, 2)
        definite = a @ adjoint(a) + np.eye(5)
        check("cholesky", "upper = true", [definite], lambda a: adjoint(np.linalg.cholesky(a)))
        check("solve", "", [a, b], np.linalg.solve)
        check("solve", "adjoint = true", [a[0], b], lambda a, b: np.linalg.solve(adjoint(a), b))
        check("triangular_solve", "", [definite, b], lambda a, b: np.linalg.solve(np.tril(a), b))
        check("lstsq", "", [draw(2, 7, 3), draw(7, 2), np.zeros(())], lambda a, b, _: np.linalg.pinv(a) @ b)
        check("lu", "", [draw(2, 6, 4)], lu)
        # The small main diagonal makes the elimination swap rows.
        check("tridiagonal_solve", "", [draw(6), draw(6) / 10, draw(6), draw(6, 2)], solve_tridiagonal)

    singular = np.array([[[1.0, 2, 3], [2, 4, 6], [0, 1, 5]], [[0, 2, 1], [1, 1, 0], [3, 0, 2]]])
    batch.values(op("autodiff.cofactors"), [singular], cofactors, atol=1e-14, dynamic=False)
    some = np.array([np.eye(2), np.diag([1.0, 0])])
    for name in "inverse", "cholesky":
        batch.expect(op(f"autodiff.{name}"), [some], [np.array([np.eye(2), np.full((2, 2), np.nan)])], dynamic=False)
    batch.gradients(op("autodiff.cholesky"), [definite], lambda a: np.linalg.cholesky((a + adjoint(a)) / 2), dynamic=False)

    for n in 16, 13:
        batch.values(op("autodiff.fft"), [draw(2, n)], np.fft.fft, dynamic=n == 13)
    batch.values(op("autodiff.rfft", "signal_ndim = 2"), [rng.normal(size=(3, 8))], np.fft.rfft2, dynamic=False)
    ties = rng.integers(5, size=(3, 21)).astype(float)
    batch.values(op("autodiff.argsort", "axis = 1"), [ties], lambda x: np.argsort(x, kind="stable"))
