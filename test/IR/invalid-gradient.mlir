// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

func.func @no_callee(%x: f32) {
  // expected-error @below {{refers to @nothing, which is not a function}}
  autodiff.grad @nothing(%x), wrt = [0] : (f32) -> (f32, f32)
  return
}

// -----

func.func private @f(tensor<2xf32>, i64) -> tensor<2xf32>
func.func @position_out_of_range(%x: tensor<2xf32>, %n: i64) {
  // expected-error @below {{wrt position -1 is out of range: @f has 2 arguments}}
  autodiff.vjp @f(%x, %n, %x), wrt = [-1] : (tensor<2xf32>, i64, tensor<2xf32>) -> (tensor<2xf32>, i64)
  return
}

// -----

func.func private @f(tensor<2xf32>, i64) -> tensor<2xf32>
func.func @integer_argument(%x: tensor<2xf32>, %n: i64) {
  // expected-error @below {{cannot differentiate in argument 1 of type 'i64'}}
  autodiff.jvp @f(%x, %n, %n), wrt = [1] : (tensor<2xf32>, i64, i64) -> (tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func private @f(tensor<2xf32>, i64) -> tensor<2xf32>
func.func @repeated_position(%x: tensor<2xf32>, %n: i64) {
  // expected-error @below {{wrt names argument 0 twice}}
  autodiff.vjp @f(%x, %n, %x), wrt = [0, 0] : (tensor<2xf32>, i64, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func private @f(tensor<2xf32>, i64) -> tensor<2xf32>
func.func @gradient_of_a_vector(%x: tensor<2xf32>, %n: i64) {
  // expected-error @below {{reduce the result, or use 'autodiff.vjp'}}
  autodiff.grad @f(%x, %n), wrt = [0] : (tensor<2xf32>, i64) -> (tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func private @f(tensor<2xf32>, i64) -> tensor<2xf32>
func.func @missing_cotangent(%x: tensor<2xf32>, %n: i64) {
  // expected-error @below {{its type should be '(tensor<2xf32>, i64, tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)'}}
  autodiff.vjp @f(%x, %n), wrt = [0] : (tensor<2xf32>, i64) -> (tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func private @f(tensor<2xf32>, i64) -> tensor<2xf32>
func.func @misspelt_flag(%x: tensor<2xf32>, %n: i64) {
  // expected-error @below {{has no attribute 'strongzero'}}
  autodiff.vjp @f(%x, %n, %x), wrt = [0] {strongzero} : (tensor<2xf32>, i64, tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @assign_does_not_grow(%x: tensor<1xf32>, %y: tensor<2xf32>) {
  // expected-error @below {{shape [2] does not broadcast to [1]}}
  autodiff.assign %x, %y : tensor<1xf32>, tensor<2xf32>
  return
}

// -----

func.func @expect_shape_does_not_broadcast(%x: tensor<1xf32>) {
  %shape = arith.constant dense<2> : tensor<1xi64>
  // expected-error @below {{the seed: expected shape [2], but got [1]}}
  autodiff.expect_shape %x, %shape, message = "the seed" : tensor<1xf32>, tensor<1xi64>
  return
}
