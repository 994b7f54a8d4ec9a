# RUN: %python %s
"""Custom rules, strong_zero, split mode, side effects and higher orders, against formulas."""

import numpy as np
from commands import run_tests, succeeds, write
from harness import expect, expect_error

# The rule is wrong on purpose: it says 5 x^2, where the body's derivative is 2 x.
RULE = """
func.func private @square(%x: f64) -> f64 attributes {autodiff.bprop = @rule} {
  %0 = arith.mulf %x, %x : f64
  return %0 : f64
}
func.func private @rule(%x: f64, %out: f64, %dout: f64) -> f64 {
  %five = arith.constant 5.0 : f64
  %0 = arith.mulf %x, %x : f64
  %1 = arith.mulf %five, %0 : f64
  %2 = arith.mulf %1, %dout : f64
  return %2 : f64
}
func.func @f(%x: f64) -> f64 {
  %0 = call @square(%x) : (f64) -> f64
  return %0 : f64
}
"""


def derivative_of(name, new):
    return f"""func.func @{new}(%x: f64) -> f64 {{
      %r:2 = autodiff.grad @{name}(%x), wrt = [0] : (f64) -> (f64, f64)
      return %r#1 : f64
    }}
    """


def optimize(source, *flags):
    return succeeds("autodiff-opt", *flags, input=source)


def test_custom_rule_serves_every_mode():
    expect(RULE + derivative_of("f", "main"), [3.0], [45.0])
    expect(RULE + derivative_of("f", "g") + derivative_of("g", "main"), [3.0], [30.0])
    jvp = optimize(RULE, "--autodiff-reverse=entry=f mode=jvp")
    expect(jvp, [3.0, 2.0], [9.0, 90.0], flags=["--entry=f_jvp"])


def test_custom_rule_survives_a_host_pipeline():
    for flags in [], ["--emit-bytecode", "-o", "a.mlirbc"]:
        cleaned = optimize(RULE, "--inline", "--symbol-dce", "--canonicalize", *flags)
        cleaned = cleaned or succeeds("autodiff-opt", "a.mlirbc", "--inline", "--symbol-dce")
        expect(cleaned, [3.0], [9.0, 45.0], flags=["--grad"])


def test_fourth_derivative():
    source = "func.func @d0(%x: f64) -> f64 {\n %0 = math.log %x : f64\n return %0 : f64\n}\n"
    source += "".join(derivative_of(f"d{i}", f"d{i + 1}") for i in range(4))
    expect(source, [2.0], [-6 / 16], flags=["--entry=d4"])


def test_strong_zero():
    source = """
    func.func @f(%x: f64) -> f64 {
      %zero = arith.constant 0.0 : f64
      %positive = arith.cmpf ogt, %x, %zero : f64
      %root = math.sqrt %x : f64
      %0 = arith.select %positive, %root, %x : f64
      return %0 : f64
    }
    func.func @main(%x: f64) -> (f64, f64, f64) {
      %one = arith.constant 1.0 : f64
      %weak:2 = autodiff.grad @f(%x), wrt = [0] : (f64) -> (f64, f64)
      %strong:2 = autodiff.grad @f(%x), wrt = [0], strong_zero : (f64) -> (f64, f64)
      %forward:2 = autodiff.jvp @f(%x, %one), wrt = [0], strong_zero : (f64, f64) -> (f64, f64)
      return %weak#1, %strong#1, %forward#1 : f64, f64, f64
    }"""
    expect(source, [0.0], [np.nan, 1.0, 1.0])
    expect(source, [4.0], [0.25, 0.25, 0.25])


def test_split():
    source = """
    func.func @f(%x: tensor<?xf64>) -> tensor<?xf64> {
      %0 = autodiff.exp %x : tensor<?xf64>
      return %0 : tensor<?xf64>
    }"""
    halves, x = optimize(source, "--autodiff-reverse=entry=f mode=split"), np.array([0.0, 1.0])
    forward = ["--entry=f_forward", "--input=[0,1]", "--output-dir=saved"]
    succeeds("autodiff-run", write("halves.mlir", halves), *forward)
    count = halves.partition("@f_backward(")[2].partition(")")[0].count("%") - 1
    residuals = [np.load(f"saved/{i + 1}.npy") for i in range(count)]
    backward = ["--entry=f_backward"]
    expect(halves, [*residuals, x + 2], [(x + 2) * np.exp(x)], flags=backward)
    expect_error(halves, [*residuals, np.ones(3)], "cotangent of result 0", flags=backward)


def test_effects_happen_once():
    source = """
    func.func private @putchar(i32) -> i32
    func.func private @step(%x: f64) -> f64 attributes {FUNCTION} {
      %star = arith.constant 42 : i32
      %unused = call @putchar(%star) : (i32) -> i32
      %0 = math.sin %x : f64
      return %0 : f64
    }
    func.func @main(%x: f64) -> f64 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %r = scf.for %i = %c0 to %c7 step %c1 iter_args(%s = %x) -> f64 {
        %0 = func.call @step(%s) : (f64) -> f64
        scf.yield %0 : f64
      } {LOOP}
      return %r : f64
    }"""
    for function, loop in ("", ""), ("autodiff.recompute", ""), ("", "autodiff.checkpoints = 2"):
        text = source.replace("FUNCTION", function).replace("LOOP", loop)
        printed = succeeds("autodiff-run", write("a.mlir", text), "--input=1", "--grad")
        assert printed.count("*") == 7, printed


def test_tape_survives_a_host_canonicalizer():
    source = """
    func.func @f(%x: tensor<?xf64>) -> tensor<f64> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%s = %x) -> tensor<?xf64> {
        %0 = autodiff.square %s : tensor<?xf64>
        %1 = autodiff.concat %0, %x, axis = 0 : tensor<?xf64>
        scf.yield %1 : tensor<?xf64>
      }
      %sum = autodiff.reduce_sum %r : tensor<?xf64>
      return %sum : tensor<f64>
    }"""
    x = np.array([1.0, 2.0])
    gradient = optimize(source, "--autodiff-reverse=entry=f", "--canonicalize")
    expected = [np.sum(x**4 + x**2 + x), 4 * x**3 + 2 * x + 1]
    expect(gradient, [x], expected, flags=["--entry=f_grad"])


run_tests(globals())
