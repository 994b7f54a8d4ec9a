// RUN: autodiff-opt %s --convert-autodiff-to-kernel --canonicalize | FileCheck %s

// CHECK-LABEL: @scalars_need_no_nest
// CHECK-NEXT: %[[EXP:.*]] = math.exp %arg0 : f64
// CHECK-NEXT: %[[ALL:.*]] = tensor.splat %[[EXP]] : tensor<2x3xf64>
// CHECK-NEXT: return %[[ALL]]
func.func @scalars_need_no_nest(%x: f64) -> tensor<2x3xf64> {
  %shape = arith.constant dense<[2, 3]> : tensor<2xi64>
  %0 = autodiff.broadcast_to %x, %shape : f64, tensor<2xi64>
  %1 = autodiff.exp %0 : tensor<2x3xf64>
  return %1 : tensor<2x3xf64>
}

// CHECK-LABEL: @halves_compute_in_f32
// CHECK: ad_kernel.nest
// CHECK: arith.extf %{{.*}} : bf16 to f32
// CHECK: math.tanh %{{.*}} : f32
// CHECK: arith.truncf %{{.*}} : f32 to bf16
// CHECK: ad_kernel.store addf %{{.*}} : memref<f32>
func.func @halves_compute_in_f32(%x: tensor<8xbf16>) -> tensor<bf16> {
  %0 = autodiff.tanh %x : tensor<8xbf16>
  %1 = autodiff.reduce_sum %0 : tensor<8xbf16>
  return %1 : tensor<bf16>
}

// CHECK-LABEL: @reduction_follows_its_operand
// CHECK: ad_kernel.nest (%[[I:.*]], %[[J:.*]]) in (2, 3)
// CHECK-NEXT: %[[X:.*]] = tensor.extract %arg0[%[[I]], %[[J]]]
// CHECK-NEXT: ad_kernel.store maximumf %[[X]], %{{.*}}[%c0, %[[J]]]
func.func @reduction_follows_its_operand(%x: tensor<2x3xf32>) -> tensor<1x3xf32> {
  %0 = autodiff.reduce_max %x, axes = [0], keep_dims : tensor<2x3xf32>
  return %0 : tensor<1x3xf32>
}

// CHECK-LABEL: @softmax_has_one_exponential
// CHECK: math.exp
// CHECK-NOT: math.exp
// CHECK: return
func.func @softmax_has_one_exponential(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = autodiff.softmax %x : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @matmul_is_one_contraction
// CHECK: ad_kernel.nest (%[[B:.*]], %[[I:.*]], %[[K:.*]], %[[J:.*]]) in (5, 2, 3, 4)
// CHECK-NEXT: %[[X:.*]] = tensor.extract %arg0[%[[B]], %[[K]], %[[I]]]
// CHECK-NEXT: %[[Y:.*]] = tensor.extract %arg1[%[[K]], %[[J]]]
// CHECK-NEXT: %[[XY:.*]] = arith.mulf %[[X]], %[[Y]]
// CHECK-NEXT: ad_kernel.store addf %[[XY]], %{{.*}}[%[[B]], %[[I]], %[[J]]]
// CHECK-NOT: ad_kernel.nest
func.func @matmul_is_one_contraction(%a: tensor<5x3x2xf32>, %b: tensor<3x4xf32>) -> tensor<5x2x4xf32> {
  %0 = autodiff.matmul %a, %b, adjoint_a : tensor<5x3x2xf32>, tensor<3x4xf32>
  return %0 : tensor<5x2x4xf32>
}

// CHECK-LABEL: @reshape_copies_nothing
// CHECK-NEXT: ad_kernel.reshape %arg0[] : tensor<2x3xf32> to tensor<6xf32>
// CHECK-NEXT: return
func.func @reshape_copies_nothing(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %shape = arith.constant dense<-1> : tensor<1xi64>
  %0 = autodiff.reshape %x, %shape : tensor<2x3xf32>, tensor<1xi64>
  return %0 : tensor<6xf32>
}

// CHECK-LABEL: @reads_see_through_unit_extents
// CHECK-NOT: ad_kernel.reshape
// CHECK: ad_kernel.nest (%[[I:.*]], %{{.*}}) in (2, 3)
// CHECK: tensor.extract %arg1[%[[I]]]
func.func @reads_see_through_unit_extents(%x: tensor<2x3xf32>, %y: tensor<2xf32>) -> tensor<2x3xf32> {
  %0 = autodiff.expand_dims %y, axis = 1 : tensor<2xf32>
  %1 = autodiff.mul %x, %0 : tensor<2x3xf32>, tensor<2x1xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @scatters_update_their_operand
// CHECK: %[[ADDED:.*]] = ad_kernel.nest {{.*}} = %arg0 : tensor<9x3xf32>) {
// CHECK: ad_kernel.check {{.*}} index {} is out of range for extent 9"
// CHECK: ad_kernel.store addf
// CHECK: ad_kernel.nest {{.*}} = %[[ADDED]] : tensor<9x3xf32>) attributes {ordered = array<i64: 0>}
// CHECK: ad_kernel.store assign
func.func @scatters_update_their_operand(%x: tensor<9x3xf32>, %rows: tensor<2xi64>,
    %lists: tensor<2x1xi32>, %updates: tensor<2x3xf32>) -> tensor<9x3xf32> {
  %0 = autodiff.index_add %x, %rows, %updates : tensor<9x3xf32>, tensor<2xi64>, tensor<2x3xf32>
  %1 = autodiff.scatter_nd %0, %lists, %updates : tensor<9x3xf32>, tensor<2x1xi32>, tensor<2x3xf32>
  return %1 : tensor<9x3xf32>
}
