// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s
// RUN: autodiff-opt %s --autodiff-reverse='entry=f wrt=1' | FileCheck %s --check-prefix=GRAD
// RUN: autodiff-opt %s --autodiff-reverse='entry=f mode=vjp' | FileCheck %s --check-prefix=VJP
// RUN: autodiff-opt %s --autodiff-reverse='entry=f mode=jvp' | FileCheck %s --check-prefix=JVP
// RUN: autodiff-opt %s --autodiff-reverse='entry=f mode=split wrt=0' | FileCheck %s --check-prefix=SPLIT
// RUN: autodiff-opt %s --autodiff-reverse='entry=f expand=false strong-zero' | FileCheck %s --check-prefix=REQUEST
// RUN: autodiff-opt %s --autodiff-reverse=drop-rules | FileCheck %s --check-prefix=DROP
// RUN: autodiff-opt %s --autodiff-reverse=refine-all-ranks | FileCheck %s --check-prefix=RANKS
// RUN: not autodiff-opt %s --autodiff-reverse=entry=missing 2>&1 | FileCheck %s --check-prefix=MISSING

// The function that is differentiated stays as it is. `mode` chooses what is added beside it.
// CHECK-LABEL: func.func @f(
// CHECK-NEXT: autodiff.mul %arg0, %arg1
// CHECK-NEXT: return
// GRAD: func.func @f_grad(%[[X:.*]]: f64, %[[Y:.*]]: f64) -> (f64, f64)
// GRAD: return %{{.*}}, %[[X]] :
// VJP: func.func @f_vjp(%[[X:.*]]: f64, %[[Y:.*]]: f64, %[[DOUT:.*]]: f64) -> (f64, f64, f64)
// VJP-DAG: %[[DX:.*]] = arith.mulf %[[DOUT]], %[[Y]]
// VJP-DAG: %[[DY:.*]] = arith.mulf %[[DOUT]], %[[X]]
// VJP: return %{{.*}}, %[[DX]], %[[DY]]
// JVP: func.func @f_jvp(%[[X:.*]]: f64, %[[Y:.*]]: f64, %[[DX:.*]]: f64, %[[DY:.*]]: f64) -> (f64, f64)
// JVP-DAG: %[[BY_X:.*]] = arith.mulf %[[DX]], %[[Y]]
// JVP-DAG: %[[BY_Y:.*]] = arith.mulf %[[DY]], %[[X]]
// JVP: %[[DOUT:.*]] = arith.addf %[[BY_X]], %[[BY_Y]]
// JVP: return %{{.*}}, %[[DOUT]]
// SPLIT: func.func @f_backward(%[[SAVED:.*]]: f64, %[[DOUT:.*]]: f64) -> f64
// SPLIT-NEXT: arith.mulf %[[DOUT]], %[[SAVED]]
// SPLIT: func.func @f_forward(%[[X:.*]]: f64, %[[Y:.*]]: f64) -> (f64, f64)
// SPLIT: return %{{.*}}, %[[Y]]
// REQUEST: func.func @f_grad(
// REQUEST-NEXT: autodiff.grad @f(%arg0, %arg1), wrt = [0, 1], strong_zero
// MISSING: error: {{.*}}@missing
func.func @f(%x: f64, %y: f64) -> f64 {
  %r = autodiff.mul %x, %y : f64
  return %r : f64
}

// A request becomes the function's ops, and then the ops of their rules.
// CHECK-LABEL: func.func @request(
// CHECK-SAME: %[[X:.*]]: f64, %[[Y:.*]]: f64, %[[DOUT:.*]]: f64)
// CHECK-NEXT: %[[OUT:.*]] = autodiff.mul %[[X]], %[[Y]]
// CHECK-NEXT: %[[DX:.*]] = arith.mulf %[[DOUT]], %[[Y]]
// CHECK-NEXT: return %[[OUT]], %[[DX]]
func.func @request(%x: f64, %y: f64, %dout: f64) -> (f64, f64) {
  %out, %dx = autodiff.vjp @f(%x, %y, %dout), wrt = [0] : (f64, f64, f64) -> (f64, f64)
  return %out, %dx : f64, f64
}

// A custom rule stays for later derivatives, unless `drop-rules` says that none will follow.
// CHECK: func.func @custom(%{{.*}}: f64) -> f64 attributes {autodiff.bprop = @rule
// DROP: func.func @custom(%{{.*}}: f64) -> f64 {
func.func @custom(%x: f64) -> f64 attributes {autodiff.bprop = @rule} {
  return %x : f64
}
func.func private @rule(%x: f64, %out: f64, %dout: f64) -> f64 {
  return %dout : f64
}

// Ranks are inferred outside the differentiated functions only with `refine-all-ranks`.
// CHECK-LABEL: func.func @unranked(
// CHECK: autodiff.exp %{{.*}} : tensor<*xf32>
// RANKS-LABEL: func.func @unranked(
// RANKS: autodiff.exp %{{.*}} : tensor<4xf32>
func.func @unranked(%x: tensor<4xf32>) -> tensor<*xf32> {
  %any = tensor.cast %x : tensor<4xf32> to tensor<*xf32>
  %r = autodiff.exp %any : tensor<*xf32>
  return %r : tensor<*xf32>
}
