# RUN: %python %s
"""Exported functions on sparse tensors, under upstream's sparsifier."""

import re
import subprocess

import numpy as np
import stock
from harness import assert_all_close

rng = np.random.default_rng(0)
a = rng.normal(size=(4, 4)) * (rng.random((4, 4)) < 0.5)
a[2] = 0
x = rng.normal(size=4)

LOSS = """func.func private @loss(%a: !sparse, %x: !vector) -> tensor<f64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %values = autodiff.sparse_values %a : !sparse
  %sines = autodiff.sin %values : tensor<?xf64>
  %b = autodiff.with_values %a, %sines : !sparse, tensor<?xf64> -> !sparse
  %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%state = %x) -> !vector {
    %next = autodiff.sparse_matmul %b, %state : !sparse, !vector
    scf.yield %next : !vector
  }
  %sum = autodiff.reduce_sum %y : !vector
  return %sum : tensor<f64>
}
func.func @gradient(%a: !sparse, %x: !vector) -> (!sparse, !vector) {
  %r:3 = autodiff.grad @loss(%a, %x), wrt = [0, 1] : (!sparse, !vector) -> (tensor<f64>, !sparse, !vector)
  return %r#1, %r#2 : !sparse, !vector
}"""
# The caller is upstream's alone, so the export has to meet its layout of each encoding.
CALLER = """func.func @main(%dense: tensor<NxNxf64>, %x: tensor<Nxf64>) -> (tensor<NxNxf64>, tensor<Nxf64>) {
  %a = sparse_tensor.convert %dense : tensor<NxNxf64> to tensor<NxNxf64, #sparse>
  %r:2 = call @gradient(%a, %x) : (tensor<NxNxf64, #sparse>, tensor<Nxf64>) -> (tensor<NxNxf64, #sparse>, tensor<Nxf64>)
  %da = sparse_tensor.convert %r#0 : tensor<NxNxf64, #sparse> to tensor<NxNxf64>
  return %da, %r#1 : tensor<NxNxf64>, tensor<Nxf64>
}"""
b, ones = np.sin(a), np.ones(4)
expected = [(np.outer(ones, b @ x) + np.outer(b.T @ ones, x)) * np.cos(a) * (a != 0), b.T @ b.T @ ones]

for levels in [
    "(i : dense, j : compressed)",
    "(j : dense, i : compressed), posWidth = 32, crdWidth = 8",
    "(i : compressed, j : compressed)",
    "(i : compressed(nonunique), j : singleton)",
    "(i : compressed(nonunique), j : singleton(soa))",
    "(i : compressed(nonunique, nonordered), j : singleton(nonordered))",
]:
    for n in "4?":
        types = f"""!vector = tensor<{n}xf64>
            !sparse = tensor<{n}x{n}xf64, #sparse_tensor.encoding<{{map = (i, j) -> {levels}}}>>
            """
        command = ["autodiff-opt", "--convert-autodiff-to-linalg"]
        module = subprocess.run(command, input=types + LOSS, stdout=subprocess.PIPE, text=True, check=True).stdout
        assert "memref" not in module
        module = re.sub(r"^module \{$|^\}$", "", module, flags=re.M)
        print(levels, n)
        assert_all_close(stock.sparsify(module + CALLER.replace("N", n), [a, x]), expected, 1e-13)
