// RUN: autodiff-opt %s --convert-autodiff-to-kernel --canonicalize --cse | FileCheck %s

!any = tensor<?xf32>

// CHECK-LABEL: @broadcast_is_an_index
// CHECK-DAG: %[[N:.*]] = tensor.dim %arg0
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg1
// CHECK: %[[BOTH:.*]] = arith.select %{{.*}}, %[[M]], %[[N]]
// CHECK: ad_kernel.check %{{.*}}, "'autodiff.add' op cannot broadcast shapes [{}] and [{}]"(%[[N]], %[[M]])
// CHECK: ad_kernel.nest (%[[I:.*]]) in (%[[BOTH]])
// CHECK: %[[AT:.*]] = ad_kernel.broadcast_index %[[I]] from %[[BOTH]] to %[[N]]
// CHECK: tensor.extract %arg0[%[[AT]]]
// CHECK-NOT: ad_kernel.nest
func.func @broadcast_is_an_index(%x: !any, %y: !any) -> !any {
  %0 = autodiff.add %x, %y : !any
  return %0 : !any
}

// CHECK-LABEL: @order_and_nesting_do_not_matter
// CHECK: ad_kernel.check
// CHECK: ad_kernel.nest {{.*}} in (%[[XY:[^)]*]])
// CHECK-NOT: ad_kernel.check
// CHECK: ad_kernel.nest {{.*}} in (%[[XY]])
// CHECK: ad_kernel.check
// CHECK: ad_kernel.nest {{.*}} in (%[[XYZ:[^)]*]])
// CHECK: ad_kernel.check
// CHECK: ad_kernel.nest
// CHECK-NOT: ad_kernel.check
// CHECK: ad_kernel.nest {{.*}} in (%[[XYZ]])
// CHECK-NOT: ad_kernel.check
// CHECK: ad_kernel.nest {{.*}} in (%[[XYZ]])
func.func @order_and_nesting_do_not_matter(%x: !any, %y: !any, %z: !any) -> (!any, !any, !any) {
  %xy = autodiff.add %x, %y : !any
  %yx = autodiff.sub %y, %x : !any
  %xy_z = autodiff.mul %xy, %z : !any
  %zy = autodiff.add %z, %y : !any
  %x_zy = autodiff.div %x, %zy : !any
  %again = autodiff.mul %y, %x_zy : !any
  return %yx, %xy_z, %again : !any, !any, !any
}

// CHECK-LABEL: @sum_to_shape
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK: %[[SUM:.*]] = ad_kernel.nest {{.*}} in (%[[BOTH:[^)]*]])
// CHECK-NOT: ad_kernel.check
// CHECK: %[[ZEROS:.*]] = tensor.splat %{{.*}}[%[[N]]]
// CHECK-NEXT: %[[SUMMED:.*]] = ad_kernel.nest (%[[I:.*]]) in (%[[BOTH]]) outs(%[[DEST:.*]] = %[[ZEROS]]
// CHECK: %[[AT:.*]] = ad_kernel.broadcast_index %[[I]] from %[[BOTH]] to %[[N]]
// CHECK: ad_kernel.store addf %{{.*}}, %[[DEST]][%[[AT]]]
// CHECK-NOT: ad_kernel
// CHECK: return %[[SUMMED]], %[[SUM]]
func.func @sum_to_shape(%x: !any, %y: !any) -> (!any, !any) {
  %sum = autodiff.add %x, %y : !any
  %difference = autodiff.sub %y, %x : !any
  %small = autodiff.shape_of %x : !any
  %same = autodiff.shape_of %difference : !any
  %0 = autodiff.sum_to_shape %sum, %small : !any, tensor<1xi64>
  %1 = autodiff.sum_to_shape %sum, %same : !any, tensor<1xi64>
  return %0, %1 : !any, !any
}

// CHECK-LABEL: @a_check_makes_extents_one_value
// CHECK: ad_kernel.check {{.*}} cannot multiply
// CHECK-NOT: ad_kernel.check
// CHECK-NOT: ad_kernel.broadcast_index
// CHECK: return
func.func @a_check_makes_extents_one_value(%x: !any, %y: !any) -> (tensor<f32>, !any) {
  %0 = autodiff.matmul %x, %y : !any
  %1 = autodiff.mul %x, %y : !any
  return %0, %1 : tensor<f32>, !any
}

// CHECK-LABEL: @a_branch_keeps_its_checks
// CHECK: scf.if
// CHECK: ad_kernel.check {{.*}} cannot multiply
// CHECK: ad_kernel.check {{.*}} cannot broadcast
// CHECK: ad_kernel.broadcast_index
func.func @a_branch_keeps_its_checks(%x: !any, %y: !any, %taken: i1) -> !any {
  scf.if %taken {
    %0 = autodiff.matmul %x, %y : !any
  }
  %1 = autodiff.mul %x, %y : !any
  return %1 : !any
}

// CHECK-LABEL: @dim_sees_through_ops
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK-NEXT: return %[[N]]
func.func @dim_sees_through_ops(%x: !any) -> index {
  %c0 = arith.constant 0 : index
  %0 = autodiff.exp %x : !any
  %1 = tensor.dim %0, %c0 : !any
  return %1 : index
}

// CHECK-LABEL: @written_type_is_checked
// CHECK: ad_kernel.check {{.*}} gives shape [{}], which does not match the written shape [3]"
func.func @written_type_is_checked(%x: !any) -> tensor<3xf32> {
  %0 = autodiff.exp %x : !any -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// Types that hide a mismatch give a check that fails, and valid IR.
// CHECK-LABEL: @hidden_mismatch
// CHECK: ad_kernel.check %false, {{.*}} gives shape [2]
func.func @hidden_mismatch(%x: tensor<2xf32>) -> tensor<3xf32> {
  %0 = autodiff.exp %x : tensor<2xf32> -> !any
  %1 = autodiff.exp %0 : !any -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
