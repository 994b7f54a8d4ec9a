# RUN: %python %s
"""Gradients through branches, loops and calls, against finite differences of Python's own."""

import numpy as np
from batch import Batch

CONSTANTS = "\n".join(f"%c{i} = arith.constant {i} : index" for i in range(4)) + "\n"
x, w = np.array([0.3, -0.8, 1.1]), np.array([0.9, 0.5, -0.7])


def check(source, inputs, reference):
    source = source.replace("CONSTANTS", CONSTANTS)
    batch.gradients(source, inputs, reference, order=2, jvp=True)


def iterate(step, state, count):
    for i in range(count):
        state = step(state, i)
    return state


BRANCH = """%r = scf.if %c -> $T0 {
      %0 = math.sin %a : $T0
      %1 = arith.mulf %0, %b : $T0
      scf.yield %1 : $T0
    } else {
      scf.yield %a : $T0
    }
    return %r : $T0"""
SWITCH = """%r = scf.index_switch %c -> $T0
    case 1 {
      %0 = arith.mulf %a, %b : $T0
      scf.yield %0 : $T0
    }
    default {
      %0 = math.exp %b : $T0
      scf.yield %0 : $T0
    }
    return %r : $T0"""
LOOP = """CONSTANTS %r = scf.for %i = %c0 to %c step %c1 iter_args(%s = %a) -> $T0 {
      %0 = arith.mulf %s, %b : $T0
      %1 = math.cos %0 : $T0
      scf.yield %1 : $T0
    } ATTRIBUTES
    return %r : $T0"""
# An inner loop whose length is the outer one's counter, around a branch.
NESTED = """CONSTANTS %r = scf.for %i = %c1 to %c step %c2 iter_args(%s = %a) -> $T0 {
      %t = scf.for %j = %c0 to %i step %c1 iter_args(%u = %s) -> $T0 {
        %first = arith.cmpi eq, %j, %c0 : index
        %v = scf.if %first -> $T0 {
          %0 = arith.mulf %u, %b : $T0
          scf.yield %0 : $T0
        } else {
          %0 = math.sin %u : $T0
          scf.yield %0 : $T0
        }
        scf.yield %v : $T0
      }
      scf.yield %t : $T0
    }
    return %r : $T0"""
WHILE = """%limit = arith.constant 5.0 : f64
    %r = scf.while (%s = %a) : (f64) -> f64 {
      %next = arith.mulf %s, %b : f64
      %again = arith.cmpf olt, %next, %limit : f64
      scf.condition(%again) %next : f64
    } do {
    ^bb0(%s: f64):
      %0 = math.sin %s : f64
      %1 = arith.addf %s, %0 : f64
      scf.yield %1 : f64
    }
    return %r : f64"""
# The state starts from a static shape, which upstream's canonicalizer would impose on the loop.
GROWING = """CONSTANTS %start = tensor.cast %a : tensor<3xf64> to tensor<?xf64>
    %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %start) -> tensor<?xf64> {
      %0 = math.sin %s : tensor<?xf64>
      %1 = tensor.concat dim(0) %0, %start : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
      scf.yield %1 : tensor<?xf64>
    } ATTRIBUTES
    return %r : tensor<?xf64>"""
UPDATES = """CONSTANTS %n = tensor.dim %a, %c0 : $T0
    %r = scf.for %i = %c1 to %n step %c1 iter_args(%s = %a) -> $T0 {
      %j = arith.subi %i, %c1 : index
      %before = tensor.extract %s[%j] : $T0
      %own = tensor.extract %s[%i] : $T0
      %0 = arith.mulf %before, %own : f64
      %1 = tensor.insert %0 into %s[%i] : $T0
      scf.yield %1 : $T0
    }
    return %r : $T0"""
FORALL = """%r = scf.forall (%i) in (3) shared_outs(%o = %a) -> $T0 {
      %part = tensor.extract_slice %b[%i] [1] [1] : $T0 to tensor<1xf64>
      %0 = math.exp %part : tensor<1xf64>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %0 into %o[%i] [1] [1] : tensor<1xf64> into $T0
      }
    }
    return %r : $T0"""
