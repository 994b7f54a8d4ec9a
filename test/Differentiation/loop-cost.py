# RUN: %python %s
"""Trips that touch a few elements, in the ways that Random/cost.py does not try.

Each body defines a number `%e` from the matrix `%s` or the sequence `%q`, and may define their next
versions `%s1` and `%q1`. Its reference gives that number, and changes `s` or `q` in place.
"""

import sys

import numpy as np
from costs import assert_linear
from harness import expect

TEMPLATE = """!matrix = tensor<?x?xf64>
!row = tensor<?xf64>
!list = !autodiff.seq<!row>
func.func private @peek(%s: !matrix, %i: index) -> f64 attributes {autodiff.recompute} {
  %c0 = arith.constant 0 : index
  %e = tensor.extract %s[%i, %c0] : !matrix
  %r = math.sin %e : f64
  return %r : f64
}
func.func private @look(%q: !list, %i: index) -> f64 attributes {autodiff.recompute} {
  %c0 = arith.constant 0 : index
  %item = autodiff.seq_get %q, %i : !list, index
  %e = tensor.extract %item[%c0] : !row
  %r = math.sin %e : f64
  return %r : f64
}
func.func private @grow(%s: !matrix, %q: !list, %i: index) -> (f64, !list) attributes {autodiff.recompute} {
  %e = func.call @peek(%s, %i) : (!matrix, index) -> f64
  %item = autodiff.seq_get %q, %i : !list, index
  %new = autodiff.sin %item : !row
  %q1 = autodiff.seq_append %q, %new : !list, !row
  return %e, %q1 : f64, !list
}
func.func private @window(%v: !row, %i: index, %count: index) -> f64 attributes {autodiff.recompute} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %r = scf.for %j = %c0 to %count step %c1 iter_args(%sum = %zero) -> f64 {
    %at = arith.addi %i, %j : index
    %e = tensor.extract %v[%at] : !row
    %more = math.fma %e, %e, %sum : f64
    scf.yield %more : f64
  }
  return %r : f64
}
func.func private @loss(%x: !matrix) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f64
  %n = tensor.dim %x, %c0 : !matrix
  %width = tensor.dim %x, %c1 : !matrix
  %items = autodiff.tensor_to_seq %x : !matrix
  %r:3 = scf.for %i = %c1 to %n step %c1 iter_args(%s = %x, %q = %items, %t = %zero) -> (!matrix, !list, f64) {
    %p = arith.subi %i, %c1 : index
    BODY
    %sine = math.sin %e : f64
    %s2 = tensor.insert %sine into MATRIX[%i, %c0] : !matrix
    %t1 = math.fma %e, %e, %t : f64
    scf.yield %s2, LIST, %t1 : !matrix, !list, f64
  }
  %stacked = autodiff.seq_to_tensor %r#1 : !list
  %all = autodiff.concat %r#0, %stacked, axis = 0 : !matrix, !matrix
  %sum = autodiff.reduce_sum %all : !matrix
  %scalar = tensor.extract %sum[] : tensor<f64>
  %loss = arith.addf %scalar, %r#2 : f64
  return %loss : f64
}
func.func @main(%x: !matrix, %y: !matrix) -> (f64, !matrix, f64, f64) {
  %value, %gradient = autodiff.grad @loss(%x), wrt = [0] : (!matrix) -> (f64, !matrix)
  %again, %tangent = autodiff.jvp @loss(%x, %y), wrt = [0] : (!matrix, !matrix) -> (f64, f64)
  %plain = func.call @loss(%y) : (!matrix) -> f64
  return %value, %gradient, %tangent, %plain : f64, !matrix, f64, f64
}"""
TRANSPOSE = "%m = autodiff.transpose %s, permutation = [1, 0] : !matrix"


def total(value, written):
    return f"%total = autodiff.reduce_sum {value} : {written}\n%e = tensor.extract %total[] : tensor<f64>"


def overwrite(s, q, i):
    old = s[i - 1].sum()
    s[i - 1, :2] = 0
    return old


def grow(s, q, i):
    q.append(np.sin(q[i - 1]))
    return np.sin(s[i - 1, 0])


def rotate(s, q, i):
    q[:] = q[2:] + q[:2]
    return q[i][1]


