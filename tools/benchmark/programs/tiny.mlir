func.func @tiny(%x: tensor<4xf64>) -> tensor<f64> {
  %0 = autodiff.tanh %x : tensor<4xf64>
  %1 = autodiff.mul %0, %x : tensor<4xf64>
  %2 = autodiff.reduce_sum %1 : tensor<4xf64>
  return %2 : tensor<f64>
}
