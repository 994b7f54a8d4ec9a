// Elementwise ops on a matrix, a row, a column and a scalar. Each gradient but
// the matrix's is a reduction.

!matrix = tensor<2048x2048xf32>
!row = tensor<1x2048xf32>
!column = tensor<2048x1xf32>

func.func @loss(%x: !matrix, %row: !row, %column: !column, %scalar: tensor<f32>) -> tensor<f32> {
  %0 = autodiff.mul %x, %row : !matrix, !row
  %1 = autodiff.add %0, %column : !matrix, !column
  %2 = autodiff.tanh %1 : !matrix
  %3 = autodiff.mul %x, %scalar : !matrix, tensor<f32>
  %4 = autodiff.sigmoid %3 : !matrix
  %5 = autodiff.mul %2, %4 : !matrix
  %6 = autodiff.square %5 : !matrix
  %loss = autodiff.reduce_mean %6 : !matrix
  return %loss : tensor<f32>
}
