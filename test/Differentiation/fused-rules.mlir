// RUN: autodiff-opt %s --autodiff-reverse --split-input-file --verify-diagnostics | FileCheck %s

// A derivative calls the rule, and not the function.

// CHECK-LABEL: func.func @forward(
// CHECK-NOT: call @exp(
// CHECK: math.exp
// CHECK-NOT: call @exp(
// CHECK: return
func.func @forward(%x: f64) -> (f64, f64) {
  %y, %dy = autodiff.jvp @outer(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %y, %dy : f64, f64
}
func.func private @outer(%x: f64) -> f64 {
  %y = call @exp(%x) : (f64) -> f64
  return %y : f64
}
func.func private @exp(f64) -> f64
    attributes {autodiff.fused, autodiff.jvp = @push, autodiff.fprop = @save, autodiff.bprop = @pull}
func.func private @push(%x: f64, %dx: f64) -> (f64, f64) {
  %y = math.exp %x : f64
  %dy = arith.mulf %y, %dx : f64
  return %y, %dy : f64, f64
}
func.func private @save(%x: f64) -> f64 {
  %y = math.exp %x : f64
  return %y : f64
}
func.func private @pull(%x: f64, %y: f64, %dy: f64) -> f64 {
  %dx = arith.mulf %y, %dy : f64
  return %dx : f64
}

// -----

func.func private @opaque(f64) -> f64 attributes {autodiff.refusal = "ask its author"}
func.func private @outer(%x: f64) -> f64 {
  // expected-error @below {{ask its author}}
  %y = call @opaque(%x) : (f64) -> f64
  return %y : f64
}
func.func @reverse(%x: f64) -> f64 {
  // expected-note @below {{requested here}}
  %y, %dx = autodiff.grad @outer(%x), wrt = [0] : (f64) -> (f64, f64)
  return %dx : f64
}

// -----

// expected-error @below {{expects a string for 'autodiff.refusal'}}
func.func private @f(f64) -> f64 attributes {autodiff.refusal}

// -----

// expected-error @below {{reverse mode needs an 'autodiff.fprop' or an 'autodiff.refusal'}}
func.func private @f(f64) -> f64 attributes {autodiff.fused}
