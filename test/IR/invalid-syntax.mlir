// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @too_few_operands(%x: f32) {
  // expected-error @below {{expects 2 operands, but got 1}}
  autodiff.add %x : f32
  return
}

// -----

func.func @too_many_types(%x: f32) {
  // expected-error @below {{number of operands and types do not match}}
  autodiff.add %x, %x : f32, f32, f32
  return
}

// -----

func.func @unknown_attribute(%x: tensor<2xf32>) {
  // expected-error @below {{expected an attribute: axes, keep_dims}}
  autodiff.reduce_sum %x, axis = 0 : tensor<2xf32>
  return
}

// -----

func.func @misspelt_generic_attribute(%x: tensor<2xf32>) {
  // expected-error @below {{has no attribute 'axis'; it takes axes, keep_dims}}
  "autodiff.reduce_sum"(%x) {axis = 0} : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @takes_no_attribute(%x: f32) {
  // expected-error @below {{takes no further operand or attribute}}
  autodiff.exp %x, fast : f32
  return
}

// -----

func.func @missing_attribute(%x: tensor<2xf32>) {
  // expected-error @below {{requires attribute 'axis'}}
  autodiff.cumsum %x : tensor<2xf32>
  return
}

// -----

func.func @missing_generic_attribute(%x: tensor<2xf32>) {
  // expected-error @below {{requires attribute 'axis'}}
  "autodiff.cumsum"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @repeated_attribute(%x: tensor<2xf32>) {
  // expected-error @below {{is given "axis" twice}}
  autodiff.cumsum %x, axis = 0 {axis = -1} : tensor<2xf32>
  return
}

// -----

func.func @attribute_of_wrong_type(%x: tensor<2xf32>) {
  // expected-error @below {{attribute 'axis' failed to satisfy constraint: 64-bit integer}}
  autodiff.cumsum %x {axis = "last"} : tensor<2xf32>
  return
}

// -----

func.func @integer_too_large(%x: tensor<2xf32>) {
  // expected-error @below {{integer value too large}}
  autodiff.cumsum %x, axis = 99999999999999999999 : tensor<2xf32>
  return
}

// -----

func.func @no_chosen_type(%x: f32) {
  // expected-error @below {{expected 'to' and an element type, or '->' and a type}}
  autodiff.cast %x : f32 into f64
  return
}

// -----

func.func @tensor_as_chosen_type(%x: tensor<2xf32>) {
  // expected-error @below {{takes an element type after 'to'}}
  autodiff.cast %x : tensor<2xf32> to tensor<2xf64>
  return
}

// -----

func.func @inference_from_a_broken_shape(%x: tensor<2xf32>) {
  // expected-error @below {{requires a single operand}}
  %0 = "autodiff.shape_of"() : () -> tensor<1xi64>
  autodiff.reshape %x, %0 : tensor<2xf32>, tensor<1xi64>
  return
}

// -----

func.func @inference_from_a_broken_constant(%x: tensor<2xf32>) {
  // expected-error @below {{requires attribute 'value'}}
  %0 = "arith.constant"() : () -> i64
  %1 = tensor.from_elements %0 : tensor<1xi64>
  autodiff.reshape %x, %1 : tensor<2xf32>, tensor<1xi64>
  return
}
