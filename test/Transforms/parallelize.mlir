// RUN: autodiff-opt %s --ad-parallelize | FileCheck %s --implicit-check-not=autodiff.parallel

// Each iteration has its own two elements, and its term of the sum is stacked.
// CHECK-LABEL: @tiles_and_sum
// CHECK: %[[R:.*]]:2 = scf.forall (%[[I:.*]]) in (4) shared_outs(%[[T:.*]] = %arg0, %[[TERMS:.*]] = %{{.*}}) -> (tensor<8xf32>, tensor<4xf32>)
// CHECK: %[[AT:.*]] = arith.muli %[[I]]
// CHECK: %[[BAND:.*]] = tensor.extract_slice %[[T]][%[[AT]]] [2] [1]
// CHECK: %[[NEW:.*]] = tensor.insert_slice %arg1 into %[[BAND]][%c0{{.*}}] [2] [1]
// CHECK: tensor.parallel_insert_slice %[[NEW]] into %[[T]][%[[AT]]] [2] [1]
// CHECK: tensor.parallel_insert_slice %{{.*}} into %[[TERMS]][%[[I]]] [1] [1]
// CHECK: autodiff.reduce_sum %[[R]]#1
func.func @tiles_and_sum(%init: tensor<8xf32>, %tile: tensor<2xf32>, %v: f32) -> (tensor<8xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %r:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %init, %sum = %v) -> (tensor<8xf32>, f32) {
    %at = arith.muli %i, %c2 : index
    %next = tensor.insert_slice %tile into %t[%at] [2] [1] : tensor<2xf32> into tensor<8xf32>
    %more = arith.addf %sum, %v : f32
    scf.yield %next, %more : tensor<8xf32>, f32
  } {autodiff.parallel}
  return %r#0, %r#1 : tensor<8xf32>, f32
}

// CHECK-LABEL: @overlapping_tiles
// CHECK: %[[WINDOWS:.*]] = scf.forall {{.*}} -> (tensor<?x2xf32>)
// CHECK: tensor.insert_slice %{{.*}}[%c0{{.*}}] [2] [1] : tensor<2xf32> into tensor<2xf32>
// CHECK: scf.for {{.*}} iter_args(%[[SUM:.*]] = %arg0)
// CHECK: %[[OLD:.*]] = tensor.extract_slice %[[SUM]]
// CHECK: %[[TERM:.*]] = tensor.extract_slice %[[WINDOWS]]
// CHECK: autodiff.add %[[OLD]], %[[TERM]]
func.func @overlapping_tiles(%init: tensor<8xf32>, %tile: tensor<2xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %init) -> tensor<8xf32> {
    %old = tensor.extract_slice %t[%i] [2] [1] : tensor<8xf32> to tensor<2xf32>
    %sum = arith.addf %old, %tile : tensor<2xf32>
    %next = tensor.insert_slice %sum into %t[%i] [2] [1] : tensor<2xf32> into tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  } {autodiff.parallel}
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @recurrence
// CHECK-NOT: scf.forall
func.func @recurrence(%v: f32, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %v) -> f32 {
    %twice = arith.addf %x, %x : f32
    scf.yield %twice : f32
  } {autodiff.parallel}
  return %r : f32
}
