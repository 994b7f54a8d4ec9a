# RUN: %python %s
"""Sparse tensors with blocks or without a sparse level, and their reshapes and concatenations."""

import numpy as np
from commands import run_tests
from harness import assert_all_close, run
from scipy import sparse

PRELUDE = """#BSR = #sparse_tensor.encoding<{map = (i, j) -> (i floordiv 2 : dense, j floordiv 3 : compressed, i mod 2 : dense, j mod 3 : dense)}>
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#DENSE = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : dense)}>
#VECTOR = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
!m = tensor<4x6xf64>
!bsr = tensor<4x6xf64, #BSR>
!csr = tensor<4x6xf64, #CSR>
"""
A = np.zeros((4, 6))
A[0, 1], A[3, 3], A[2, 5] = 2, 3, 4
BLOCKS = np.kron(np.eye(2), np.ones((2, 3)))
W = np.arange(1.0, 25).reshape(4, 6)
X = np.arange(1.0, 7)


def check(argument, body, inputs, expected):
    """`body` turns `%a` into the dense `%m`. The loss is the sum of `%m` times the weights."""
    weights = f"tensor<{''.join(f'{size}x' for size in inputs[1].shape)}f64>"
    source = f"""{PRELUDE}func.func @main(%a: {argument}, %w: {weights}) -> tensor<f64> {{
      {body}
      %p = autodiff.mul %m, %w : {weights}, {weights}
      %loss = autodiff.reduce_sum %p : {weights}
      return %loss : tensor<f64>
    }}"""
    for name, results in run(source, inputs, ["--grad"]).items():
        assert_all_close([r.toarray() if sparse.issparse(r) else r for r in results], expected, what=f"{name}: result")


def test_a_block_argument_has_a_gradient_at_the_zeros_of_its_blocks():
    body = f"""%x = arith.constant dense<{X.tolist()}> : tensor<6xf64>
      %zeros = arith.constant dense<0.0> : tensor<4xf64>
      %m = linalg.matvec ins(%a, %x : !bsr, tensor<6xf64>) outs(%zeros : tensor<4xf64>) -> tensor<4xf64>"""
    # The gradient has the entries that the caller stored.
    for given, stored in (sparse.bsr_array(A, blocksize=(2, 3)), BLOCKS), (sparse.csr_array(A), A != 0):
        check("!bsr", body, [given, X[:4]], [X[:4] @ A @ X, np.outer(X[:4], X) * stored, A @ X])


def test_a_conversion_fills_the_blocks():
    body = """%b = sparse_tensor.convert %a : !m to !bsr
      %m = sparse_tensor.convert %b : !bsr to !m"""
    check("!m", body, [A, W], [np.sum(A * W), W * BLOCKS, A])


def test_assembled_blocks():
    body = """%rows = arith.constant dense<[0, 1, 2]> : tensor<3xindex>
      %columns = arith.constant dense<[1, 0]> : tensor<2xindex>
      %b = sparse_tensor.assemble (%rows, %columns), %a : (tensor<3xindex>, tensor<2xindex>), tensor<12xf64> to !bsr
      %m = sparse_tensor.convert %b : !bsr to !m"""
    values = np.arange(12.0)
    whole = sparse.bsr_array((values.reshape(2, 2, 3), [1, 0], [0, 1, 2])).toarray()
    check("tensor<12xf64>", body, [values, W], [np.sum(whole * W), np.r_[W[:2, 3:], W[2:, :3]].ravel(), whole])


def test_all_dense():
    body = """%0 = math.sin %a : tensor<4x6xf64, #DENSE>
      %m = sparse_tensor.convert %0 : tensor<4x6xf64, #DENSE> to !m"""
    check("tensor<4x6xf64, #DENSE>", body, [A, W], [np.sum(np.sin(A) * W), np.cos(A) * W, np.sin(A)])


def test_reshapes():
    body = """%flat = tensor.collapse_shape %a [[0, 1]] : !csr into tensor<24xf64, #VECTOR>
      %tall = tensor.expand_shape %flat [[0, 1]] output_shape [8, 3] : tensor<24xf64, #VECTOR> into tensor<8x3xf64, #CSR>
      %shape = arith.constant dense<[2, 12]> : tensor<2xi32>
      %wide = tensor.reshape %tall(%shape) : (tensor<8x3xf64, #CSR>, tensor<2xi32>) -> tensor<2x12xf64, #CSR>
      %m = sparse_tensor.convert %wide : tensor<2x12xf64, #CSR> to tensor<2x12xf64>"""
    check("!csr", body, [sparse.csr_array(A), W.reshape(2, 12)], [np.sum(A * W), W * (A != 0), A.reshape(2, 12)])


def test_concatenate():
    weights = np.c_[W, W**2, -W]
    expected = [np.sum(np.c_[A, A, A] * weights), W**2 * (A != 0), np.c_[A, A, A]]
    parts = """%b = sparse_tensor.convert %a : !csr to !m
      %c = sparse_tensor.concatenate %a, %b, %a {dimension = 1 : index} : !csr, !m, !csr to """
    for result in "tensor<4x18xf64, #CSR>", "tensor<4x18xf64>":
        body = f"{parts}{result}\n%m = sparse_tensor.convert %c : {result} to tensor<4x18xf64>"
        check("!csr", body, [sparse.csr_array(A), weights], expected)


run_tests(dict(globals()))
