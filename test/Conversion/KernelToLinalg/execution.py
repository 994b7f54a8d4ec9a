# RUN: %python %s %libraries/libAutodiffRuntime.so
"""Values and gradients from LLVM's own tools, given the output of --convert-autodiff-to-linalg."""

import signal
import sys

import numpy as np
import stock
from batch import Batch, op
from harness import assert_all_close

rng = np.random.default_rng(0)
x, w, row = rng.normal(size=(3, 4)), rng.normal(size=(4, 2)), rng.normal(size=4)
picks = np.int64([2, -3, 2])

with Batch(runner=stock.run) as batch:
    for source, inputs, reference in [
        (op("autodiff.matmul"), [x, w], np.matmul),
        (op("autodiff.mul"), [x[:, :1], row], np.multiply),
        (op("autodiff.mul"), [x + 1j, row * 1j], np.multiply),
        (op("autodiff.softmax"), [x], lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
        (op("autodiff.reduce_max", "axes = array<i64: 0>"), [x], lambda x: x.max(0)),
        (op("autodiff.cumsum", "axis = 1"), [x], lambda x: x.cumsum(1)),
        (op("autodiff.gather"), [x, picks], lambda x, i: x[i]),
        (
            """%shape = arith.constant dense<[2, -1, 2]> : tensor<3xi64>
            %r = "autodiff.reshape"(%a, %shape) : ($T0, tensor<3xi64>) -> $R0
            return %r : $R0""",
            [x],
            lambda x: x.reshape(2, 3, 2),
        ),
        (
            """func.func @f(%c: i1, %a: tensor<?xf64>, %b: tensor<?xf64>) -> tensor<?xf64> {
              %r = arith.select %c, %a, %b : tensor<?xf64>
              return %r : tensor<?xf64>
            }""",
            [np.bool_(False), row, row[:2]],
            lambda c, a, b: a if c else b,
        ),
        (op("autodiff.slice", "axis = 1, start = 3, step = -2"), [x], lambda x: x[:, 3::-2]),
        (op("autodiff.concat", "axis = 0"), [x, w.T.copy()], lambda *both: np.concatenate(both)),
        (
            op("autodiff.transpose", "permutation = array<i64: 1, 2, 0>"),
            [x.reshape(2, 3, 2)],
            lambda x: x.transpose(1, 2, 0),
        ),
        (
            "%r = linalg.conv_1d ins(%a, %b : $T0, $T1) outs(%c : $T2) -> $T2\n return %r : $T2",
            [x.ravel(), row, np.ones(9)],
            lambda x, w, y: y + np.correlate(x, w),
        ),
        (op("autodiff.solve"), [x[:, :3], x], np.linalg.solve),
        (op("autodiff.rfft"), [x.ravel()], np.fft.rfft),
        (op("autodiff.sort", "axis = 1"), [x], lambda x: (np.sort(x), np.argsort(x))),
    ]:
        batch.gradients(source, inputs, reference)

# Bufferization must neither overwrite nor free the factors while a later call still reads them.
SOLVE = """!a = tensor<2x1x1xf64>
func.func private @f(%a: !a, %b: !a) -> tensor<f64> {
  %x = autodiff.solve %a, %b : !a, !a
  %sign, %log = autodiff.slogdet %a : !a
  %first = autodiff.reduce_sum %x : !a
  %second = autodiff.reduce_sum %log : tensor<2xf64>
  %sum = autodiff.add %first, %second : tensor<f64>, tensor<f64>
  return %sum : tensor<f64>
}
func.func @main(%a: tensor<2x1x1xf64>, %b: tensor<2x1x1xf64>) -> (tensor<2x1x1xf64>, tensor<2x1x1xf64>) {
  %r:3 = autodiff.grad @f(%a, %b), wrt = [0, 1] : (!a, !a) -> (tensor<f64>, !a, !a)
  return %r#1, %r#2 : !a, !a
}"""
a, b = np.array([[[2.0]], [[4.0]]]), np.array([[[1.0]], [[8.0]]])
for options, libraries in ("", []), ("runtime-calls", sys.argv[1:]):
    results = stock.run(SOLVE, [a, b], options=options, libraries=libraries)
    assert_all_close(results["stock"], [1 / a - b / a**2, 1 / a], 1e-14)

try:
    stock.run(
        """func.func @main(%x: tensor<?xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {
          %r = "autodiff.add"(%x, %y) : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
          return %r : tensor<?xf64>
        }""",
        [row, row[:3]],
    )
except stock.ToolError as error:
    assert (error.tool, error.status) == ("mlir-runner", -signal.SIGABRT), error
    assert error.stdout == "'autodiff.add' op cannot broadcast shapes [?] and [?]\n", error
else:
    raise AssertionError("shapes that do not broadcast pass the assertion")
