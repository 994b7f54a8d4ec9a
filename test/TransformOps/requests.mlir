// RUN: autodiff-opt %s --transform-interpreter --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-DAG: func.func @f_grad(%{{.*}}: f32, %{{.*}}: f32) -> (f32, f32) attributes {tagged}
// CHECK-DAG: func.func @f_vjp(%{{.*}}: f32, %{{.*}}: f32, %{{.*}}: f32) -> (f32, f32, f32)
// CHECK-DAG: func.func @f_jvp(%{{.*}}: f32, %{{.*}}: f32, %{{.*}}: f32) -> (f32, f32)
// CHECK-NOT: = autodiff.{{grad|vjp|jvp}}
module attributes {transform.with_named_sequence} {
  module @payload {
    func.func @f(%x: f32, %y: f32) -> f32 {
      %0 = arith.mulf %x, %y : f32
      return %0 : f32
    }
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %grad = transform.autodiff.grad %f wrt = [1] strong_zero : (!transform.any_op) -> !transform.any_op
    %vjp = transform.autodiff.vjp %f : (!transform.any_op) -> !transform.any_op
    %jvp = transform.autodiff.jvp %f wrt = [0] : (!transform.any_op) -> !transform.any_op
    transform.annotate %grad "tagged" : !transform.any_op
    %module = transform.get_parent_op %f : (!transform.any_op) -> !transform.any_op
    transform.apply_registered_pass "autodiff-reverse" to %module : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// expected-note @below {{this is the target}}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    // expected-error @below {{expects a function}}
    %0 = transform.autodiff.grad %root : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
