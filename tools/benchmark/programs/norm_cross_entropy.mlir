// Layer normalization, then cross entropy: row reductions between elementwise ops.

!x = tensor<4096x1024xf32>
!row = tensor<1024xf32>
!column = tensor<4096x1xf32>

func.func @loss(%x: !x, %scale: !row, %bias: !row, %labels: tensor<4096x1xi64>) -> tensor<f32> {
  %epsilon = arith.constant 1.0e-5 : f32
  %mean = autodiff.reduce_mean %x, axes = [-1], keep_dims : !x
  %centered = autodiff.sub %x, %mean : !x, !column
  %0 = autodiff.square %centered : !x
  %variance = autodiff.reduce_mean %0, axes = [-1], keep_dims : !x
  %1 = autodiff.add %variance, %epsilon : !column, f32
  %2 = autodiff.rsqrt %1 : !column
  %3 = autodiff.mul %centered, %2 : !x, !column
  %4 = autodiff.mul %3, %scale : !x, !row
  %scores = autodiff.add %4, %bias : !x, !row

  %5 = autodiff.log_softmax %scores : !x
  %6 = autodiff.take_along_axis %5, %labels, axis = 1 : !x, tensor<4096x1xi64>
  %7 = autodiff.reduce_mean %6 : !column
  %loss = autodiff.neg %7 : tensor<f32>
  return %loss : tensor<f32>
}
