// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @shape_of_unknown_length(%x: tensor<2x3xf32>, %y: tensor<?xi64>) {
  // expected-error @below {{expects a shape of type tensor<Nxi64> with a static N}}
  autodiff.reshape %x, %y : tensor<2x3xf32>, tensor<?xi64>
  return
}

// -----

func.func @shape_of_i32(%x: tensor<2x3xf32>, %y: tensor<2xi32>) {
  // expected-error @below {{expects a shape of type tensor<Nxi64>}}
  autodiff.reshape %x, %y : tensor<2x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @shape_too_long(%x: tensor<2x3xf32>, %y: tensor<4000000000xi64>) {
  // expected-error @below {{takes a shape of at most 64 extents}}
  autodiff.broadcast_to %x, %y : tensor<2x3xf32>, tensor<4000000000xi64>
  return
}

// -----

func.func @negative_extent(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<[-1, 3]> : tensor<2xi64>
  // expected-error @below {{shape [-1, 3] has a negative extent}}
  autodiff.broadcast_to %x, %shape : tensor<2x3xf32>, tensor<2xi64>
  return
}

// -----

func.func @broadcast_to_lower_rank(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<3> : tensor<1xi64>
  // expected-error @below {{shape [2, 3] does not broadcast to [3]}}
  autodiff.broadcast_to %x, %shape : tensor<2x3xf32>, tensor<1xi64>
  return
}

// -----

func.func @sum_to_other_extent(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<2> : tensor<1xi64>
  // expected-error @below {{shape [2] does not broadcast to [2, 3]}}
  autodiff.sum_to_shape %x, %shape : tensor<2x3xf32>, tensor<1xi64>
  return
}

// -----

func.func @reshape_count(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<[4, 2]> : tensor<2xi64>
  // expected-error @below {{cannot arrange the elements of shape [2, 3] as [4, 2]}}
  autodiff.reshape %x, %shape : tensor<2x3xf32>, tensor<2xi64>
  return
}

// -----

func.func @reshape_remainder(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<[4, -1]> : tensor<2xi64>
  // expected-error @below {{cannot arrange the elements of shape [2, 3] as [4, -1]}}
  autodiff.reshape %x, %shape : tensor<2x3xf32>, tensor<2xi64>
  return
}

// -----

func.func @reshape_two_wildcards(%x: tensor<2x3xf32>) {
  %shape = arith.constant dense<-1> : tensor<2xi64>
  // expected-error @below {{shape [-1, -1] has more than one -1}}
  autodiff.reshape %x, %shape : tensor<2x3xf32>, tensor<2xi64>
  return
}

// -----

func.func @reshape_ambiguous_wildcard(%x: tensor<0xf32>) {
  %shape = arith.constant dense<[0, -1]> : tensor<2xi64>
  // expected-error @below {{cannot arrange the elements of shape [0] as [0, -1]}}
  autodiff.reshape %x, %shape : tensor<0xf32>, tensor<2xi64>
  return
}

// -----

func.func @reshape_count_overflows(%x: tensor<0xf32>) {
  %shape = arith.constant dense<4294967296> : tensor<2xi64>
  // expected-error @below {{cannot arrange the elements of shape [0]}}
  autodiff.reshape %x, %shape : tensor<0xf32>, tensor<2xi64>
  return
}

// -----

func.func @iota_axis(%shape: tensor<0xi64>) {
  // expected-error @below {{axis 0 is out of range for rank 0}}
  autodiff.iota %shape, axis = 0 : tensor<0xi64> to f32
  return
}

// -----

func.func @gradient_args_mismatch() {
  %a = arith.constant dense<2> : tensor<1xi64>
  %b = arith.constant dense<3> : tensor<1xi64>
  // expected-error @below {{cannot broadcast shapes [2] and [3]}}
  autodiff.broadcast_gradient_args %a, %b : tensor<1xi64>
  return
}

// -----

func.func @shape_of_unranked(%x: tensor<*xf32>) {
  // expected-error @below {{needs to know the rank}}
  autodiff.shape_of %x : tensor<*xf32>
  return
}

// -----

func.func @short_permutation(%x: tensor<2x3xf32>) {
  // expected-error @below {{expects a permutation of 2 axes, but got 1}}
  autodiff.transpose %x, permutation = [0] : tensor<2x3xf32>
  return
}

// -----

func.func @repeated_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{names axis 1 twice}}
  autodiff.transpose %x, permutation = [1, -1] : tensor<2x3xf32>
  return
}

