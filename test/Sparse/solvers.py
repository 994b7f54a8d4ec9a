# RUN: %python %s
"""sparse_solve, sparse_logdet, selected_inverse and sparse_product, against dense NumPy."""

import mlir_autodiff as ad
import numpy as np
from batch import Batch
from harness import assert_close
from scipy import sparse
from sparse_systems import FORMATS, check_derivatives
from spectra import draw, hermitian, rng


def compile_op(text, result, element="f64", **options):
    matrix = f"tensor<?x?x{element}, {FORMATS['csr']}>"
    result = {"sparse": matrix, "dense": f"tensor<?x?x{element}>", "scalar": "tensor<f64>"}[result]
    right = f", %b: tensor<?x?x{element}>" if "%b" in text else ""
    types = matrix + right.replace("%b: ", "")
    return ad.compile(f"func.func @main(%a: {matrix}{right}) -> {result} {{ %r = autodiff.{text} : {types}\n return %r : {result} }}", **options)


def grid(*sides):
    total = sparse.csr_array((1, 1))
    for n in sides:
        total = sparse.kronsum(total, sparse.diags_array([-1, 2.1, -1], offsets=[-1, 0, 1], shape=(n, n)))
    return sparse.csr_array(total)


def with_values(a, dtype):
    a = sparse.csr_array(a)
    return sparse.csr_array((draw(dtype, a.nnz), a.indices, a.indptr), a.shape)


def require_solution(a, x, b):
    """The backward error is that of a stable method."""
    error = abs(a @ x - b).max(0) / (abs(a) @ abs(x) + abs(b)).max(0)
    assert (error < 1e-11).all(), f"a matrix of {a.shape} has a backward error of {error}"


def check_large(dtype, element):
    plain, transposed, definite = (compile_op(f"sparse_solve %a, %b{flags}", "dense", element) for flags in ("", ", adjoint", ", definite"))
    logdet, inverse = compile_op("sparse_logdet %a", "scalar", element), compile_op("selected_inverse %a", "sparse", element)
    arrow = sparse.lil_array(sparse.eye_array(400) * 30)
    arrow[0, 1:] = 1
    for base in grid(1), grid(300), grid(24, 25), grid(8, 9, 10), sparse.block_diag([grid(3, 3)] * 40), arrow, sparse.csr_array(np.eye(70) * 9 + 0.01):
        a = sparse.csr_array(base + with_values(base, dtype) / 200)
        whole, b = hermitian(a.toarray()), draw(dtype, a.shape[0], 5)
        for right in b, b[:, :1]:
            require_solution(whole, definite(a, right), right)
        assert_close(logdet(a), np.linalg.slogdet(whole)[1])
        assert_close(inverse(a).toarray(), np.linalg.inv(whole) * (a.toarray() != 0), 1e-10)

    # These need pivoting: random values, a saddle point, and rows that are shuffled or badly scaled.
    constraints = with_values(grid(20, 20)[::3], dtype)
    shuffled = with_values(grid(30, 30), dtype)[rng.permutation(900)]
    scattered = with_values(sparse.random_array((500, 500), density=0.004, rng=rng) + sparse.eye_array(500), dtype)
    for a in (
        with_values(grid(40, 40), dtype), with_values(grid(7, 8, 9), dtype), sparse.block_array([[grid(20, 20), constraints.T], [constraints, None]]),
        shuffled, shuffled * np.logspace(-40, 40, 900)[:, None], scattered[rng.permutation(500)], with_values(np.ones((100, 100)), dtype),
    ):  # fmt: skip
        a, b = sparse.csr_array(a, dtype=dtype), draw(dtype, a.shape[0], 3)
        for right in b, b[:, :1]:
            require_solution(a, plain(a, right), right)
            require_solution(a.conj().T, transposed(a, right), right)

    good, b = grid(10, 10).astype(dtype), draw(dtype, 100, 1)
    for change in lambda a: a.data.put(7, np.nan), lambda a: a.data.put(7, np.inf), lambda a: a.data[a.indptr[9] : a.indptr[10]].fill(0):
        bad = good.copy()
        change(bad)
        assert all(np.isnan(r).all() for r in (plain(bad, b), definite(bad, b), logdet(bad), inverse(bad).data))
    assert np.isnan(definite(-good, b)).all() and np.isnan(plain(sparse.csr_array((100, 100), dtype=dtype), b)).all()
    assert np.isnan(plain(sparse.csr_array(good[[0, *range(99)]]), b)).all()
    empty = sparse.csr_array((0, 0), dtype=dtype)
    assert logdet(empty) == 0 and plain(empty, b[:0]).shape == (0, 1) and plain(good, b[:, :0]).shape == (100, 0)

    # A kept factorization serves only its own matrix, even if that has changed in place or been dropped.
    for scale in [*range(1, 40), 39, 1, 38]:
        good.data[:] = scale * grid(10, 10).data
        require_solution(good, plain(good, b), b)
        require_solution(good, definite(good, b), b)


with Batch() as cases:
    check_derivatives(cases, "f8", "csr", order=2, jvp=True)
    check_derivatives(cases, "c16", "csc")
    check_derivatives(cases, "f4", "coo")
check_large("f8", "f64")
check_large("c16", "complex<f64>")

large = with_values(grid(16, 16, 16), "f8")
right = draw("f8", large.shape[0], 1)
assert np.array_equal(*(compile_op("sparse_solve %a, %b", "dense", threads=n)(large, right) for n in (1, 3)))
square = compile_op("sparse_product %a, %a", "sparse")
assert abs(square(large) - large @ large).max() < 1e-12
# An entry whose terms cancel is stored.
assert square(sparse.csr_array([[1.0, 1], [-1, -1]])).nnz == 4 and square(sparse.csr_array((3, 3))).nnz == 0
