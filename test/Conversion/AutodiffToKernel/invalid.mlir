// RUN: autodiff-opt %s --convert-autodiff-to-kernel --verify-diagnostics

func.func private @f(%x: f32) -> f32 {
  %0 = autodiff.stop_gradient %x : f32
  return %0 : f32
}

func.func @request(%x: f32) -> f32 {
  // expected-error @below {{must be expanded first, by --autodiff-reverse}}
  %0:2 = autodiff.grad @f(%x), wrt = [0] : (f32) -> (f32, f32)
  return %0#1 : f32
}
