// Minus the log marginal likelihood of a Gaussian process on 1024 points.

!points = tensor<1024x8xf64>
!column = tensor<1024x1xf64>
!vector = tensor<1024xf64>
!gram = tensor<1024x1024xf64>

func.func @loss(%x: !points, %y: !column, %scales: tensor<8xf64>) -> tensor<f64> {
  %one_half = arith.constant 0.5 : f64
  %noise = arith.constant 1.0 : f64
  %scaled = autodiff.mul %x, %scales : !points, tensor<8xf64>
  %0 = autodiff.square %scaled : !points
  %1 = autodiff.reduce_sum %0, axes = [1] : !points
  %half = autodiff.mul %1, %one_half : !vector, f64
  %2 = autodiff.expand_dims %half, axis = 1 : !vector
  %3 = autodiff.matmul %scaled, %scaled, adjoint_b : !points
  %4 = autodiff.sub %3, %half : !gram, !vector
  %5 = autodiff.sub %4, %2 : !gram, !column
  %kernel = autodiff.exp %5 : !gram
  %6 = autodiff.diagonal %kernel : !gram
  %7 = autodiff.add %6, %noise : !vector, f64
  %covariance = autodiff.set_diagonal %kernel, %7 : !gram, !vector

  %factor = autodiff.cholesky %covariance : !gram
  %whitened = autodiff.triangular_solve %factor, %y : !gram, !column
  %8 = autodiff.square %whitened : !column
  %9 = autodiff.reduce_sum %8 : !column
  %misfit = autodiff.mul %9, %one_half : tensor<f64>, f64
  %10 = autodiff.diagonal %factor : !gram
  %11 = autodiff.log %10 : !vector
  %volume = autodiff.reduce_sum %11 : !vector
  %loss = autodiff.add %misfit, %volume : tensor<f64>
  return %loss : tensor<f64>
}
