# RUN: %python %s
"""Each kind of block in a recursive function pops what it has pushed, and pushes little."""

import numpy as np
from batch import Batch
from costs import measure

CONSTANTS = "".join(f"%c{i} = arith.constant {i} : index\n" for i in range(3))
x, w = np.array([0.3, -0.8, 1.1]), np.array([0.9, 0.5, -0.7])

# The loop calls in every second trip. `%b` is passed on unchanged, and `%n` counts down.
TREE = """func.func @f(%a: $T0, %b: $T1, %n: index) -> $T0 {
  CONSTANTS %m = arith.subi %n, %c1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %a) -> $T0 {
    %odd = arith.index_cast %i : index to i1
    %t = scf.if %odd -> $T0 {
      %0 = math.sin %s : $T0
      scf.yield %0 : $T0
    } else {
      %0 = func.call @f(%s, %b, %m) : ($T0, $T1, index) -> $T0
      %1 = math.cos %0 : $T0
      scf.yield %1 : $T0
    }
    %next = arith.mulf %t, %b : $T0
    scf.yield %next : $T0
  } ATTRIBUTES
  return %r : $T0
}"""
# Both regions of the loop call, and two functions call each other with their arguments swapped.
MUTUAL = """func.func @g(%a: $T0, %b: $T1, %n: index) -> $T0 {
  CONSTANTS %ends = arith.cmpi sle, %n, %c0 : index
  %r = scf.if %ends -> $T0 {
    %0 = math.sin %b : $T0
    scf.yield %0 : $T0
  } else {
    %m = arith.subi %n, %c1 : index
    %0 = func.call @f(%b, %a, %m) : ($T0, $T1, index) -> $T0
    scf.yield %0 : $T0
  }
  %product = arith.mulf %r, %a : $T0
  return %product : $T0
}
func.func @f(%a: $T0, %b: $T1, %n: index) -> $T0 {
  CONSTANTS %r:2 = scf.while (%s = %a, %i = %c0) : ($T0, index) -> ($T0, index) {
    %0 = func.call @g(%s, %b, %i) : ($T0, $T1, index) -> $T0
    %goes = arith.cmpi slt, %i, %n : index
    scf.condition(%goes) %0, %i : $T0, index
  } do {
  ^bb0(%s: $T0, %i: index):
    %0 = func.call @g(%b, %s, %c0) : ($T0, $T1, index) -> $T0
    %1 = math.cos %0 : $T0
    %j = arith.addi %i, %c1 : index
    scf.yield %1, %j : $T0, index
  }
  return %r#0 : $T0
}"""
# Frames hold complex tensors of different lengths.
HALVES = """func.func @f(%a: !z) -> !z {
  CONSTANTS %n = tensor.dim %a, %c0 : !z
  %ends = arith.cmpi slt, %n, %c2 : index
  %r = scf.if %ends -> !z {
    scf.yield %a : !z
  } else {
    %k = arith.divui %n, %c2 : index
    %rest = arith.subi %n, %k : index
    %left = tensor.extract_slice %a[0] [%k] [1] : !z to !z
    %right = tensor.extract_slice %a[%k] [%rest] [1] : !z to !z
    %turned = autodiff.sin %left : !z
    %0 = func.call @f(%turned) : (!z) -> !z
    %1 = func.call @f(%right) : (!z) -> !z
    %2 = autodiff.mul %0, %1 : !z
    scf.yield %2 : !z
  }
  return %r : !z
}"""


def tree(a, b, n):
    for i in range(n):
        a = (np.sin(a) if i % 2 else np.cos(tree(a, b, n - 1))) * b
    return a


def mutual(a, b, n):
    g = lambda a, b, n: (mutual(b, a, n - 1) if n else np.sin(b)) * a
    for i in range(n):
        a = np.cos(g(b, g(a, b, i), 0))
    return g(a, b, n)


def halves(a):
    return a if len(a) < 2 else halves(np.sin(a[: len(a) // 2])) * halves(a[len(a) // 2 :])


def write(source, attributes=""):
    return source.replace("CONSTANTS", CONSTANTS).replace("ATTRIBUTES", attributes)


with Batch() as batch:
    batch.gradients(write(TREE), [x, w, 4], tree, order=2, jvp=True, dynamic=False)
    batch.gradients(write(TREE, "{autodiff.checkpoints = 2}"), [x, w, 3], tree, dynamic=False)
    batch.gradients(write(MUTUAL), [x, w, 3], mutual)
    complex_source = write(HALVES).replace("!z", "tensor<?xcomplex<f64>>")
    batch.gradients(complex_source, [np.arange(1, 6) * (0.3 + 0.1j)], halves, dynamic=False)

# A call needs its own scalar, and neither the matrix nor the depth.
CHAIN = """func.func private @g(%s: f64, %a: tensor<?x?xf64>, %n: index) -> f64 {
  CONSTANTS %ends = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %ends -> f64 {
    scf.yield %s : f64
  } else {
    %m = arith.subi %n, %c1 : index
    %e = tensor.extract %a[%m, %m] : tensor<?x?xf64>
    %t = arith.mulf %s, %e : f64
    %0 = func.call @g(%t, %a, %m) : (f64, tensor<?x?xf64>, index) -> f64
    %1 = func.call @g(%0, %a, %m) : (f64, tensor<?x?xf64>, index) -> f64
    scf.yield %1 : f64
  }
  return %r : f64
}
func.func @f(%s: f64, %a: tensor<?x?xf64>, %n: index) -> tensor<?x?xf64> {
  %y, %da = autodiff.grad @g(%s, %a, %n), wrt = [1] : (f64, tensor<?x?xf64>, index) -> (f64, tensor<?x?xf64>)
  return %da : tensor<?x?xf64>
}"""
DEPTH = 14
cost = measure(write(CHAIN), [1.0, np.eye(DEPTH), DEPTH], [])
# A stack that doubles may briefly take three times its contents.
assert cost["held"] < 3 * 8 * 2 ** (DEPTH + 1), cost
