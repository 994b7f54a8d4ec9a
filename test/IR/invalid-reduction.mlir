// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @axis_out_of_range(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis 2 is out of range for rank 2}}
  autodiff.reduce_sum %x, axes = [2] : tensor<2x3xf32>
  return
}

// -----

func.func @repeated_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{names axis 0 twice}}
  autodiff.reduce_mean %x, axes = [0, -2] : tensor<2x3xf32>
  return
}

// -----

func.func @scalar(%x: f32) {
  // expected-error @below {{expects a tensor, but got 'f32'}}
  autodiff.reduce_sum %x : f32
  return
}

// -----

func.func @largest_of_nothing(%x: tensor<2x0xf32>) {
  // expected-error @below {{has no value for axis 1, which is empty}}
  autodiff.reduce_max %x : tensor<2x0xf32>
  return
}

// -----

func.func @position_in_nothing(%x: tensor<2x0xf32>) {
  // expected-error @below {{has no value for axis 1, which is empty}}
  autodiff.argmax %x, axis = -1 : tensor<2x0xf32>
  return
}

// -----

func.func @softmax_of_rank_0(%x: tensor<f32>) {
  // expected-error @below {{axis -1 is out of range for rank 0}}
  autodiff.softmax %x : tensor<f32>
  return
}

// -----

func.func @cumsum_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis -3 is out of range for rank 2}}
  autodiff.cumsum %x, axis = -3 : tensor<2x3xf32>
  return
}
