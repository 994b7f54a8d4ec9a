// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

!vector = tensor<4xf64>
!wide = tensor<2x4xf64>

// dx = dout cos(x).
// CHECK-LABEL: func.func @sin_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[COS:.*]] = autodiff.cos %[[X]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[COS]] :
// CHECK: return %[[DX]] :
func.func @sin_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @sin(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @sin(%x: !vector) -> !vector {
  %r = autodiff.sin %x : !vector
  return %r : !vector
}

// dx = dout exp(x). It multiplies twice by exp(x / 2), so that a small dout can offset an exp(x) that
// overflows.
// CHECK-LABEL: func.func @exp_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[HALF:.*]] = arith.constant dense<5.000000e-01> : tensor<f64>
// CHECK-DAG: %[[HALF_X:.*]] = autodiff.mul %[[HALF]], %[[X]] :
// CHECK-DAG: %[[ROOT:.*]] = autodiff.exp %[[HALF_X]] :
// CHECK-DAG: %[[PART:.*]] = autodiff.mul %[[DOUT]], %[[ROOT]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[PART]], %[[ROOT]] :
// CHECK: return %[[DX]] :
func.func @exp_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @exp(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @exp(%x: !vector) -> !vector {
  %r = autodiff.exp %x : !vector
  return %r : !vector
}

// dx = dout / x.
// CHECK-LABEL: func.func @log_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.div %[[DOUT]], %[[X]] :
// CHECK: return %[[DX]] :
func.func @log_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @log(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @log(%x: !vector) -> !vector {
  %r = autodiff.log %x : !vector
  return %r : !vector
}

// dx = dout, and dy = -dout.
// CHECK-LABEL: func.func @sub_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DY:.*]] = autodiff.neg %[[DOUT]] :
// CHECK: return %[[DOUT]], %[[DY]] :
func.func @sub_vjp(%x: !vector, %y: !vector, %dout: !vector) -> (!vector, !vector) {
  %out, %dx, %dy = autodiff.vjp @sub(%x, %y, %dout), wrt = [0, 1] : (!vector, !vector, !vector) -> (!vector, !vector, !vector)
  return %dx, %dy : !vector, !vector
}
func.func private @sub(%x: !vector, %y: !vector) -> !vector {
  %r = autodiff.sub %x, %y : !vector
  return %r : !vector
}

// dx = dout y, and dy = dout x summed over the rows to which y was broadcast.
// CHECK-LABEL: func.func @mul_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[Y]] :
// CHECK-DAG: %[[TERMS:.*]] = autodiff.mul %[[DOUT]], %[[X]] :
// CHECK-DAG: %[[DY:.*]] = autodiff.reduce_sum %[[TERMS]], axes = [0] :
// CHECK: return %[[DX]], %[[DY]] :
func.func @mul_vjp(%x: !wide, %y: !vector, %dout: !wide) -> (!wide, !vector) {
  %out, %dx, %dy = autodiff.vjp @mul(%x, %y, %dout), wrt = [0, 1] : (!wide, !vector, !wide) -> (!wide, !wide, !vector)
  return %dx, %dy : !wide, !vector
}
func.func private @mul(%x: !wide, %y: !vector) -> !wide {
  %r = autodiff.mul %x, %y : !wide, !vector
  return %r : !wide
}

// dx = dout / y, and dy = -dout x / y^2.
// CHECK-LABEL: func.func @div_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[DX:.*]] = autodiff.div %[[DOUT]], %[[Y]] :
// CHECK-DAG: %[[MINUS:.*]] = autodiff.neg %[[DOUT]] :
// CHECK-DAG: %[[DY:.*]] = autodiff.ratio %[[MINUS]], %[[X]], %[[Y]], %[[Y]], divisors = 2 :
// CHECK: return %[[DX]], %[[DY]] :
func.func @div_vjp(%x: !vector, %y: !vector, %dout: !vector) -> (!vector, !vector) {
  %out, %dx, %dy = autodiff.vjp @div(%x, %y, %dout), wrt = [0, 1] : (!vector, !vector, !vector) -> (!vector, !vector, !vector)
  return %dx, %dy : !vector, !vector
}
func.func private @div(%x: !vector, %y: !vector) -> !vector {
  %r = autodiff.div %x, %y : !vector
  return %r : !vector
}

// dout passes where the result is not 0.
// CHECK-LABEL: func.func @relu_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[DOUT:arg1]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[OUT:.*]] = autodiff.relu %[[X]] :
// CHECK-DAG: %[[PASSES:.*]] = autodiff.ne %[[OUT]], %[[ZERO]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.select %[[PASSES]], %[[DOUT]], %[[ZERO]] :
// CHECK: return %[[DX]] :
func.func @relu_vjp(%x: !vector, %dout: !vector) -> !vector {
  %out, %dx = autodiff.vjp @relu(%x, %dout), wrt = [0] : (!vector, !vector) -> (!vector, !vector)
  return %dx : !vector
}
func.func private @relu(%x: !vector) -> !vector {
  %r = autodiff.relu %x : !vector
  return %r : !vector
}

// Each side gets dout where it was chosen, and 0 elsewhere.
// CHECK-LABEL: func.func @select_vjp(
// CHECK-SAME: %[[MASK:arg0]]:{{.*}} %[[X:arg1]]:{{.*}} %[[Y:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<f64>
// CHECK-DAG: %[[DX:.*]] = autodiff.select %[[MASK]], %[[DOUT]], %[[ZERO]] :
// CHECK-DAG: %[[DY:.*]] = autodiff.select %[[MASK]], %[[ZERO]], %[[DOUT]] :
// CHECK: return %[[DX]], %[[DY]] :
func.func @select_vjp(%mask: tensor<4xi1>, %x: !vector, %y: !vector, %dout: !vector) -> (!vector, !vector) {
  %out, %dx, %dy = autodiff.vjp @select(%mask, %x, %y, %dout), wrt = [1, 2] : (tensor<4xi1>, !vector, !vector, !vector) -> (!vector, !vector, !vector)
  return %dx, %dy : !vector, !vector
}
func.func private @select(%mask: tensor<4xi1>, %x: !vector, %y: !vector) -> !vector {
  %r = autodiff.select %mask, %x, %y : tensor<4xi1>, !vector, !vector
  return %r : !vector
}

// out = x + w (y - x), so dx = dout (1 - w), dy = dout w and dw = dout (y - x).
// CHECK-LABEL: func.func @lerp_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[W:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[ONE:.*]] = arith.constant dense<1.000000e+00> : tensor<f64>
// CHECK-DAG: %[[REST:.*]] = autodiff.sub %[[ONE]], %[[W]] :
// CHECK-DAG: %[[SPAN:.*]] = autodiff.sub %[[Y]], %[[X]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.mul %[[DOUT]], %[[REST]] :
// CHECK-DAG: %[[DY:.*]] = autodiff.mul %[[DOUT]], %[[W]] :
// CHECK-DAG: %[[DW:.*]] = autodiff.mul %[[DOUT]], %[[SPAN]] :
// CHECK: return %[[DX]], %[[DY]], %[[DW]] :
func.func @lerp_vjp(%x: !vector, %y: !vector, %w: !vector, %dout: !vector) -> (!vector, !vector, !vector) {
  %out, %dx, %dy, %dw = autodiff.vjp @lerp(%x, %y, %w, %dout), wrt = [0, 1, 2] : (!vector, !vector, !vector, !vector) -> (!vector, !vector, !vector, !vector)
  return %dx, %dy, %dw : !vector, !vector, !vector
}
func.func private @lerp(%x: !vector, %y: !vector, %w: !vector) -> !vector {
  %r = autodiff.lerp %x, %y, %w : !vector
  return %r : !vector
}
