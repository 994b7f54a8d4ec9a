// RUN: autodiff-opt %s --convert-upstream-to-kernel --split-input-file | FileCheck %s

// CHECK-LABEL: @insert_slice
// CHECK: ad_kernel.check {{.*}} slice from {} to {} is out of range
// CHECK: ad_kernel.nest (%{{.*}}) in (2) outs(%{{.*}} = %arg0 :
// CHECK: ad_kernel.store assign
func.func @insert_slice(%t: tensor<?xf32>, %x: tensor<2xf32>, %i: index) -> tensor<?xf32> {
  %r = tensor.insert_slice %x into %t[%i] [2] [3] : tensor<2xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// Adding to a slice is one nest, which updates the whole in place.
// CHECK-LABEL: @add_to_slice
// CHECK-NOT: tensor.empty
// CHECK: ad_kernel.nest (%{{.*}}) in (2) outs(%{{.*}} = %arg0 :
// CHECK: ad_kernel.store addf
// CHECK-NOT: ad_kernel.nest
func.func @add_to_slice(%t: tensor<?xf32>, %x: tensor<2xf32>, %i: index) -> tensor<?xf32> {
  %old = tensor.extract_slice %t[%i] [2] [1] : tensor<?xf32> to tensor<2xf32>
  %new = arith.addf %old, %x : tensor<2xf32>
  %r = tensor.insert_slice %new into %t[%i] [2] [1] : tensor<2xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: @insert
// CHECK: ad_kernel.check {{.*}} "'tensor.insert' op index {} is out of range for axis 0
// CHECK-NEXT: tensor.insert %arg1 into %arg0[%arg2]
func.func @insert(%t: tensor<?xf32>, %x: f32, %i: index) -> tensor<?xf32> {
  %r = tensor.insert %x into %t[%i] : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// A loop's bounds prove its accesses safe.
// CHECK-LABEL: @proved_in_range
// CHECK-NOT: ad_kernel.check
// CHECK: return
func.func @proved_in_range(%t: tensor<?xf32>, %start: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %t, %c0 : tensor<?xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %start) -> f32 {
    %x = tensor.extract %t[%i] : tensor<?xf32>
    %next = arith.addf %sum, %x : f32
    scf.yield %next : f32
  }
  return %r : f32
}

// -----

// CHECK-LABEL: @cast
// CHECK: ad_kernel.check {{.*}} "'tensor.cast' op gives shape
// CHECK: tensor.cast
func.func @cast(%t: tensor<?xf32>) -> tensor<4xf32> {
  %r = tensor.cast %t : tensor<?xf32> to tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: @collapse
// CHECK-NOT: ad_kernel.nest
// CHECK: ad_kernel.reshape %arg0
func.func @collapse(%t: tensor<?x3xf32>) -> tensor<?xf32> {
  %r = tensor.collapse_shape %t [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-NOT: ml_program
// CHECK-LABEL: @weights
// CHECK: arith.constant dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>
ml_program.global private @w(dense_resource<w> : tensor<2xf32>) : tensor<2xf32>
func.func @weights() -> tensor<2xf32> {
  %r = ml_program.global_load_const @w : tensor<2xf32>
  return %r : tensor<2xf32>
}
{-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}

// -----

// CHECK-LABEL: @forall
// CHECK: scf.for {{.*}} iter_args(%[[T:.*]] = %arg0)
// CHECK: ad_kernel.nest {{.*}} outs(%{{.*}} = %[[T]] :
func.func @forall(%t: tensor<4x2xf32>, %row: tensor<2xf32>) -> tensor<4x2xf32> {
  %r = scf.forall (%i) in (4) shared_outs(%o = %t) -> tensor<4x2xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %o[%i, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<4x2xf32>
    }
  }
  return %r : tensor<4x2xf32>
}
