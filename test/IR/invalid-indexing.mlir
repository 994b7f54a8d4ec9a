// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @float_indices(%x: tensor<2x3xf32>, %y: tensor<1xf32>) {
  // expected-error @below {{expects indices of type i32 or i64, but got 'f32'}}
  autodiff.gather %x, %y : tensor<2x3xf32>, tensor<1xf32>
  return
}

// -----

func.func @scalar_index(%x: tensor<2x3xf32>, %y: i64) {
  // expected-error @below {{expects a tensor, but got 'i64'}}
  autodiff.gather %x, %y : tensor<2x3xf32>, i64
  return
}

// -----

func.func @gather_from_rank_0(%x: tensor<f32>, %y: tensor<1xi64>) {
  // expected-error @below {{axis 0 is out of range for rank 0}}
  autodiff.gather %x, %y : tensor<f32>, tensor<1xi64>
  return
}

// -----

func.func @constant_index(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<[1, -3]> : tensor<2xi64>
  // expected-error @below {{index -3 is out of range for extent 2}}
  autodiff.gather %x, %shape : tensor<2x3xf32>, tensor<2xi64>
  return
}

// -----

func.func @constant_coordinate(%x: tensor<3x2xf32>) {
  %shape = arith.constant dense<2> : tensor<2xi64>
  // expected-error @below {{index 2 is out of range for extent 2}}
  autodiff.gather_nd %x, %shape : tensor<3x2xf32>, tensor<2xi64>
  return
}

// -----

func.func @unknown_coordinates(%x: tensor<2x3xf32>, %y: tensor<4x?xi64>) {
  // expected-error @below {{the number of coordinates, is static}}
  autodiff.gather_nd %x, %y : tensor<2x3xf32>, tensor<4x?xi64>
  return
}

// -----

func.func @too_many_coordinates(%x: tensor<2x3xf32>, %y: tensor<3xi64>) {
  // expected-error @below {{has 3 coordinates for a tensor of rank 2}}
  autodiff.gather_nd %x, %y : tensor<2x3xf32>, tensor<3xi64>
  return
}

// -----

func.func @take_does_not_broadcast(%x: tensor<2x3xf32>, %y: tensor<4x1xi64>) {
  // expected-error @below {{indices of shape [4, 1] do not fit shape [2, 3] off axis 1}}
  autodiff.take_along_axis %x, %y, axis = 1 : tensor<2x3xf32>, tensor<4x1xi64>
  return
}

// -----

func.func @scatter_updates(%x: tensor<2x3xf32>, %y: tensor<4x1xi64>, %z: tensor<4xf32>) {
  // expected-error @below {{expects updates of shape [4, 3], but got [4]}}
  autodiff.scatter_nd %x, %y, %z : tensor<2x3xf32>, tensor<4x1xi64>, tensor<4xf32>
  return
}

// -----

func.func @index_add_updates(%x: tensor<2x3xf32>, %y: tensor<4xi64>, %z: tensor<1x4xf32>) {
  // expected-error @below {{expects updates of shape [2, 4], but got [1, 4]}}
  autodiff.index_add %x, %y, %z, axis = 1 : tensor<2x3xf32>, tensor<4xi64>, tensor<1x4xf32>
  return
}

// -----

func.func @permutation_matrix(%x: tensor<2x2xi32>) {
  // expected-error @below {{expects a vector}}
  autodiff.invert_permutation %x : tensor<2x2xi32>
  return
}

// -----

func.func @depth_type(%x: tensor<2xi64>, %depth: i64) {
  // expected-error @below {{expects a depth of type index, but got 'i64'}}
  autodiff.one_hot %x, %depth : tensor<2xi64>, i64 to f32
  return
}

// -----

func.func @negative_depth(%x: tensor<2xi64>) {
  %depth = arith.constant -1 : index
  // expected-error @below {{depth -1 is negative}}
  autodiff.one_hot %x, %depth : tensor<2xi64>, index to f32
  return
}
