// RUN: autodiff-opt %s --autodiff-reverse --split-input-file --verify-diagnostics | FileCheck %s

func.func private @id(%x: f64) -> f64 attributes {autodiff.bprop = @stopped}
func.func private @stopped(%x: f64, %out: f64, %dout: f64) -> f64 {
  // expected-error @below {{a 'jvp' needs the rule @stopped to be linear in its cotangents, but this 'autodiff.stop_gradient' is not}}
  %dx = autodiff.stop_gradient %dout : f64
  return %dx : f64
}
func.func @main(%x: f64) -> f64 {
  // expected-note @below {{requested here}}
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}

// -----

func.func private @id(%x: f64) -> f64 attributes {autodiff.bprop = @squared}
func.func private @times(%x: f64, %y: f64) -> f64 {
  // expected-error @below {{this 'arith.mulf' is not}}
  %product = arith.mulf %x, %y : f64
  return %product : f64
}
func.func private @squared(%x: f64, %out: f64, %dout: f64) -> f64 {
  %dx = call @times(%dout, %dout) : (f64, f64) -> f64
  return %dx : f64
}
func.func @main(%x: f64) -> f64 {
  // expected-note @below {{requested here}}
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}

// -----

func.func private @id(%x: f64) -> f64 attributes {autodiff.bprop = @shifted}
func.func private @shifted(%x: f64, %out: f64, %dout: f64) -> f64 {
  // expected-error @below {{this 'arith.addf' is not}}
  %dx = arith.addf %dout, %x : f64
  return %dx : f64
}
func.func @main(%x: f64) -> f64 {
  // expected-note @below {{requested here}}
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}

// -----

func.func private @id(%x: f64) -> f64 attributes {autodiff.bprop = @fixed}
func.func private @fixed(%x: f64, %out: f64, %dout: f64) -> f64 {
  // expected-error @below {{its result 0 depends on none of them}}
  return %x : f64
}
func.func @main(%x: f64) -> f64 {
  // expected-note @below {{requested here}}
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}

// -----

// Clipping is a common rule. Only a `jvp` refuses it.
// CHECK-LABEL: func.func @clipped_gradient
// CHECK:         call @clip(
func.func private @id(%x: f64, %low: f64, %high: f64) -> f64 attributes {autodiff.bprop = @clip}
func.func private @clip(%x: f64, %low: f64, %high: f64, %out: f64, %dout: f64) -> (f64, f64, f64) {
  %zero = arith.constant 0.0 : f64
  %dx = autodiff.clamp %dout, %low, %high : f64
  return %dx, %zero, %zero : f64, f64, f64
}
func.func @clipped_gradient(%x: f64, %low: f64, %high: f64, %dy: f64) -> f64 {
  %y, %dx = autodiff.vjp @id(%x, %low, %high, %dy), wrt = [0] : (f64, f64, f64, f64) -> (f64, f64)
  return %dx : f64
}

// -----

// Anything may be done to the other arguments, and a cotangent may be tested for zero.
// CHECK-LABEL: func.func @guarded_tangent
// CHECK:         return
func.func private @sine(%x: f64) -> f64 attributes {autodiff.bprop = @guarded}
func.func private @guarded(%x: f64, %out: f64, %dout: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %slope = math.cos %x : f64
  %product = arith.mulf %dout, %slope : f64
  %isNan = arith.cmpf uno, %product, %product : f64
  %dx = arith.select %isNan, %zero, %product : f64
  return %dx : f64
}
func.func @guarded_tangent(%x: f64) -> f64 {
  %y, %dy = autodiff.jvp @sine(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}

// -----

// A helper is judged too, although it is never inlined.
func.func private @id(%x: f64) -> f64 attributes {autodiff.bprop = @indirect}
func.func private @helper(%x: f64) -> f64 attributes {no_inline} {
  // expected-error @below {{this 'autodiff.lerp' is not}}
  %y = autodiff.lerp %x, %x, %x : f64
  return %y : f64
}
func.func private @indirect(%x: f64, %out: f64, %dout: f64) -> f64 {
  %dx = call @helper(%dout) : (f64) -> f64
  return %dx : f64
}
func.func @main(%x: f64) -> f64 {
  // expected-note @below {{requested here}}
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}

// -----

// An op that is not known to be linear is refused.
!matrix = tensor<2x2xf64>
func.func private @id(%x: !matrix) -> !matrix attributes {autodiff.bprop = @powered}
func.func private @powered(%x: !matrix, %out: !matrix, %dout: !matrix) -> !matrix {
  // expected-error @below {{this 'autodiff.matrix_power' is not}}
  %dx = autodiff.matrix_power %dout, n = 2 : !matrix
  return %dx : !matrix
}
func.func @main(%x: !matrix) -> !matrix {
  // expected-note @below {{requested here}}
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (!matrix, !matrix) -> (!matrix, !matrix)
  return %dy : !matrix
}

// -----

// CHECK-LABEL: func.func @linear_in_one_operand
func.func private @id(%x: f64) -> f64 attributes {autodiff.bprop = @scaled}
func.func private @scaled(%x: f64, %out: f64, %dout: f64) -> f64 {
  %product = autodiff.xlogy %dout, %x : f64
  %dx = math.fma %dout, %x, %product : f64
  return %dx : f64
}
func.func @linear_in_one_operand(%x: f64) -> f64 {
  %y, %dy = autodiff.jvp @id(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  return %dy : f64
}
