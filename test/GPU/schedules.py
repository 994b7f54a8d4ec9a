# RUN: %python %s
"""Each schedule at sizes that take several warps and blocks, and leave tails."""

import numpy as np
from batch import Batch, op
from scipy import sparse, special

rng = np.random.default_rng(0)

NORMALIZE = """%0 = autodiff.mul %a, %b : $T0, $T1 -> $T0
%r = autodiff.softmax %0 : $T0
return %r : $T0"""
SPARSE = "tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>"
PRODUCT = """func.func @f(%p: $T0, %i: $T1, %v: $T2, %x: $T3) -> $R0 {
  %shape = arith.constant dense<200> : tensor<2xi64>
  %m = autodiff.make_csr %p, %i, %v, %shape : $T0, $T1, $T2, tensor<2xi64> -> SPARSE
  %r = autodiff.sparse_matmul %m, %x : SPARSE, $T3 -> $R0
  return %r : $R0
}"""

with Batch() as batch:
    for shape in (3, 5000), (5000, 3), (130, 70), (1, 33):
        x = rng.normal(size=shape)
        for axes in (0,), (1,), (0, 1):
            listed = f"axes = array<i64: {', '.join(map(str, axes))}>"
            batch.values(op("autodiff.reduce_sum", listed), [x], lambda x, a=axes: x.sum(a))
            batch.values(op("autodiff.reduce_max", listed), [x.astype("f2")], lambda x, a=axes: x.max(a), dynamic=False)
        for axis in 0, 1:
            batch.values(op("autodiff.cumsum", f"axis = {axis}"), [x], lambda x, a=axis: x.cumsum(a))
            batch.values(op("autodiff.argmax", f"axis = {axis}"), [x], lambda x, a=axis: x.argmax(a), dynamic=False)
    batch.values(op("autodiff.reduce_sum"), [rng.normal(size=3000) * (1 + 2j)], np.sum)
    batch.values(op("autodiff.reduce_prod"), [np.exp(1j * rng.normal(size=300))], np.prod)
    # The last has a row too long for shared memory.
    for shape in (70, 300), (2, 6000):
        batch.gradients(NORMALIZE, [rng.normal(size=shape), rng.normal(size=shape[1])], lambda x, w: special.softmax(x * w, 1))
    for left, right in ((65, 17), (17, 130)), ((3, 1100), (1100, 5)), ((2, 70, 9), (9, 66)):
        batch.gradients(op("autodiff.matmul"), [rng.normal(size=left), rng.normal(size=right)], np.matmul)
    rows = np.repeat(rng.integers(-9, 9, 100), 7)
    batch.gradients(op("autodiff.gather"), [rng.normal(size=(9, 5)), rows], lambda x, i: x[i])
    skewed = sparse.csr_array(rng.random((200, 200)) < np.r_[1, 0, 0, np.full(197, 0.02)][:, None])
    for columns in (), (3,), (40,):
        batch.gradients(
            PRODUCT.replace("SPARSE", SPARSE),
            [skewed.indptr, skewed.indices, rng.normal(size=skewed.nnz), rng.normal(size=(200, *columns))],
            lambda p, i, v, x: sparse.csr_array((v, i, p), (200, 200)) @ x,
            dynamic=False,
        )
