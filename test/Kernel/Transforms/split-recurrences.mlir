// RUN: autodiff-opt %s --ad-split-recurrences --ad-simplify | FileCheck %s

// CHECK-LABEL: @slopes
// CHECK: scf.for %[[FIRST:.*]] = %c0 to %arg2 step %c64 iter_args(%[[STATE:.*]] =
// CHECK:   %[[SLOPES:.*]] = ad_kernel.nest
// CHECK:     math.cos
// CHECK:   scf.for %[[I:.*]] = %[[FIRST]] to %{{.*}} step %c1 iter_args(%[[S:.*]] = %[[STATE]])
// CHECK-NEXT:  %[[OFFSET:.*]] = arith.subi %[[I]], %[[FIRST]]
// CHECK-NEXT:  %[[SLOPE:.*]] = tensor.extract %[[SLOPES]][%[[OFFSET]]] : tensor<64xf64>
// CHECK-NEXT:  arith.mulf %[[S]], %[[SLOPE]]
func.func @slopes(%tape: tensor<?xf64>, %start: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %start) -> f64 {
    %x = tensor.extract %tape[%i] : tensor<?xf64>
    %y = math.exp %x : f64
    %slope = math.cos %y : f64
    %next = arith.mulf %s, %slope : f64
    scf.yield %next : f64
  }
  return %r : f64
}

// CHECK-LABEL: @outputs
// CHECK: scf.for %[[FIRST:.*]] = %c0 to %arg2 step %c64
// CHECK:   %[[BLOCK:.*]]:{{.}} = scf.for
// CHECK-NOT: math.
// CHECK:   ad_kernel.nest (%[[J:.*]]) in
// CHECK-DAG:   %[[I:.*]] = arith.addi %[[FIRST]], %[[J]]
// CHECK-DAG:   %[[S:.*]] = tensor.extract %[[BLOCK]]#{{.}}[%[[J]]] : tensor<64xf64>
// CHECK:     %[[Y:.*]] = math.exp %[[S]]
// CHECK:     %[[Z:.*]] = math.cos %[[Y]]
// CHECK:     ad_kernel.store assign %[[Z]], %{{.*}}[%[[I]]]
func.func @outputs(%init: tensor<?xf64>, %start: f64, %n: index) -> tensor<?xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %start, %out = %init) -> (f64, tensor<?xf64>) {
    %next = arith.mulf %s, %start : f64
    %y = math.exp %next : f64
    %z = math.cos %y : f64
    %filled = tensor.insert %z into %out[%i] : tensor<?xf64>
    scf.yield %next, %filled : f64, tensor<?xf64>
  }
  return %r#1 : tensor<?xf64>
}

// A check of the state guards the read, which therefore cannot run ahead.
// CHECK-LABEL: @guarded
// CHECK-NOT: ad_kernel.nest
func.func @guarded(%tape: tensor<?xf64>, %start: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %start) -> f64 {
    %goes = arith.cmpf ole, %s, %start : f64
    ad_kernel.check %goes, "diverged"
    %x = tensor.extract %tape[%i] : tensor<?xf64>
    %y = math.exp %x : f64
    %slope = math.cos %y : f64
    %next = arith.mulf %s, %slope : f64
    scf.yield %next : f64
  }
  return %r : f64
}
