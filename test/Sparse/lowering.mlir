// RUN: autodiff-opt %s --autodiff-reverse=entry=f --autodiff-decompose \
// RUN:   --convert-autodiff-to-kernel=sparse-products=transpose --ad-simplify | FileCheck %s

// The two gradients of a product share one pass over the entries.
// RUN: autodiff-opt %s --autodiff-reverse=entry=f --autodiff-decompose \
// RUN:   --convert-autodiff-to-kernel=sparse-products=transpose | FileCheck %s --check-prefix=SHARED
// SHARED-LABEL: @f_grad
// SHARED: %{{.*}}:2 = ad_kernel.nest
// SHARED-NEXT: %{{.*}}, %[[LENGTH:.*]] = ad_kernel.sparse_row
// SHARED-NEXT: ad_kernel.nest (%{{.*}}, %{{.*}}) in (%[[LENGTH]], 2)
// SHARED: ad_kernel.store {{.*}}exclusive

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!matrix = tensor<8x8xf32, #CSR>

// One transposition, before the loops, serves every product.
// CHECK-LABEL: @f_grad
// CHECK: ad_kernel.library "autodiffRtTransposePattern"
// CHECK: scf.for
// CHECK-NOT: ad_kernel.library
// CHECK: return
func.func @f(%a: !matrix, %x: tensor<8x2xf32>) -> tensor<f32> {
  %0 = autodiff.sparse_matmul %a, %x, adjoint_a : !matrix, tensor<8x2xf32>
  %1 = autodiff.sparse_matmul %a, %0 : !matrix, tensor<8x2xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %2 = scf.for %i = %c0 to %c5 step %c1 iter_args(%y = %1) -> tensor<8x2xf32> {
    %3 = autodiff.sparse_matmul %a, %y : !matrix, tensor<8x2xf32>
    scf.yield %3 : tensor<8x2xf32>
  }
  %4 = autodiff.reduce_sum %2 : tensor<8x2xf32>
  return %4 : tensor<f32>
}

// With a vector, the adjoint scatters and needs no transposition.
// RUN: autodiff-opt %s --autodiff-reverse=entry=g --autodiff-decompose \
// RUN:   --convert-autodiff-to-kernel=sparse-products=transpose --ad-simplify | FileCheck %s --check-prefix=VECTOR
// VECTOR-LABEL: @g_grad
// VECTOR-NOT: autodiffRtTransposePattern
// VECTOR: return
func.func @g(%a: !matrix, %x: tensor<8xf32>) -> tensor<f32> {
  %0 = autodiff.sparse_matmul %a, %x : !matrix, tensor<8xf32>
  %1 = autodiff.reduce_sum %0 : tensor<8xf32>
  return %1 : tensor<f32>
}

// For a GPU, every product runs over the entries, whose work is balanced.
// RUN: autodiff-opt %s --autodiff-decompose --convert-autodiff-to-kernel=sparse-products=entries --ad-simplify \
// RUN:   | FileCheck %s --check-prefix=ENTRIES
// ENTRIES-LABEL: @g
// ENTRIES: ad_kernel.nest (%[[ENTRY:[^,]*]]) in (%{{.*}}) outs(%[[Y:.*]] = %{{.*}} : tensor<8xf32>)
// ENTRIES-NOT: ad_kernel.sparse_row
// ENTRIES: ad_kernel.store addf %{{.*}}, %[[Y]]

// A factor whose rows are gathered is first copied so that they are contiguous. That copy is not inlined.
// RUN: autodiff-opt %s --autodiff-decompose --convert-autodiff-to-kernel=sparse-products=transpose --ad-simplify \
// RUN:   --ad-inline-maps --ad-choose-layouts | FileCheck %s --check-prefix=LAYOUT
// LAYOUT-LABEL: @sampled
// LAYOUT: %[[COPY:.*]] = ad_kernel.nest {{.*}} in (8, 32)
// LAYOUT: ad_kernel.store assign {{.*}} {ad_kernel.relayout} : memref<8x32xf32>
// LAYOUT: tensor.extract %[[COPY]]
func.func @sampled(%like: !matrix, %a: tensor<8x32xf32>, %b: tensor<32x8xf32>) -> tensor<?xf32> {
  %0 = autodiff.sddmm %like, %a, %b : !matrix, tensor<8x32xf32>, tensor<32x8xf32>
  %1 = autodiff.sparse_values %0 : !matrix
  return %1 : tensor<?xf32>
}
