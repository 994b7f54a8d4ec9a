# RUN: %python %s
"""Sparse ops in each format, to second order, against NumPy on dense arrays."""

import re

import numpy as np
from batch import Batch
from formats import COO, CSC, CSR, DCSR, encoding, make, scatter

rng = np.random.default_rng(3)
# Out of order, with a repeat, an empty row and an empty column.
PLACES, OTHERS, SHAPE = [[2, 3], [0, 1], [2, 0], [0, 3], [2, 3]], [[1, 1], [0, 1], [2, 0]], (3, 4)
MASK = scatter(np.ones(5), PLACES, SHAPE) > 0
LOOP = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %s = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %m) -> SPARSE {
      %u = autodiff.sparse_mul %t, %b : SPARSE, $T1
      NEXT
    } ATTRIBUTES"""
GROWS = "%v = autodiff.sparse_add %u, %n : SPARSE\n scf.yield %v : SPARSE"


def draw(*shape, dtype=float):
    real = rng.uniform(0.5, 2, shape)
    return real + 1j * rng.uniform(-1, 1, shape) if dtype is complex else real


def check(of_format, body, others, reference, dtype=float, places=PLACES, shape=SHAPE, **options):
    """`body` has the sparse `%m`, and `%n` if it likes. It defines a dense `%r` or a sparse `%s`."""
    text, sparse = make("m", "a", places, shape, of_format)
    if re.search(r"%n\b", body):
        text += make("n", "c", OTHERS, shape, of_format)[0]
    text += body.replace("SPARSE", sparse)
    if "%r = " not in body:
        text += f"\n%r = autodiff.sparse_to_dense %s : {sparse} -> $R0"
    values = draw(len(places), *shape[len(places[0]) :], dtype=dtype)
    batch.gradients(
        f"{text}\nreturn %r : $R0",
        [values.astype(dtype), *others],
        lambda v, *rest: reference(scatter(v, places, shape), *rest),
        **{"order": 2, "dynamic": False} | options,
    )


def softmax(a):
    weights = np.exp(a) * MASK
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-300)


def grow(a, b, c):
    for _ in range(3):
        a = a * b + scatter(c, OTHERS, SHAPE)
    return a


def check_products(form, dtype):
    def adjoint(x, wanted):
        return x.conj().T if wanted else x

    for left, right in (False, False), (True, False), (True, True):
        flags = ", adjoint_a" * left + ", adjoint_b" * right
        b = adjoint(draw(SHAPE[not left], 2, dtype=dtype), right)
        body = f"%r = autodiff.sparse_matmul %m, %b{flags} : SPARSE, $T1 -> $R0"
        check(form, body, [b], lambda a, b, p=left, q=right: adjoint(a, p) @ adjoint(b, q), dtype)
        x, y = adjoint(draw(3, 2, dtype=dtype), left), adjoint(draw(2, 4, dtype=dtype), right)
        body = f"%s = autodiff.sddmm %m, %b, %c{flags} : SPARSE, $T1, $T2"
        check(form, body, [x, y], lambda _, x, y, p=left, q=right: MASK * (adjoint(x, p) @ adjoint(y, q)), dtype)


with Batch() as batch:
    for form in CSR, COO, CSC, DCSR:
        check_products(form, complex if form == CSC else float)
        matvec = "%r = autodiff.sparse_matmul %m, %b : SPARSE, $T1 -> $R0"
        check(form, matvec, [draw(4)], np.matmul, jvp=True, dynamic=True)
        flipped = f"tensor<4x3x$E, {form}>"
        transposed = f"%t = autodiff.sparse_transpose %m : SPARSE\n%r = autodiff.sparse_to_dense %t : {flipped}"
        check(form, transposed, [], np.transpose, complex if form == COO else float, order=1, jvp=form == CSR)
        check(form, "%s = autodiff.sparse_softmax %m : SPARSE", [], softmax)
        check(form, "%r = autodiff.sparse_reduce_sum %m, axes = [1] : SPARSE", [], lambda a: a.sum(1))
    for form in CSR, COO:
        for name, reference, shape in [
            ("sparse_mul", np.multiply, (3, 1)),
            ("sparse_div", np.divide, (4,)),
            ("sparse_dense_add", lambda a, b: (a + b) * MASK, (3, 4)),
            ("sparse_sample", lambda a, b: b * MASK, ()),
        ]:
            check(form, f"%s = autodiff.{name} %m, %b : SPARSE, $T1", [draw(*shape)], reference, dynamic=True)
        check(form, "%r = autodiff.sparse_to_dense %m, %b : SPARSE, $T1", [draw()], lambda a, b: np.where(MASK, a, b))
        check(form, "%r = autodiff.sparse_reduce_sum %m : SPARSE", [], np.sum)
        check(form, matvec, [draw(4).astype("f2")], np.matmul, "f2", order=1)
        thinned = "%s = autodiff.sparse_add %m, %n, threshold = 2.1 : SPARSE"
        check(form, thinned, [draw(), draw(3)], lambda a, _, c: (s := a + scatter(c, OTHERS, SHAPE)) * (s >= 2.1))
        round_trip = """%d = autodiff.sparse_to_dense %m : SPARSE
            %s = autodiff.dense_to_sparse %d : $R0 -> SPARSE"""
        check(form, round_trip, [], lambda a: a)
        for attributes in "", "{autodiff.checkpoints = 2}":
            loop = LOOP.replace("ATTRIBUTES", attributes)
            check(form, loop.replace("NEXT", "scf.yield %u : SPARSE"), [draw(4)], lambda a, b: a * b**3)
            check(form, loop.replace("NEXT", GROWS), [draw(4), draw(3)], grow)
        branch = """%s = scf.if %b -> SPARSE {
              %u = autodiff.sparse_add %m, %n : SPARSE
              %v = autodiff.sparse_softmax %u : SPARSE
              %w = autodiff.sparse_add %v, %u : SPARSE
              scf.yield %w : SPARSE
            } else {
              scf.yield %m : SPARSE
            }"""
        check(form, branch, [np.bool_(False), draw(3)], lambda a, *_: a)

    scaled = "%s = autodiff.sparse_mul %m, %b : SPARSE, $T1"
    for levels, places in [
        ("i : dense, j : dense, k : compressed", [[1, 2, 0], [0, 0, 1], [1, 0, 1]]),
        ("i : compressed, j : compressed, k : compressed", [[1, 2, 0], [0, 0, 1], [1, 0, 1]]),
        ("i : dense, j : compressed, k : dense", [[1, 2], [0, 1]]),
        ("i : compressed, j : dense, k : dense", [[1]]),
    ]:
        check(encoding(levels, "i, j, k"), scaled, [draw(3, 1)], np.multiply, places=places, shape=(2, 3, 2))

    text, sparse = make("m", "a", PLACES, SHAPE, CSR)
    parts = f"""{text} %indptr = autodiff.sparse_indptr %m : {sparse}
        %indices = autodiff.sparse_indices %m : {sparse}
        %found = autodiff.sparse_find %m, %b : {sparse}, $T1
        %rows = autodiff.csr_to_coo %indptr : tensor<4xi64>
        %again = autodiff.coo_to_csr %rows, %c : tensor<?xi64>, index
        return %indptr, %indices, %found, %rows, %again
            : tensor<4xi64>, tensor<?xi64>, tensor<3xi64>, tensor<?xi64>, tensor<?xi64>"""
    expected = [[0, 2, 2, 4], [1, 3, 0, 3], [4, 0, 2], [0, 0, 2, 2], [0, 2, 2, 4, 4]]
    batch.expect(parts, [draw(5), np.array(OTHERS), 4], expected, dynamic=False)
