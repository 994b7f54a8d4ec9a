// RUN: autodiff-opt %s --convert-upstream-to-kernel=keep-contractions=none --split-input-file | FileCheck %s
// RUN: autodiff-opt %s --convert-upstream-to-kernel --split-input-file | FileCheck %s --check-prefix=KEPT

// CHECK-LABEL: @matmul
// CHECK-SAME: (%[[A:.*]]: tensor<?x?xf32>, %[[B:.*]]: tensor<?x5xf32>, %[[C:.*]]: tensor<?x5xf32>)
// CHECK: ad_kernel.check {{.*}} "'linalg.matmul' op shape mismatch: axis 0 of operand 1
// CHECK: ad_kernel.check {{.*}} "'linalg.matmul' op shape mismatch: axis 0 of operand 2
// CHECK: ad_kernel.nest
// CHECK-NEXT: %[[X:.*]] = tensor.extract %[[A]][%[[I:.*]], %[[K:.*]]]
// CHECK-NEXT: %[[Y:.*]] = tensor.extract %[[B]][%[[K]], %[[J:.*]]]
// CHECK-NEXT: %[[P:.*]] = arith.mulf %[[X]], %[[Y]]
// CHECK-NEXT: ad_kernel.store addf %[[P]], %{{.*}}[%[[I]], %[[J]]]
// KEPT-LABEL: @matmul
// KEPT-COUNT-2: ad_kernel.check
// KEPT: linalg.matmul ins(%arg0, %arg1 :
func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<?x5xf32>, %c: tensor<?x5xf32>) -> tensor<?x5xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x5xf32>) outs(%c : tensor<?x5xf32>) -> tensor<?x5xf32>
  return %r : tensor<?x5xf32>
}

// -----

// CHECK-LABEL: @convolution
// CHECK-NOT: ad_kernel.check
// CHECK: ad_kernel.nest
// CHECK: arith.muli
// CHECK: %[[AT:.*]] = arith.addi
// CHECK-NEXT: %[[X:.*]] = tensor.extract %arg0[%{{.*}}, %{{.*}}, %[[AT]]]
// CHECK-NEXT: %[[W:.*]] = tensor.extract %arg1
// CHECK-NEXT: %[[P:.*]] = arith.mulf %[[X]], %[[W]]
// CHECK-NEXT: ad_kernel.store addf %[[P]]
func.func @convolution(%x: tensor<2x2x7xf64>, %w: tensor<4x2x3xf64>, %y: tensor<2x4x3xf64>) -> tensor<2x4x3xf64> {
  %r = linalg.conv_1d_ncw_fcw {strides = dense<2> : vector<1xi64>}
      ins(%x, %w : tensor<2x2x7xf64>, tensor<4x2x3xf64>) outs(%y : tensor<2x4x3xf64>) -> tensor<2x4x3xf64>
  return %r : tensor<2x4x3xf64>
}

// -----

// Casts leave the product, so that it can reach the GEMM.
// CHECK-LABEL: @mixed_precision
// CHECK-COUNT-2: arith.extf
// CHECK: ad_kernel.nest
// CHECK-NEXT: tensor.extract {{.*}} tensor<3x4xf32>
// CHECK-NEXT: tensor.extract {{.*}} tensor<4x2xf32>
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: ad_kernel.store addf
func.func @mixed_precision(%a: tensor<3x4xf16>, %b: tensor<4x2xf16>, %c: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<3x4xf16>, tensor<4x2xf16>) outs(%c : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @not_associative
// CHECK: ad_kernel.nest {{.*}}ordered = array<i64: 1>
// CHECK: memref.load
// CHECK: math.atan2
// CHECK: ad_kernel.store assign
func.func @not_associative(%x: tensor<3x5xf64>, %y: tensor<3xf64>) -> tensor<3xf64> {
  %r = linalg.reduce { math.atan2 } ins(%x : tensor<3x5xf64>) outs(%y : tensor<3xf64>) dimensions = [1]
  return %r : tensor<3xf64>
}

// -----

// CHECK-LABEL: @lookup
// CHECK: %[[IN:.*]] = arith.cmpi ult
// CHECK: scf.if %[[IN]]
// CHECK-NEXT: tensor.extract %arg0
// CHECK: else
// CHECK-NEXT: arith.constant 0.0
func.func @lookup(%x: tensor<5xf64>, %ids: tensor<3xindex>, %y: tensor<3xf64>) -> tensor<3xf64> {
  %r = linalg.map ins(%ids : tensor<3xindex>) outs(%y : tensor<3xf64>) (%id: index, %old: f64) {
    %v = tensor.extract %x[%id] : tensor<5xf64>
    linalg.yield %v : f64
  }
  return %r : tensor<3xf64>
}

// -----

// CHECK-LABEL: @fill
// CHECK: ad_kernel.check {{.*}} size {} is negative
// CHECK-NEXT: tensor.splat %arg0[%arg1]
// CHECK-NEXT: return
func.func @fill(%v: f32, %n: index) -> tensor<?xf32> {
  %e = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.fill ins(%v : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// CHECK-LABEL: @elementwise
// CHECK: ad_kernel.check {{.*}} "'math.powf' op shape mismatch: axis 0 of operand 1
// CHECK: ad_kernel.nest
// CHECK: math.powf {{.*}} : f32
func.func @elementwise(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = math.powf %x, %y : tensor<?xf32>
  return %r : tensor<?xf32>
}
