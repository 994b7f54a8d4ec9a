// The log likelihood of 10,000 points under 25 Gaussians, each with a factor of its precision.

!points = tensor<10000x20xf64>
!offsets = tensor<25x10000x20xf64>
!scores = tensor<25x10000xf64>

func.func @loss(%x: !points, %weights: tensor<25x1xf64>, %means: tensor<25x1x20xf64>,
                %factors: tensor<25x20x20xf64>) -> tensor<f64> {
  %0 = autodiff.sub %x, %means : !points, tensor<25x1x20xf64>
  %1 = autodiff.matmul %0, %factors : !offsets, tensor<25x20x20xf64>
  %2 = autodiff.square %1 : !offsets
  %3 = autodiff.reduce_sum %2, axes = [2] : !offsets
  %4 = autodiff.sub %weights, %3 : tensor<25x1xf64>, !scores
  %5 = autodiff.logsumexp %4, axes = [0] : !scores
  %loss = autodiff.reduce_mean %5 : tensor<10000xf64>
  return %loss : tensor<f64>
}
