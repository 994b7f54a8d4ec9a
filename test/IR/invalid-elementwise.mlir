// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @mismatched_shapes(%x: tensor<?x3xf32>, %y: tensor<2xf32>) {
  // expected-error @below {{cannot broadcast shapes [?, 3] and [2]}}
  autodiff.add %x, %y : tensor<?x3xf32>, tensor<2xf32>
  return
}

// -----

func.func @empty_does_not_stretch(%x: tensor<0xf32>, %y: tensor<2xf32>) {
  // expected-error @below {{cannot broadcast shapes [0] and [2]}}
  autodiff.mul %x, %y : tensor<0xf32>, tensor<2xf32>
  return
}

// -----

func.func @no_promotion(%x: tensor<2xf32>, %y: f64) {
  // expected-error @below {{mixes elements of type 'f32' and 'f64'; convert one with 'autodiff.cast'}}
  autodiff.add %x, %y : tensor<2xf32>, f64
  return
}

// -----

func.func @sparse_operand_names_the_op_to_use(%x: tensor<2xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>) {
  // expected-error @below {{for a sparse one use 'autodiff.sparse_mul'}}
  autodiff.mul %x, %x : tensor<2xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
  return
}

// -----

func.func @unknown_encoding(%x: tensor<2xf32, "tiled">) {
  // expected-error @below {{does not know the tensor encoding "tiled"}}
  autodiff.exp %x : tensor<2xf32, "tiled">
  return
}

// -----

func.func @wrong_written_extent(%x: tensor<2xf32>) {
  // expected-error @below {{gives 'tensor<2xf32>', which does not match the written type 'tensor<3xf32>'}}
  // expected-error @below {{failed to infer returned types}}
  autodiff.exp %x : tensor<2xf32> -> tensor<3xf32>
  return
}

// -----

func.func @unranked_result(%x: tensor<2xf32>) {
  // expected-error @below {{does not match the written type 'tensor<*xf64>'}}
  // expected-error @below {{failed to infer returned types}}
  autodiff.exp %x : tensor<2xf32> -> tensor<*xf64>
  return
}

// -----

func.func @magnitude_is_real(%x: complex<f32>) {
  // expected-error @below {{gives 'f32', which does not match}}
  // expected-error @below {{failed to infer returned types}}
  autodiff.abs %x : complex<f32> -> complex<f32>
  return
}

// -----

func.func @condition(%x: tensor<2xf32>) {
  // expected-error @below {{expects a condition of i1, but got 'f32'}}
  autodiff.select %x, %x, %x : tensor<2xf32>
  return
}

// -----

func.func @cast_to_unsigned(%x: tensor<2xf32>) {
  // expected-error @below {{cannot make elements of type 'ui8'}}
  autodiff.cast %x : tensor<2xf32> to ui8
  return
}