CASES = {
    "an inner loop and a branch read the view": (
        f"""{TRANSPOSE}
        %e = scf.for %j = %c0 to %c2 step %c1 iter_args(%u = %zero) -> f64 {{
          %first = arith.cmpi eq, %j, %c0 : index
          %v = scf.if %first -> f64 {{
            %0 = tensor.extract %m[%j, %p] : !matrix
            %1 = math.sin %0 : f64
            scf.yield %1 : f64
          }} else {{
            %0 = tensor.extract %m[%j, %i] : !matrix
            %1 = arith.mulf %0, %u : f64
            scf.yield %1 : f64
          }}
          scf.yield %v : f64
        }}""",
        lambda s, q, i: np.sin(s[i - 1, 0]) * s[i, 1],
    ),
    "a slice of unknown size": (
        f"""%flat = tensor.collapse_shape %s [[0, 1]] : !matrix into !row
        %back = autodiff.reverse %flat, axes = [0] : !row
        %part = tensor.extract_slice %back[%i] [%width] [1] : !row to !row
        %squares = autodiff.square %part : !row
        {total("%squares", "!row")}""",
        lambda s, q, i: (s.ravel()[::-1][i : i + s.shape[1]] ** 2).sum(),
    ),
    "linalg.transpose, roll and gather": (
        f"""%empty = tensor.empty(%width, %n) : !matrix
        %m = linalg.transpose ins(%s : !matrix) outs(%empty : !matrix) permutation = [1, 0]
        %rolled = autodiff.roll %m, shifts = [1], axes = [1] : !matrix
        %position = arith.index_cast %i : index to i64
        %at = tensor.from_elements %position : tensor<i64>
        %column = autodiff.gather %rolled, %at, axis = 1 : !matrix, tensor<i64>
        {total("%column", "!row")}""",
        lambda s, q, i: s[i - 1].sum(),
    ),
    "linalg.broadcast": (
        """%empty = tensor.empty(%n, %width) : tensor<?x?x2xf64>
        %twice = linalg.broadcast ins(%s : !matrix) outs(%empty : tensor<?x?x2xf64>) dimensions = [2]
        %e = tensor.extract %twice[%p, %c0, %c1] : tensor<?x?x2xf64>""",
        lambda s, q, i: s[i - 1, 0],
    ),
    "a recomputed function reads a sequence that the loop does not carry": (
        "%e = func.call @look(%items, %p) : (!list, index) -> f64",
        lambda s, q, i: np.sin(q[i - 1][0]),
    ),
    "a slice at constant bounds": (
        f"""{TRANSPOSE}
        %last = autodiff.slice %m, axis = 1, start = -2 : !matrix
        {total("%last", "!matrix")}""",
        lambda s, q, i: s[-2:].sum(),
    ),
    "a row is read after an inner loop's updates": (
        f"""%s1 = scf.for %j = %c0 to %c2 step %c1 iter_args(%u = %s) -> !matrix {{
          %0 = tensor.insert %zero into %u[%p, %j] : !matrix
          scf.yield %0 : !matrix
        }}
        %row = tensor.extract_slice %s[%p, 0] [1, %width] [1, 1] : !matrix to !row
        {total("%row", "!row")}""",
        overwrite,
    ),
    "tensors and sequences view each other": (
        """%rows = autodiff.tensor_to_seq %s : !matrix
        %row = autodiff.seq_get %rows, %p : !list, index
        %0 = tensor.extract %row[%c0] : !row
        %m = autodiff.seq_to_tensor %q : !list
        %1 = tensor.extract %m[%i, %c1] : !matrix
        %e = arith.mulf %0, %1 : f64""",
        lambda s, q, i: s[i - 1, 0] * q[i][1],
    ),
    "one recomputed function calls another": (
        "%e, %q1 = func.call @grow(%s, %q, %p) : (!matrix, !list, index) -> (f64, !list)",
        grow,
    ),
    "a recomputed function reads a vector in a loop": (
        """%flat = tensor.collapse_shape %s [[0, 1]] : !matrix into !row
        %e = func.call @window(%flat, %p, %width) : (!row, index, index) -> f64""",
        lambda s, q, i: (s.ravel()[i - 1 : i - 1 + s.shape[1]] ** 2).sum(),
    ),
    "a sequence rotates": (
        """%length = autodiff.seq_len %q : !list
        %tail = autodiff.seq_slice %q, %c2, %length, %c1 : !list, index, index, index
        %head = autodiff.seq_slice %q, %c0, %c2, %c1 : !list, index, index, index
        %q1 = autodiff.seq_concat %tail, %head : !list
        %item = autodiff.seq_get %q1, %i : !list, index
        %e = tensor.extract %item[%c1] : !row""",
        rotate,
    ),
}


def check(body, trip):
    def loss(x):
        s, q, t = x.copy(), list(x), 0
        for i in range(1, len(x)):
            e = trip(s, q, i)
            s[i, 0], t = np.sin(e), t + e * e
        return s.sum() + np.sum(q) + t

    source = TEMPLATE.replace("BODY", body)
    source = source.replace("MATRIX", "%s1" if "%s1" in body else "%s").replace("LIST", "%q1" if "%q1" in body else "%q")
    x, y = np.random.default_rng(0).normal(size=(2, 5, 3))
    # The step is imaginary, so nothing cancels.
    gradient = np.reshape([loss(x + 1e-30j * step.reshape(x.shape)).imag * 1e30 for step in np.eye(x.size)], x.shape)
    expect(source, [x, y], [loss(x), gradient, np.sum(gradient * y), loss(y)])
    assert_linear(source, lambda n: [np.zeros((n, 3))] * 2)


failures = []
for name, case in CASES.items():
    try:
        check(*case)
    except AssertionError as error:
        failures.append(f"{name}: {error}")
sys.exit("\n".join(failures) or 0)
