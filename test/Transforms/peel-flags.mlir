// RUN: autodiff-opt %s --ad-peel-flags | FileCheck %s

// The second flag follows the first, so two trips are peeled.
// CHECK-LABEL: @chain
// CHECK: %[[MIDDLE:.*]] = arith.minsi
// CHECK: %[[FIRST:.*]]:3 = scf.for %{{.*}} = %c0 to %[[MIDDLE]] {{.*}}, %{{.*}} = %false, %[[LATE:.*]] = %false)
// CHECK:   scf.if %[[LATE]]
// CHECK: %[[TRUE:.*]] = arith.constant true
// CHECK: scf.for %{{.*}} = %[[MIDDLE]] to %arg1 {{.*}} = %[[FIRST]]#0, {{.*}} = %[[FIRST]]#1, {{.*}} = %[[FIRST]]#2)
// CHECK:   scf.if %[[TRUE]]
func.func @chain(%start: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %false = arith.constant false
  %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %start, %early = %false, %late = %false) -> (tensor<8xf32>, i1, i1) {
    %y = scf.if %late -> tensor<8xf32> {
      %sine = math.sin %x : tensor<8xf32>
      scf.yield %sine : tensor<8xf32>
    } else {
      scf.yield %x : tensor<8xf32>
    }
    %either = arith.ori %early, %late : i1
    scf.yield %y, %true, %either : tensor<8xf32>, i1, i1
  }
  return %r#0 : tensor<8xf32>
}

// This flag may stay false.
// CHECK-LABEL: @unsettled
// CHECK: scf.for
// CHECK-NOT: scf.for
func.func @unsettled(%start: tensor<8xf32>, %n: index, %given: i1) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %false = arith.constant false
  %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %start, %early = %false, %late = %false) -> (tensor<8xf32>, i1, i1) {
    %y = scf.if %late -> tensor<8xf32> {
      %sine = math.sin %x : tensor<8xf32>
      scf.yield %sine : tensor<8xf32>
    } else {
      scf.yield %x : tensor<8xf32>
    }
    %both = arith.andi %early, %given : i1
    scf.yield %y, %true, %both : tensor<8xf32>, i1, i1
  }
  return %r#0 : tensor<8xf32>
}

// A branch around scalars keeps nothing from fusing.
// CHECK-LABEL: @scalar
// CHECK: scf.for
// CHECK-NOT: scf.for
func.func @scalar(%start: f32, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %false = arith.constant false
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %start, %has = %false) -> (f32, i1) {
    %y = scf.if %has -> f32 {
      %sine = math.sin %x : f32
      scf.yield %sine : f32
    } else {
      scf.yield %x : f32
    }
    scf.yield %y, %true : f32, i1
  }
  return %r#0 : f32
}
