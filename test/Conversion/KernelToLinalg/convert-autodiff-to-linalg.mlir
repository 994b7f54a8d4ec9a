// RUN: autodiff-opt %s --convert-autodiff-to-linalg --split-input-file | mlir-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @layer
// CHECK: linalg.fill
// CHECK: %[[P:.*]] = linalg.matmul ins(%arg0, %arg1
// CHECK: linalg.generic {{.*}} ins(%[[P]], %arg2
// CHECK: arith.addf
// CHECK: linalg.transpose {{.*}} permutation = [1, 0]
func.func @layer(%x: tensor<3x4xf32>, %w: tensor<4x2xf32>, %b: tensor<2xf32>) -> tensor<2x3xf32> {
  %p = "autodiff.matmul"(%x, %w) : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  %s = "autodiff.add"(%p, %b) : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %t = "autodiff.transpose"(%s) {permutation = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %t : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @adjoint
// CHECK: linalg.contract
func.func @adjoint(%x: tensor<4x3xf32>, %w: tensor<4x2xf32>) -> tensor<3x2xf32> {
  %p = "autodiff.matmul"(%x, %w) {adjoint_a = true} : (tensor<4x3xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  return %p : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @column_sums
// CHECK: linalg.generic {{.*}} iterator_types = ["reduction", "parallel"]} ins(%arg0 : tensor<?x4xf32>)
func.func @column_sums(%x: tensor<?x4xf32>) -> tensor<4xf32> {
  %s = "autodiff.reduce_sum"(%x) {axes = array<i64: 0>} : (tensor<?x4xf32>) -> tensor<4xf32>
  return %s : tensor<4xf32>
}

// -----

// CHECK-LABEL: @slices
// CHECK-NOT: linalg.generic
// CHECK: %[[S:.*]] = tensor.extract_slice %arg0[1] [3] [2]
// CHECK-NOT: linalg.generic
// CHECK: tensor.insert_slice %[[S]] into %{{.*}}[0] [3] [1]
// CHECK-NOT: linalg.generic
// CHECK: tensor.insert_slice %arg0 into %{{.*}}[3] [7] [1]
// CHECK: tensor.expand_shape
func.func @slices(%x: tensor<7xf32>) -> tensor<5x2xf32> {
  %s = "autodiff.slice"(%x) {axis = 0, start = 1, step = 2} : (tensor<7xf32>) -> tensor<3xf32>
  %c = "autodiff.concat"(%s, %x) {axis = 0} : (tensor<3xf32>, tensor<7xf32>) -> tensor<10xf32>
  %shape = arith.constant dense<[5, 2]> : tensor<2xi64>
  %r = "autodiff.reshape"(%c, %shape) : (tensor<10xf32>, tensor<2xi64>) -> tensor<5x2xf32>
  return %r : tensor<5x2xf32>
}

// -----

// CHECK-LABEL: @gather
// CHECK: %[[ALL:.*]] = linalg.generic {{.*}} ["reduction"]}
// CHECK: %[[FITS:.*]] = tensor.extract %[[ALL]][]
// CHECK-NEXT: cf.assert %[[FITS]], "'autodiff.gather' op index ? is out of range for extent 5"
// CHECK: linalg.generic
// CHECK-NOT: cf.assert
// CHECK: tensor.extract %arg0
func.func @gather(%x: tensor<5xf32>, %i: tensor<3xi64>) -> tensor<3xf32> {
  %r = "autodiff.gather"(%x, %i) : (tensor<5xf32>, tensor<3xi64>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}

// -----

// Linalg cannot say a store at a computed place, or a conditional one.
// CHECK-LABEL: @scatter
// CHECK: cf.assert %{{.*}}, "place ? is beyond 5"
// CHECK: scf.for {{.*}} iter_args(%[[T:.*]] = %arg0)
// CHECK: scf.if
// CHECK: tensor.extract %[[T]]
// CHECK: %[[NEW:.*]] = tensor.insert %{{.*}} into %[[T]]
// CHECK: scf.yield %[[NEW]]
// CHECK: else
// CHECK: scf.yield %[[T]]
func.func @scatter(%x: tensor<5xf32>, %places: tensor<3xindex>, %v: f32, %wanted: tensor<3xi1>) -> tensor<5xf32> {
  %five = arith.constant 5 : index
  %r = ad_kernel.nest (%i) in (3) outs(%d = %x : tensor<5xf32>) {
    %place = tensor.extract %places[%i] : tensor<3xindex>
    %fits = arith.cmpi ult, %place, %five : index
    ad_kernel.check %fits, "place {} is beyond {}" (%place, %five)
    %c = tensor.extract %wanted[%i] : tensor<3xi1>
    scf.if %c {
      ad_kernel.store addf %v, %d[%place] : memref<5xf32>
    }
  }
  return %r : tensor<5xf32>
}

// -----

// Other back ends do not promise that this reads 0.
// CHECK-LABEL: @lookup
// CHECK: arith.cmpi ult
// CHECK-NEXT: scf.if
// CHECK-NEXT: tensor.extract %arg0
func.func @lookup(%x: tensor<5xf64>, %ids: tensor<3xindex>, %y: tensor<3xf64>) -> tensor<3xf64> {
  %r = linalg.map ins(%ids : tensor<3xindex>) outs(%y : tensor<3xf64>) (%id: index, %old: f64) {
    %v = tensor.extract %x[%id] : tensor<5xf64>
    linalg.yield %v : f64
  }
  return %r : tensor<3xf64>
}

// -----

// CHECK-LABEL: @two_shapes
// CHECK-NEXT: scf.if
func.func @two_shapes(%c: i1, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.select %c, %a, %b : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// Only the loop over the indices is sequential.
// CHECK-LABEL: @scatter_rows
// CHECK: scf.for {{.*}} iter_args(%[[T:.*]] = %arg0)
// CHECK-NOT: scf.for
// CHECK: %[[ROW:.*]] = tensor.extract_slice %[[T]][%[[AT:.*]], 0] [1, 8]
// CHECK: %[[SUM:.*]] = linalg.generic {{.*}} ["parallel"]} {{.*}} outs(%[[ROW]] :
// CHECK: tensor.insert_slice %[[SUM]] into %[[T]][%[[AT]], 0] [1, 8]
func.func @scatter_rows(%x: tensor<5x8xf32>, %at: tensor<3xi64>, %rows: tensor<3x8xf32>) -> tensor<5x8xf32> {
  %r = autodiff.index_add %x, %at, %rows : tensor<5x8xf32>, tensor<3xi64>, tensor<3x8xf32>
  return %r : tensor<5x8xf32>
}

// -----

// CHECK-LABEL: @scan
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: linalg.generic {{.*}} ["parallel"]}
func.func @scan(%x: tensor<?x6xf64>) -> tensor<?x6xf64> {
  %r = autodiff.cumsum %x, axis = 1 : tensor<?x6xf64>
  return %r : tensor<?x6xf64>
}

// -----

// CHECK: affine_map<(d0, d1) -> (d0 + d1)>
// CHECK-LABEL: @sum_of_a_broadcast
// CHECK-NOT: scf.for
// CHECK: linalg.generic {{.*}} ["parallel", "reduction"]} ins(%arg0,
func.func @sum_of_a_broadcast(%x: tensor<?xf64>, %shape: tensor<1xi64>) -> tensor<?xf64> {
  %r = autodiff.sum_to_shape %x, %shape : tensor<?xf64>, tensor<1xi64> -> tensor<?xf64>
  return %r : tensor<?xf64>
}

// -----

// The gradient reads the padded cotangent at a sum of loops, and writes each element once.
// CHECK-DAG: #[[IMAGE:.*]] = affine_map<(d0, d1) -> (d0 + d1)>
// CHECK-DAG: #[[OUTPUT:.*]] = affine_map<(d0, d1) -> (d0)>
// CHECK-LABEL: @input_gradient
// CHECK: %[[PADDED:.*]] = tensor.insert_slice %arg2 into %{{.*}}[2] [6] [1] : tensor<6xf32> into tensor<10xf32>
// CHECK: linalg.generic {indexing_maps = [{{.*}}#[[IMAGE]], {{.*}}#[[OUTPUT]]], iterator_types = ["parallel", "reduction"]} ins({{.*}}%[[PADDED]]
func.func private @convolve(%x: tensor<8xf32>, %w: tensor<3xf32>) -> tensor<6xf32> {
  %zeros = arith.constant dense<0.0> : tensor<6xf32>
  %r = linalg.conv_1d ins(%x, %w : tensor<8xf32>, tensor<3xf32>) outs(%zeros : tensor<6xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}
func.func @input_gradient(%x: tensor<8xf32>, %w: tensor<3xf32>, %dy: tensor<6xf32>) -> tensor<8xf32> {
  %y, %dx = "autodiff.vjp"(%x, %w, %dy) {callee = @convolve, wrt = array<i64: 0>}
      : (tensor<8xf32>, tensor<3xf32>, tensor<6xf32>) -> (tensor<6xf32>, tensor<8xf32>)
  return %dx : tensor<8xf32>
}

// -----

// Only the factorization searches for pivots.
// CHECK-LABEL: @factored_once
// CHECK: arith.maximumf
// CHECK-NOT: arith.maximumf
// CHECK-NOT: call
func.func @factored_once(%a: tensor<4x4xf32>, %b: tensor<4x1xf32>) -> (tensor<4x1xf32>, tensor<f32>) {
  %x = autodiff.solve %a, %b : tensor<4x4xf32>, tensor<4x1xf32>
  %d = autodiff.det %a : tensor<4x4xf32>
  return %x, %d : tensor<4x1xf32>, tensor<f32>
}