// -----

func.func @expand_dims_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis 3 is out of range for rank 3}}
  autodiff.expand_dims %x, axis = 3 : tensor<2x3xf32>
  return
}

// -----

func.func @least_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis -9223372036854775808 is out of range for rank 2}}
  autodiff.squeeze %x, axis = -9223372036854775808 : tensor<2x3xf32>
  return
}

// -----

func.func @squeeze_extent(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot squeeze an axis of extent 2}}
  autodiff.squeeze %x, axis = 0 : tensor<2x3xf32>
  return
}

// -----

func.func @zero_step(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot take a step of 0}}
  autodiff.slice %x, axis = 0, step = 0 : tensor<2x3xf32>
  return
}

// -----

func.func @pad_with_a_vector(%x: tensor<2x3xf32>, %y: tensor<1xf32>) {
  // expected-error @below {{pads with a scalar or rank-0 tensor}}
  autodiff.pad %x, %y, low = [0, 0], high = [0, 0] : tensor<2x3xf32>, tensor<1xf32>
  return
}

// -----

func.func @pad_widths(%x: tensor<2x3xf32>, %y: f32) {
  // expected-error @below {{expects one entry of low and of high for each of 2 axes}}
  autodiff.pad %x, %y, low = [0], high = [0, 0] : tensor<2x3xf32>, f32
  return
}

// -----

func.func @pad_removes_too_much(%x: tensor<2x3xf32>, %y: f32) {
  // expected-error @below {{cannot pad an extent of 2 by -2 and -1}}
  autodiff.pad %x, %y, low = [-2, 0], high = [-1, 0] : tensor<2x3xf32>, f32
  return
}

// -----

func.func @pad_overflows(%x: tensor<?xf32>, %y: f32) {
  // expected-error @below {{are too large}}
  autodiff.pad %x, %y, low = [9223372036854775807], high = [1] : tensor<?xf32>, f32
  return
}

// -----

func.func @concat_extents(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) {
  // expected-error @below {{cannot join shapes [2, 3] and [2, 4] along axis 0}}
  autodiff.concat %x, %y, axis = 0 : tensor<2x3xf32>, tensor<2x4xf32>
  return
}

// -----

func.func @concat_ranks(%x: tensor<2x3xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{cannot join shapes [2, 3] and [3] along axis 0}}
  autodiff.concat %x, %y, axis = 0 : tensor<2x3xf32>, tensor<3xf32>
  return
}

// -----

func.func @concat_nothing() {
  // expected-error @below {{needs at least one tensor}}
  // expected-error @below {{failed to infer returned types}}
  "autodiff.concat"() {axis = 0} : () -> tensor<0xf32>
  return
}

// -----

func.func @reverse_twice(%x: tensor<2x3xf32>) {
  // expected-error @below {{names axis 0 twice}}
  autodiff.reverse %x, axes = [0, -2] : tensor<2x3xf32>
  return
}

// -----

func.func @roll_shifts(%x: tensor<2x3xf32>) {
  // expected-error @below {{expects one shift for each of 2 axes, but got 1}}
  autodiff.roll %x, shifts = [1], axes = [0, 1] : tensor<2x3xf32>
  return
}

// -----

func.func @roll_axis(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis 2 is out of range for rank 2}}
  autodiff.roll %x, shifts = [1], axes = [2] : tensor<2x3xf32>
  return
}

// -----

func.func @tile_too_few(%x: tensor<2x3xf32>) {
  // expected-error @below {{expects a multiple for each of 2 axes, but got 1}}
  autodiff.tile %x, multiples = [2] : tensor<2x3xf32>
  return
}

// -----

func.func @tile_negative(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot repeat an axis -1 times}}
  autodiff.tile %x, multiples = [1, -1] : tensor<2x3xf32>
  return
}

// -----

func.func @tile_overflows(%x: tensor<2x3xf32>) {
  // expected-error @below {{cannot repeat an axis 4611686018427387904 times}}
  autodiff.tile %x, multiples = [1, 4611686018427387904] : tensor<2x3xf32>
  return
}
