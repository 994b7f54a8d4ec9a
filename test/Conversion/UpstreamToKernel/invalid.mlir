// RUN: autodiff-opt %s --convert-upstream-to-kernel --split-input-file --verify-diagnostics

func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  // expected-error @below {{cannot be compiled for the unranked type 'tensor<*xf32>'}}
  %r = math.exp %x : tensor<*xf32>
  return %r : tensor<*xf32>
}

// -----

func.func @elided() -> tensor<2xf32> {
  // expected-error @below {{the data of the resource '__elided__' was elided}}
  %r = arith.constant dense_resource<__elided__> : tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

func.func @short_resource() -> tensor<3xf32> {
  // expected-error @below {{the resource 'w' has 8 bytes, but 'tensor<3xf32>' needs 12}}
  %r = arith.constant dense_resource<w> : tensor<3xf32>
  return %r : tensor<3xf32>
}
{-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}

// -----

ml_program.global private mutable @state(dense<0.0> : tensor<f32>) : tensor<f32>
func.func @store(%x: tensor<f32>) {
  // expected-error @below {{cannot be compiled, since globals are read-only}}
  ml_program.global_store @state = %x : tensor<f32>
  return
}

// -----

func.func @foreign(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{'tosa.exp' op on tensors cannot be compiled; lower it to linalg}}
  %r = tosa.exp %x : (tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
