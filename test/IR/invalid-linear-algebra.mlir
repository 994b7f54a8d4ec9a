// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @inner_extents(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot multiply shapes [2, 3] and [2, 3]: inner extents 3 and 2 differ}}
  autodiff.matmul %x, %x : tensor<2x3xf32>
  return
}

// -----

func.func @inner_axis_does_not_broadcast(%x: tensor<2x3xf32>, %y: tensor<1xf32>) {
  // expected-error @below {{inner extents 3 and 1 differ}}
  autodiff.matmul %x, %y : tensor<2x3xf32>, tensor<1xf32>
  return
}

// -----

func.func @batch(%x: tensor<2x4x4xf32>, %y: tensor<3x4x4xf32>) {
  // expected-error @below {{cannot broadcast shapes [2] and [3]}}
  autodiff.matmul %x, %y : tensor<2x4x4xf32>, tensor<3x4x4xf32>
  return
}

// -----

func.func @rank_0(%x: tensor<f32>) {
  // expected-error @below {{for a rank-0 tensor use 'autodiff.mul'}}
  autodiff.matmul %x, %x : tensor<f32>
  return
}

// -----

func.func @adjoint_of_a_vector(%x: tensor<3xf32>) {
  // expected-error @below {{cannot take the adjoint of a vector}}
  autodiff.matmul %x, %x, adjoint_b : tensor<3xf32>
  return
}
