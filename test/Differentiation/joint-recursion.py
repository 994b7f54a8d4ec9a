# RUN: %python %s
"""A recursion whose result is a weighted sum of its calls' needs no stacks. Others must not be taken for one."""

import numpy as np
from batch import Batch
from costs import measure
from harness import expect_error, invoke

# The step computes `%y` from the scalar `%s`, the vector `%v`, its element `%e`, and `CALL(x)`, which goes one level down.
TEMPLATE = """func.func @f(%s: f64, %v: !v, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %half = arith.constant 0.5 : f64
  %e = tensor.extract %v[%n] : !v
  %ends = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %ends -> f64 {
    %sine = math.sin %s : f64
    %leaf = arith.mulf %sine, %e : f64
    scf.yield %leaf : f64
  } else {
    %m = arith.subi %n, %c1 : index
    STEP
    scf.yield %y : f64
  }
  return %r : f64
}"""
LOOP = "%z:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %s, %w = {}) -> (f64, f64) {{ {} }}\n%y = arith.addf %z#0, %e : f64"
WEIGHTED = "%0 = CALL(%e)\n%1 = arith.mulf %0, %w : f64\n%2 = arith.addf %sum, %1 : f64\n"
# Each entry is a step, the same in Python, and whether the stacks are needed.
STEPS = {
    "two weighted calls": (
        """%0 = CALL(%s) %t = math.cos %s : f64 %1 = CALL(%t)
        %2 = arith.mulf %0, %e : f64 %3 = arith.divf %1, %t : f64 %y = arith.subf %2, %3 : f64""",
        lambda f, s, v, e: f(s) * e - f(np.cos(s)) / np.cos(s),
        False,
    ),
    "a weight that is read after the call": (
        "%0 = CALL(%e) %1 = tensor.extract %v[%m] : !v %y = arith.mulf %0, %1 : f64",
        lambda f, s, v, e: f(e) * v,
        False,
    ),
    "a sum in a loop": (
        LOOP.format("%half", WEIGHTED + "%3 = arith.mulf %w, %half : f64 scf.yield %2, %3 : f64, f64"),
        lambda f, s, v, e: s + e + 0.5 * f(e) + 0.25 * f(e),
        False,
    ),
    "a call in one arm": (
        """%up = arith.cmpf ogt, %s, %e : f64
        %y = scf.if %up -> f64 { %0 = CALL(%e) %1 = arith.mulf %0, %s : f64 scf.yield %1 : f64 }
        else { %t = arith.addf %s, %half : f64 %0 = CALL(%t) scf.yield %0 : f64 }""",
        lambda f, s, v, e: f(e) * s if s.real > e.real else f(s + 0.5),
        False,
    ),
    "a product of calls": (
        "%0 = CALL(%s) %1 = CALL(%e) %y = arith.mulf %0, %1 : f64",
        lambda f, s, v, e: f(s) * f(e),
        True,
    ),
    "a call of a call": ("%0 = CALL(%s) %y = CALL(%0)", lambda f, s, v, e: f(f(s)), True),
    "the larger call": (
        "%0 = CALL(%s) %1 = CALL(%e) %y = arith.maximumf %0, %1 : f64",
        lambda f, s, v, e: max(f(s), f(e), key=np.real),
        True,
    ),
    "a loop with an active weight": (
        LOOP.format("%e", WEIGHTED + "%3 = arith.mulf %w, %s : f64 scf.yield %2, %3 : f64, f64"),
        lambda f, s, v, e: s + e + e * f(e) + e * s * f(e),
        True,
    ),
    "a loop that scales its sum": (
        LOOP.format("%half", WEIGHTED + "%3 = arith.mulf %2, %half : f64 scf.yield %3, %w : f64, f64"),
        lambda f, s, v, e: ((s + 0.5 * f(e)) / 2 + 0.5 * f(e)) / 2 + e,
        True,
    ),
    "a loop that drops its sum": (
        LOOP.format("%half", "%0 = CALL(%e) scf.yield %0, %w : f64, f64"),
        lambda f, s, v, e: f(e) + e,
        True,
    ),
}


def write(step):
    for argument in ("%s", "%e", "%t", "%0"):
        step = step.replace(f"CALL({argument})", f"func.call @f({argument}, %v, %m) : (f64, !v, index) -> f64")
    return TEMPLATE.replace("STEP", step).replace("!v", "tensor<?xf64>")


def recursion(step):
    def f(s, v, n):
        return step(lambda x: f(x, v, n - 1), s, v[n - 1], v[n]) if n else np.sin(s) * v[0]

    return f


weights = np.linspace(0.9, 0.2, 13)
with Batch() as batch:
    for step, function, _ in STEPS.values():
        batch.gradients(write(step), [0.35, weights[:4], 3], recursion(function), order=2, dynamic=False)

for name, (step, _, needs_stacks) in STEPS.items():
    shallow, deep = (measure(write(step), [0.35, weights, n], ["--grad", "--wrt=0,1"])["held"] for n in (1, 12))
    assert (deep > shallow) == needs_stacks, (name, shallow, deep)

# The joint call takes the place of the forward one, but nothing may cross an effect to get there.
SCALED = """memref.global "private" @scale : memref<f64> = dense<1.0>
func.func private @leaf(%x: f64) -> f64 RULE { return %x : f64 }
func.func private @rule(%x: f64, %out: f64, %dout: f64) -> f64 {
  %cell = memref.get_global @scale : memref<f64>
  %scale = memref.load %cell[] : memref<f64>
  %dx = arith.mulf %scale, %dout : f64
  return %dx : f64
}
func.func private @f(%x: f64, %goes: i1) -> f64 {
  %false = arith.constant false
  %y = scf.if %goes -> f64 {
    %0 = func.call @f(%x, %false) : (f64, i1) -> f64
    scf.yield %0 : f64
  } else {
    %0 = func.call @leaf(%x) : (f64) -> f64
    scf.yield %0 : f64
  }
  return %y : f64
}
func.func @main(%x: f64, %k: i64) -> f64 {
  %true = arith.constant true
  %y = call @f(%x, %true) : (f64, i1) -> f64
  AFTER
}"""
SETS_SCALE = """%cell = memref.get_global @scale : memref<f64> %ten = arith.constant 10.0 : f64
  memref.store %ten, %cell[] : memref<f64> return %y : f64"""
GUARDS = """%zero = arith.constant 0 : i64 %nine = arith.constant 9 : i64 %ok = arith.cmpi ne, %k, %zero : i64
  cf.assert %ok, "k is zero"
  %q = arith.divsi %nine, %k : i64 %w = arith.sitofp %q : i64 to f64 %z = arith.mulf %y, %w : f64 return %z : f64"""
stateful = SCALED.replace("RULE", "attributes {autodiff.bprop = @rule}").replace("AFTER", SETS_SCALE)
assert invoke(stateful, [0.5, 1], ["--grad"])[1] == [0.5, 10]
expect_error(SCALED.replace("RULE", "").replace("AFTER", GUARDS), [0.5, 0], "k is zero", flags=["--grad"])
