// The softened potential energy of 2048 masses in space.

!places = tensor<2048x3xf32>
!masses = tensor<2048xf32>
!pairs = tensor<2048x2048xf32>
!offsets = tensor<2048x2048x3xf32>

func.func @loss(%x: !places, %m: !masses) -> tensor<f32> {
  %softening = arith.constant 0.01 : f32
  %0 = autodiff.expand_dims %x, axis = 1 : !places
  %1 = autodiff.sub %0, %x : tensor<2048x1x3xf32>, !places
  %2 = autodiff.square %1 : !offsets
  %3 = autodiff.reduce_sum %2, axes = [2] : !offsets
  %4 = autodiff.add %3, %softening : !pairs, f32
  %5 = autodiff.rsqrt %4 : !pairs
  %6 = autodiff.mul %5, %m : !pairs, !masses
  %7 = autodiff.reduce_sum %6, axes = [1] : !pairs
  %8 = autodiff.mul %7, %m : !masses
  %loss = autodiff.reduce_mean %8 : !masses
  return %loss : tensor<f32>
}
