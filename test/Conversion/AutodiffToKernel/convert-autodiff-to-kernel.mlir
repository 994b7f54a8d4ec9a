// DEFINE: %{convert} = autodiff-opt %s --split-input-file --verify-diagnostics --convert-autodiff-to-kernel
// RUN: %{convert} | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: %{convert}='sparse-products=transpose parallel-scans' | FileCheck %s --check-prefixes=CHECK,TUNED
// RUN: %{convert}=sparse-products=upstream | FileCheck %s --check-prefix=UPSTREAM

// An elementwise op becomes a map.
// CHECK-LABEL: @map
// CHECK: ad_kernel.nest (%[[I:.*]]) in (8) outs(%[[D:.*]] = %{{.*}} : tensor<8xf32>)
// CHECK-NEXT: %[[V:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK-NEXT: %[[EXP:.*]] = math.exp %[[V]]
// CHECK-NEXT: ad_kernel.store assign %[[EXP]], %[[D]][%[[I]]]
func.func @map(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = autodiff.exp %x : tensor<8xf32>
  return %r : tensor<8xf32>
}

// Unknown extents are checked, and either may be broadcast at run time.
// CHECK-LABEL: @broadcast
// CHECK: ad_kernel.check {{.*}}broadcast
// CHECK: ad_kernel.nest (%[[I:.*]]) in (%[[N:[^)]*]])
// CHECK: %[[A:.*]] = ad_kernel.broadcast_index %[[I]] from %[[N]]
// CHECK: tensor.extract %arg0[%[[A]]]
// CHECK: %[[B:.*]] = ad_kernel.broadcast_index %[[I]] from %[[N]]
// CHECK: tensor.extract %arg1[%[[B]]]
func.func @broadcast(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = autodiff.add %x, %y : tensor<?xf32>
  return %r : tensor<?xf32>
}

// A running sum is one ordered loop. `parallel-scans` cuts it into independent blocks.
// CHECK-LABEL: @scan
// PLAIN: in (100000) {{.*}} {ordered = array<i64: 0>}
// TUNED: ad_kernel.nest (%{{.*}}, %{{.*}}) in {{.*}} {ordered = array<i64: 1>}
func.func @scan(%x: tensor<100000xf64>) -> tensor<100000xf64> {
  %r = autodiff.cumsum %x, axis = 0 : tensor<100000xf64>
  return %r : tensor<100000xf64>
}

// Upstream's ops are left for another pass.
// CHECK-LABEL: @upstream
// CHECK-NEXT: math.exp %arg0 : tensor<8xf32>
func.func @upstream(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = math.exp %x : tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>

// `sparse-products` chooses how to multiply by an adjoint: by a scatter, by the
// transposed pattern, or by `linalg` on a sparse tensor.
// CHECK-LABEL: @adjoint_product
// PLAIN-NOT: autodiffRtTransposePattern
// PLAIN: ad_kernel.store addf
// TUNED: ad_kernel.library "autodiffRtTransposePattern"
// UPSTREAM: linalg.generic {{.*}} ins(%arg0, %arg1 : tensor<8x8xf32, #sparse>
func.func private @adjoint_product(%a: tensor<8x8xf32, #CSR>, %x: tensor<8x2xf32>) -> tensor<8x2xf32> {
  %r = autodiff.sparse_matmul %a, %x, adjoint_a : tensor<8x8xf32, #CSR>, tensor<8x2xf32>
  return %r : tensor<8x2xf32>
}

// -----

func.func @composite(%a: tensor<3x3xf32>) -> tensor<f32> {
  // expected-error @below {{must be expanded first, by --autodiff-decompose}}
  %r = autodiff.trace %a : tensor<3x3xf32>
  return %r : tensor<f32>
}
