// The ops that version 1 of the dialect gained after its first release. Never edit or regenerate this folder's files.
func.func private @on_f64(%x: tensor<2x3xf64>, %row: tensor<3xf64>, %matrix: tensor<3x3xf64>, %scalar: f64, %pair: tensor<2xi64>) {
  autodiff.sech %x : tensor<2x3xf64>
  autodiff.ratio %x, %row, %scalar, divisors = 2 : tensor<2x3xf64>, tensor<3xf64>, f64
  autodiff.matmul_to_shape %x, %matrix, %pair, adjoint_b : tensor<2x3xf64>, tensor<3x3xf64>, tensor<2xi64>
  autodiff.lu_permutation %x, %pair : tensor<2x3xf64>, tensor<2xi64>
  return
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %0 = autodiff.ratio %x, %x, %x : f64
  %1 = autodiff.ratio %0, %0, %x, %x, divisors = 1 : f64
  %2 = autodiff.ratio %1, %0, %x, divisors = 1 : f64
  return %0, %1, %2 : f64, f64, f64
}
