// RUN: autodiff-opt %s | autodiff-opt | FileCheck %s
// RUN: autodiff-opt %s --mlir-print-op-generic | autodiff-opt | FileCheck %s

// A function's result types show what was inferred. Every op's own syntax is
// read back by every-op.py.

// CHECK-LABEL: @one_type_serves_all_operands
func.func @one_type_serves_all_operands(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  // CHECK: autodiff.add %arg0, %arg0 : tensor<2x?xf32>{{$}}
  %0 = autodiff.add %x, %x : tensor<2x?xf32>, tensor<2x?xf32> -> tensor<2x?xf32>
  return %0 : tensor<2x?xf32>
}

// CHECK-LABEL: @broadcasting
func.func @broadcasting(%x: tensor<?x1x?x1xf32>, %y: tensor<?x4x1xf32>, %s: f32)
    -> (tensor<?x?x4x1xf32>, tensor<?x4x1xi1>, f32) {
  // CHECK: autodiff.mul %arg0, %arg1 : tensor<?x1x?x1xf32>, tensor<?x4x1xf32>{{$}}
  %0 = autodiff.mul %x, %y : tensor<?x1x?x1xf32>, tensor<?x4x1xf32>
  // CHECK: autodiff.lt %arg1, %arg2 : tensor<?x4x1xf32>, f32{{$}}
  %1 = autodiff.lt %y, %s : tensor<?x4x1xf32>, f32
  // CHECK: autodiff.exp %arg2 : f32{{$}}
  %2 = autodiff.exp %s : f32
  return %0, %1, %2 : tensor<?x?x4x1xf32>, tensor<?x4x1xi1>, f32
}

// CHECK-LABEL: @written_types
func.func @written_types(%x: tensor<2x?xf32>) {
  // CHECK: autodiff.neg %arg0 : tensor<2x?xf32> -> tensor<?x3xf32>
  %0 = autodiff.neg %x : tensor<2x?xf32> -> tensor<?x3xf32>
  // CHECK: autodiff.cast %arg0 : tensor<2x?xf32> to i8
  %1 = autodiff.cast %x : tensor<2x?xf32> -> tensor<2x?xi8>
  // CHECK: autodiff.cast %arg0 : tensor<2x?xf32> -> tensor<2x5xcomplex<f64>>
  %2 = autodiff.cast %x : tensor<2x?xf32> -> tensor<2x5xcomplex<f64>>
  return
}

// CHECK-LABEL: @attributes
func.func @attributes(%x: tensor<2x3xf32>)
    -> (tensor<f32>, tensor<2x1xf32>, tensor<2x3xf32>, tensor<2x2xf32>) {
  // CHECK: autodiff.reduce_sum %arg0 : tensor<2x3xf32>{{$}}
  %0 = autodiff.reduce_sum %x : tensor<2x3xf32>
  // CHECK: autodiff.reduce_max %arg0, axes = [-1], keep_dims : tensor<2x3xf32>{{$}}
  %1 = autodiff.reduce_max %x, keep_dims, axes = [-1] : tensor<2x3xf32>
  // CHECK: autodiff.reduce_mean %arg0, axes = [] : tensor<2x3xf32>{{$}}
  %2 = autodiff.reduce_mean %x, axes = [] : tensor<2x3xf32>
  // CHECK: autodiff.matmul %arg0, %arg0, adjoint_b : tensor<2x3xf32>{{$}}
  %3 = autodiff.matmul %x, %x {adjoint_a = false, adjoint_b = true} : tensor<2x3xf32>
  // CHECK: autodiff.nan_to_num %arg0, nan = 1.500000e+00, neginf = -9.000000e+00 :
  %4 = autodiff.nan_to_num %x, nan = 1.5, neginf = -9.0 : tensor<2x3xf32>
  // CHECK: autodiff.softmax %arg0 {test.note = "kept"} :
  %5 = autodiff.softmax %x {test.note = "kept"} : tensor<2x3xf32>
  return %0, %1, %2, %3 : tensor<f32>, tensor<2x1xf32>, tensor<2x3xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: @shapes
func.func @shapes(%x: tensor<?x6xf32>, %y: tensor<4x6xf32>, %n: i64)
    -> (tensor<?x6xf32>, tensor<8x3xf32>, tensor<?x2xi32>) {
  %like = autodiff.shape_of %x : tensor<?x6xf32>
  // CHECK: autodiff.broadcast_to {{.*}} : tensor<4x6xf32>, tensor<2xi64> -> tensor<?x6xf32>
  %0 = autodiff.broadcast_to %y, %like : tensor<4x6xf32>, tensor<2xi64>
  %triples = arith.constant dense<[-1, 3]> : tensor<2xi64>
  %1 = autodiff.reshape %y, %triples : tensor<4x6xf32>, tensor<2xi64>
  %two = arith.constant 2 : i64
  %pairs = tensor.from_elements %n, %two : tensor<2xi64>
  // CHECK: autodiff.iota %{{.*}}, axis = 0 : tensor<2xi64> -> tensor<?x2xi32>
  %2 = autodiff.iota %pairs, axis = 0 : tensor<2xi64> to i32
  return %0, %1, %2 : tensor<?x6xf32>, tensor<8x3xf32>, tensor<?x2xi32>
}

func.func private @f(tensor<3xf32>, i64, f32) -> (f32, i1)

// CHECK-LABEL: @requests
func.func @requests(%x: tensor<3xf32>, %n: i64, %s: f32) {
  // CHECK: autodiff.grad @f(%arg0, %arg1, %arg2), wrt = [2, 0] : (tensor<3xf32>, i64, f32) -> (f32, i1, f32, tensor<3xf32>)
  %0:4 = autodiff.grad @f(%x, %n, %s), wrt = [2, 0]
      : (tensor<3xf32>, i64, f32) -> (f32, i1, f32, tensor<3xf32>)
  // CHECK: autodiff.vjp @f(%arg0, %arg1, %arg2, %arg2), wrt = [0], strong_zero :
  %1:3 = autodiff.vjp @f(%x, %n, %s, %s), wrt = [0], strong_zero
      : (tensor<3xf32>, i64, f32, f32) -> (f32, i1, tensor<?xf32>)
  // CHECK: autodiff.jvp @f(%arg0, %arg1, %arg2, %arg0), wrt = [0] :
  %2:3 = autodiff.jvp @f(%x, %n, %s, %x), wrt = [0]
      : (tensor<3xf32>, i64, f32, tensor<3xf32>) -> (f32, i1, f32)
  return
}
