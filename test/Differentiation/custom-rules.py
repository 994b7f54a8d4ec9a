# RUN: %python %s
"""Rules with residuals and rules in forward form, in both modes and to second order."""

import numpy as np
from batch import Batch
from harness import expect_error

# The body has the right value and no derivative, so only the rules can give one.
SOURCE = """func.func private @g(%x: $T0, %k: index, %y: $T0) -> ($T0, index) attributes {RULES} {
  %p = autodiff.mul %x, %y : $T0
  %s = autodiff.sin %p : $T0
  %r = autodiff.stop_gradient %s : $T0
  return %r, %k : $T0, index
}
func.func private @save(%x: $T0, %k: index, %y: $T0) -> ($T0, index, $T0) {
  %p = autodiff.mul %x, %y : $T0
  %s = autodiff.sin %p : $T0
  %r = autodiff.stop_gradient %s : $T0
  %c = autodiff.cos %p : $T0
  return %r, %k, %c : $T0, index, $T0
}
func.func private @back(%x: $T0, %k: index, %y: $T0, %r: $T0, %l: index, %c: $T0, %dr: $T0) -> ($T0, $T0) {
  %dp = autodiff.mul %dr, %c : $T0
  %dx = autodiff.mul %dp, %y : $T0
  %dy = autodiff.mul %dp, %x : $T0
  return %dx, %dy : $T0, $T0
}
func.func private @push(%x: $T0, %k: index, %y: $T0, %r: $T0, %l: index, %dx: $T0, %dy: $T0) -> $T0 {
  %p = autodiff.mul %x, %y : $T0
  %c = autodiff.cos %p : $T0
  %a = autodiff.mul %dx, %y : $T0
  %b = autodiff.mul %dy, %x : $T0
  %dp = autodiff.add %a, %b : $T0
  %dr = autodiff.mul %dp, %c : $T0
  return %dr : $T0
}
func.func @f(%x: $T0, %y: $T0) -> $T0 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %first, %k = func.call @g(%x, %c0, %x) : ($T0, index, $T0) -> ($T0, index)
  %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%u = %first) -> $T0 {
    %v, %j = func.call @g(%u, %i, %y) : ($T0, index, $T0) -> ($T0, index)
    %w = autodiff.square %v : $T0
    scf.yield %w : $T0
  }
  return %r : $T0
}"""
SAVED, FORWARD = "autodiff.fprop = @save, autodiff.bprop = @back", "autodiff.jvp = @push"
inputs = [np.array([0.7, -1.1, 1.3]), np.array([1.2, 0.9, -0.8])]

with Batch() as batch:
    for rules in SAVED, FORWARD, f"{SAVED}, {FORWARD}":
        batch.gradients(
            SOURCE.replace("RULES", rules), inputs,
            lambda x, y: np.sin(np.sin(np.sin(x * x) * y) ** 2 * y) ** 2, order=2, jvp=True,
        )  # fmt: skip

source = SOURCE.replace("$T0", "tensor<3xf64>")
for rules, text, error in [
    (FORWARD, source.replace("add %a, %b", "mul %a, %b"), "needs the rule @push to be linear in its tangents"),
    ("autodiff.jvp = @back", source, "signature of the rule @back .* a tangent for each differentiable argument"),
    ("autodiff.fprop = @save, autodiff.bprop = @push", source, "signature of the rule @push .* the residuals"),
    ("autodiff.fprop = @push, autodiff.bprop = @back", source, "signature of the rule @push .* and then residuals"),
    ("autodiff.fprop = @save", source, "no 'autodiff.bprop' to take its residuals"),
]:
    expect_error(text.replace("RULES", rules), [*inputs, inputs[0]], error, flags=["--vjp"])

# Transposing this rule would need the transpose of the same rule.
expect_error(
    """func.func private @push(%x: f64, %r: f64, %dx: f64) -> f64 {
  %dr = func.call @f(%dx) : (f64) -> f64
  return %dr : f64
}
func.func @f(%x: f64) -> f64 attributes {autodiff.jvp = @push} {
  return %x : f64
}""",
    [1.0], "give the function an 'autodiff.bprop' too", at="func.call @f", flags=["--grad"],
)  # fmt: skip
