# RUN: %python %s
"""A cotangent that a loop adds up is as accurate as `reduce_sum`, however each trip reads the value."""

import numpy as np
from floats import FORMATS
from harness import expect

TEMPLATE = """!t = tensor<2xE>
!csr = tensor<2x2xE, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
func.func private @scaled(%w: !t, %x: !t) -> !t attributes {no_inline} {
  %r = autodiff.mul %w, %x : !t
  return %r : !t
}
func.func private @f(%w: !t, %x: !t, %n: index) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = autodiff.zeros_like %w : !t
  %two = arith.constant dense<2> : tensor<2xi64>
  %places = arith.constant dense<[[0, 0], [1, 1]]> : tensor<2x2xi64>
  %sparse = autodiff.make_coo %places, %w, %two : tensor<2x2xi64>, !t, tensor<2xi64> -> !csr
  %list = autodiff.seq_make %w : !t
  LOOP
  return %r : !t
}
func.func @main(%w: !t, %x: !t, %n: index) -> !t {
  %ones = autodiff.ones_like %w : !t
  %value, %gradient = autodiff.vjp @f(%w, %x, %n, %ones), wrt = [0] : (!t, !t, index, !t) -> (!t, !t)
  return %gradient : !t
}"""
FOR = """%r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zeros) -> !t {
    BODY
    %next = autodiff.add %sum, %term : !t
    scf.yield %next : !t
  }"""
WHILE = """%end, %r = scf.while (%j = %c0, %state = %zeros) : (index, !t) -> (index, !t) {
    %more = arith.cmpi slt, %j, %n : index
    scf.condition(%more) %j, %state : index, !t
  } do {
  ^trip(%i: index, %sum: !t):
    BODY
    %next = autodiff.add %sum, %term : !t
    %j = arith.addi %i, %c1 : index
    scf.yield %j, %next : index, !t
  }"""

# Each makes `%term` of `%w`, with the slope `%x`, whose two entries are equal.
PRODUCT = "%term = autodiff.mul %w, %x : !t"
BODIES = [
    PRODUCT,
    "%term = func.call @scaled(%w, %x) : (!t, !t) -> !t",
    "%term = linalg.mul ins(%w, %x : !t, !t) outs(%zeros : !t) -> !t",
    "%term = autodiff.sparse_matmul %sparse, %x : !csr, !t",
    """%item = autodiff.seq_get %list, %c0 : !autodiff.seq<!t>, index
    %term = autodiff.mul %item, %x : !t""",
    """%at = arith.constant dense<[1, 0]> : tensor<2xi64>
    %picked = autodiff.gather %w, %at : !t, tensor<2xi64>
    %term = autodiff.mul %picked, %x : !t""",
    """%first = tensor.extract %w[%c0] : !t
    %second = tensor.extract %w[%c1] : !t
    %both = tensor.from_elements %first, %second : !t
    %term = arith.mulf %both, %x : !t""",
    """%shape = arith.constant dense<2> : tensor<2xi64>
    %rows = autodiff.broadcast_to %x, %shape : !t, tensor<2xi64>
    %diagonal = autodiff.band_part %rows, lower = 0, upper = 0 : tensor<2x2xE>
    %term = autodiff.matmul %diagonal, %w : tensor<2x2xE>, !t""",
]
LOOPS = [FOR.replace("BODY", body) for body in BODIES]
LOOPS += [loop.replace("BODY", PRODUCT) for loop in (WHILE, FOR + " {autodiff.checkpoints = 40}")]

# Summed in its own type, bf16 stops growing at 256 terms and f16 at 2048, and f32 is off by 1e-4.
for name, trips, loops in ("bf16", 1000, LOOPS), ("f16", 5000, LOOPS[:1]), ("f32", 20_000, LOOPS):
    form = FORMATS[name]
    x = form.round([0.1, 0.1])
    for loop in loops:
        source = TEMPLATE.replace("LOOP", loop).replace("xE", f"x{name}")
        expect(source, [np.zeros_like(x), x, trips], [x.astype(float) * trips], rtol=form.eps, atol=0)