CALL = """func.func @g(%x: $T0, %y: $T0) -> $T0 attributes {ATTRIBUTES} {
      %0 = math.tanh %x : $T0
      %1 = arith.mulf %0, %y : $T0
      return %1 : $T0
    }
    func.func @f(%a: $T0, %b: $T0) -> $T0 {
      %0 = call @g(%a, %b) : ($T0, $T0) -> $T0
      %1 = call @g(%0, %0) : ($T0, $T0) -> $T0
      return %1 : $T0
    }"""
RECURSION = """func.func @f(%a: $T0, %n: index) -> $T0 {
      CONSTANTS %ends = arith.cmpi slt, %n, %c2 : index
      %r = scf.if %ends -> $T0 {
        scf.yield %a : $T0
      } else {
        %one = arith.subi %n, %c1 : index
        %two = arith.subi %n, %c2 : index
        %sine = math.sin %a : $T0
        %0 = func.call @f(%sine, %one) : ($T0, index) -> $T0
        %1 = func.call @f(%a, %two) : ($T0, index) -> $T0
        %2 = arith.mulf %0, %1 : $T0
        scf.yield %2 : $T0
      }
      return %r : $T0
    }"""
# Three steps of gradient descent on sum(cos(s * b)).
TRAINING = """func.func @loss(%s: $T0, %b: $T0) -> tensor<f64> {
      %0 = autodiff.mul %s, %b : $T0
      %1 = autodiff.cos %0 : $T0
      %2 = autodiff.reduce_sum %1 : $T0
      return %2 : tensor<f64>
    }
    func.func @f(%a: $T0, %b: $T0) -> $T0 {
      CONSTANTS %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %a) -> $T0 {
        %g:2 = autodiff.grad @loss(%s, %b), wrt = [0] : ($T0, $T0) -> (tensor<f64>, $T0)
        %next = autodiff.sub %s, %g#1 : $T0
        scf.yield %next : $T0
      }
      return %r : $T0
    }"""


def nested(a, b, count):
    for i in range(1, count, 2):
        a = iterate(lambda u, j: np.sin(u) if j else u * b, a, i)
    return a


def grow_until_five(s, b):
    while (s := s * b) < 5:
        s += np.sin(s)
    return s


def recurse(a, n):
    return a if n < 2 else recurse(np.sin(a), n - 1) * recurse(a, n - 2)


def loop(a, b, count):
    return iterate(lambda s, _: np.cos(s * b), a, count)


def grow(a):
    return iterate(lambda s, _: np.concatenate([np.sin(s), a]), a, 3)


with Batch() as batch:
    for taken in True, False:
        check(BRANCH, [x, w, np.bool_(taken)], lambda a, b, c: np.sin(a) * b if c else a)
    for case in 1, 7:
        check(SWITCH, [x, w, case], lambda a, b, c: a * b if c == 1 else np.exp(b))
    for count in 0, 1, 6:
        check(LOOP.replace("ATTRIBUTES", ""), [x, w, count], loop)
    for states, count in (1, 5), (2, 0), (2, 7), (3, 11), (9, 4):
        check(LOOP.replace("ATTRIBUTES", f"{{autodiff.checkpoints = {states}}}"), [x, w, count], loop)
    check(NESTED, [x, w, 6], nested)
    for start in 0.3, 6.0:
        check(WHILE, [start, 1.4], grow_until_five)
    for attributes in "", "{autodiff.checkpoints = 2}":
        source = GROWING.replace("ATTRIBUTES", attributes).replace("CONSTANTS", CONSTANTS)
        batch.gradients(source, [x], grow, order=2, dynamic=False)
    check(UPDATES, [x], np.cumprod)
    check(FORALL, [x, w], lambda a, b: np.exp(b))
    for attributes in "", "no_inline", "autodiff.recompute":
        source = CALL.replace("ATTRIBUTES", attributes)
        check(source, [x, w], lambda a, b: np.tanh(np.tanh(a) * b) * np.tanh(a) * b)
    check(RECURSION, [x, 4], recurse)
    check(TRAINING, [x, w], lambda a, b: iterate(lambda s, _: s + b * np.sin(s * b), a, 3))
