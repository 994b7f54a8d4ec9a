// Two convolutions with pooling between them, in upstream's named ops.

!images = tensor<16x16x34x34xf32>
!first = tensor<16x32x32x32xf32>
!pooled = tensor<16x32x16x16xf32>
!second = tensor<16x64x14x14xf32>

func.func @loss(%x: !images, %k1: tensor<32x16x3x3xf32>, %k2: tensor<64x32x3x3xf32>) -> tensor<f32> {
  %zeros1 = arith.constant dense<0.0> : !first
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %k1 : !images, tensor<32x16x3x3xf32>)
      outs(%zeros1 : !first) -> !first
  %1 = autodiff.relu %0 : !first

  %window = tensor.empty() : tensor<2x2xf32>
  %zeros2 = arith.constant dense<0.0> : !pooled
  %quarter = arith.constant 0.25 : f32
  %2 = linalg.pooling_nchw_sum {strides = dense<2> : tensor<2xi64>}
      ins(%1, %window : !first, tensor<2x2xf32>) outs(%zeros2 : !pooled) -> !pooled
  %3 = autodiff.mul %2, %quarter : !pooled, f32

  %zeros3 = arith.constant dense<0.0> : !second
  %4 = linalg.conv_2d_nchw_fchw ins(%3, %k2 : !pooled, tensor<64x32x3x3xf32>)
      outs(%zeros3 : !second) -> !second
  %5 = autodiff.relu %4 : !second
  %6 = autodiff.square %5 : !second
  %loss = autodiff.reduce_mean %6 : !second
  return %loss : tensor<f32>
}
