// Volume rendering: 8192 rays of 128 samples, each with a density and a colour.

!samples = tensor<8192x128xf32>
!colours = tensor<8192x128x3xf32>
!pixels = tensor<8192x3xf32>

func.func @loss(%density: !samples, %colour: !colours, %target: !pixels) -> tensor<f32> {
  %spacing = arith.constant 0.02 : f32
  %0 = autodiff.softplus %density : !samples
  %depth = autodiff.mul %0, %spacing : !samples, f32
  %through = autodiff.cumsum %depth, axis = 1 : !samples
  %1 = autodiff.neg %through : !samples
  %2 = autodiff.exp %1 : !samples
  %3 = autodiff.expm1 %depth : !samples
  %weights = autodiff.mul %2, %3 : !samples
  %4 = autodiff.expand_dims %weights, axis = 2 : !samples
  %5 = autodiff.sigmoid %colour : !colours
  %6 = autodiff.mul %4, %5 : tensor<8192x128x1xf32>, !colours
  %image = autodiff.reduce_sum %6, axes = [1] : !colours
  %7 = autodiff.sub %image, %target : !pixels
  %8 = autodiff.square %7 : !pixels
  %loss = autodiff.reduce_mean %8 : !pixels
  return %loss : tensor<f32>
}
