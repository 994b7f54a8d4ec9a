# RUN: %python %s
"""Loops that must compile to valid IR, and loops and reads that must be refused."""

import numpy as np
from harness import expect, expect_error

CONSTANTS = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
x = np.array([1.0, 2.0, 3.0, 4.0])

# The update's extent is that of a loop's result, which the simplifier traces to the loop's start.
expect(
    f"""func.func @f(%x: tensor<?xf64>, %u: tensor<2xf64>, %at: tensor<2xi64>, %n: index) -> tensor<?xf64> {{
      {CONSTANTS}
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> tensor<?xf64> {{
        %t = autodiff.sin %s : tensor<?xf64>
        scf.yield %t : tensor<?xf64>
      }}
      %o = autodiff.index_add %r, %at, %u : tensor<?xf64>, tensor<2xi64>, tensor<2xf64>
      return %o : tensor<?xf64>
    }}""",
    [x, x[:2], np.array([3, 0]), 2],
    [np.sin(np.sin(x)) + np.array([2, 0, 0, 1])],
)

# This dialect's ops take no tensor of indices, so no pass may apply one to it.
expect(
    f"""func.func @f(%x: tensor<?xindex>, %y: tensor<?xindex>, %n: index) -> tensor<?xindex> {{
      {CONSTANTS}
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> tensor<?xindex> {{
        %t = tensor.insert %i into %s[%i] : tensor<?xindex>
        scf.yield %t : tensor<?xindex>
      }}
      %o = arith.addi %r, %y : tensor<?xindex>
      return %o : tensor<?xindex>
    }}""",
    [np.array([5, 5, 5]), np.array([1, 1, 1]), 2],
    [np.array([1, 2, 6])],
    flags=["--verify-each"],
)


def stepping(step, attributes):
    return f"""func.func @f(%x: f64, %n: index, %given: index) -> f64 {{
      {CONSTANTS}
      %back = arith.constant -1 : index
      %r = scf.for %i = %c0 to %n step {step} iter_args(%s = %x) -> f64 {{
        %t = math.sin %s : f64
        scf.yield %t : f64
      }} {attributes}
      return %r : f64
    }}"""


CHECKPOINTS = "{autodiff.checkpoints = 2}"
expect(stepping("%given", CHECKPOINTS), [1.0, 4, 2], [np.sin(np.sin(1)), np.cos(np.sin(1)) * np.cos(1)], flags=["--grad"])
for flags in [], ["--grad"]:
    for step, inputs in ("%given", [4, 0]), ("%given", [-4, -1]), ("%c0", [4, 1]), ("%back", [4, 1]):
        expect_error(stepping(step, CHECKPOINTS), [1.0, *inputs], "needs a positive step", "scf.for", flags)
# Any other loop is refused only where it would not end.
expect_error(stepping("%given", ""), [1.0, 4, 0], "needs a positive step", "scf.for")
expect(stepping("%given", ""), [1.0, 0, 0], [1.0])

# A read is checked against its view, although the gradient takes it from the view's source.
COLUMN = f"""func.func @f(%x: tensor<?xf64>, %rows: index, %j: index) -> f64 {{
  {CONSTANTS}
  %zero = arith.constant 0.0 : f64
  %r = scf.for %i = %c0 to %c1 step %c1 iter_args(%sum = %zero) -> f64 {{
    %m = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 2] : tensor<?xf64> into tensor<?x2xf64>
    %e = tensor.extract %m[%i, %j] : tensor<?x2xf64>
    %t = arith.addf %sum, %e : f64
    scf.yield %t : f64
  }}
  return %r : f64
}}"""
expect(COLUMN, [x, 2, 1], [2.0, np.array([0.0, 1, 0, 0])], flags=["--grad"])
expect_error(COLUMN, [x, 2, 2], "index 2 is out of range for axis 1", "tensor.extract", ["--grad"])
expect_error(COLUMN, [x, 3, 0], "shape mismatch", "tensor.expand_shape", ["--grad"])
