// RUN: autodiff-opt %s --convert-autodiff-to-linalg --verify-diagnostics | FileCheck %s
// RUN: autodiff-opt %s --convert-autodiff-to-linalg='checks=false expand-math runtime-calls sort-scatters widen-sums=false' \
// RUN:   | FileCheck %s --check-prefix=OTHER --implicit-check-not=math.erfc --implicit-check-not=f64

// CHECK-LABEL: @checks
// CHECK: cf.assert %{{.*}}, "'autodiff.add' op cannot broadcast
// OTHER-LABEL: @checks
// OTHER-NOT: cannot broadcast
// OTHER: cf.assert %arg2, "the caller's own"
func.func @checks(%x: tensor<?xf32>, %y: tensor<?xf32>, %ok: i1) -> tensor<?xf32> {
  %r = autodiff.add %x, %y : tensor<?xf32>, tensor<?xf32>
  cf.assert %ok, "the caller's own"
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @math
// CHECK: math.erfc
// OTHER-LABEL: @math
// OTHER: math.fma
func.func @math(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = math.erfc %x : tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @long_sum
// CHECK: arith.addf {{.*}} : f64
func.func @long_sum(%x: tensor<5000xf32>) -> tensor<f32> {
  %r = autodiff.reduce_sum %x : tensor<5000xf32>
  return %r : tensor<f32>
}

// CHECK-LABEL: @scatter
// CHECK: tensor.insert
// OTHER-LABEL: @scatter
// OTHER: math.ctlz
// OTHER-NOT: tensor.insert
func.func @scatter(%x: tensor<8xi32>, %at: tensor<?xi64>, %terms: tensor<?xi32>) -> tensor<8xi32> {
  %r = autodiff.index_add %x, %at, %terms : tensor<8xi32>, tensor<?xi64>, tensor<?xi32>
  return %r : tensor<8xi32>
}

// CHECK-LABEL: @routine
// CHECK-NOT: call
// OTHER-LABEL: @routine
// OTHER: call @autodiffRtCholesky.tensors({{.*}} -> tensor<4x4xf32>
func.func @routine(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = autodiff.cholesky %a : tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// CHECK-LABEL: @collective
// CHECK: call @autodiffRtAllReduce.tensors({{.*}} -> tensor<4xf32>
func.func @collective(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-remark @below {{this stays a call of the runtime (autodiffRtAllReduce)}}
  %r = autodiff.all_reduce %x : tensor<4xf32>
  return %r : tensor<4xf32>
}
