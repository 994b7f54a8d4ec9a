# RUN: env AUTODIFF_TEST_BACKEND=upstream %python %s
"""Gradients, errors and the calling convention through upstream's passes."""

import numpy as np
from batch import Batch, op
from formats import CSR
from harness import expect, expect_error
from scipy import sparse

rng = np.random.default_rng(0)
x, picks = rng.normal(size=(5, 37)), np.int64([4, 0, -1])


def convolve(x, w, y):
    return y + np.einsum("nwck,kcf->nwf", np.lib.stride_tricks.sliding_window_view(x, 5, 1)[:, ::2, :, ::2], w)


with Batch() as batch:
    batch.gradients(op("autodiff.matmul"), [x, rng.normal(size=(37, 19))], np.matmul)
    batch.gradients(op("autodiff.mul"), [x, x[:1]], np.multiply)
    batch.gradients(op("autodiff.gather"), [x, picks], lambda x, i: x[i])
    batch.gradients(op("autodiff.cumsum", "axis = 1"), [x], lambda x: x.cumsum(1))
    batch.gradients(
        """%r = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<2> : tensor<1xi64>}
             ins(%a, %b : $T0, $T1) outs(%c : $T2) -> $T2
           return %r : $T2""",
        [rng.normal(size=shape) for shape in [(2, 12, 3), (3, 3, 2), (2, 4, 2)]],
        convolve,
    )

# The sparsifier would hoist the fill of each product, and merge the two tensors that `sddmm` updates.
SOURCE = f"""!a = tensor<5x5xf64, {CSR}>
!x = tensor<5x2xf64>
func.func private @f(%a: !a, %x: !x, %y: !x) -> !x {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %z = scf.for %i = %c0 to %c2 step %c1 iter_args(%state = %x) -> !x {{
    %next = autodiff.sparse_matmul %a, %state : !a, !x
    scf.yield %next : !x
  }}
  %first = autodiff.sparse_matmul %a, %y : !a, !x
  %second = autodiff.sparse_matmul %a, %first : !a, !x
  %r = autodiff.add %z, %second : !x, !x
  return %r : !x
}}
func.func @main(%a: !a, %x: !x, %y: !x, %dr: !x) -> (!x, tensor<?xf64>) {{
  %r:2 = "autodiff.vjp"(%a, %x, %y, %dr) {{callee = @f, wrt = array<i64: 0>}} : (!a, !x, !x, !x) -> (!x, !a)
  %values = autodiff.sparse_values %r#1 : !a
  return %r#0, %values : !x, tensor<?xf64>
}}"""
a = rng.normal(size=(5, 5)) * (rng.random((5, 5)) < 0.5)
u, v, dr = rng.normal(size=(3, 5, 2))
da = dr @ (a @ (u + v)).T + a.T @ dr @ (u + v).T
expect(SOURCE, [sparse.csr_array(a), u, v, dr], [a @ a @ (u + v), da[a != 0]])

# One buffer is two results, and an argument is a third.
SOURCE = """!x = tensor<?x?xf64>
func.func @main(%x: !x, %at: tensor<?xi64>) -> (!x, !x, !x) {
  %rows = autodiff.gather %x, %at : !x, tensor<?xi64>
  return %rows, %rows, %x : !x, !x, !x
}"""
expect(SOURCE, [x, picks], [x[picks], x[picks], x])
expect_error(SOURCE, [x, np.int64([1, 5])], "is out of range for extent 5", at="autodiff.gather")
