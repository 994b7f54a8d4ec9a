// A perceptron with three layers, and its cross entropy on a batch.

!x = tensor<256x784xf32>
!hidden = tensor<256x512xf32>
!scores = tensor<256x10xf32>

func.func @loss(%x: !x, %labels: tensor<256x1xi64>,
                %w1: tensor<784x512xf32>, %b1: tensor<512xf32>,
                %w2: tensor<512x512xf32>, %b2: tensor<512xf32>,
                %w3: tensor<512x10xf32>, %b3: tensor<10xf32>) -> tensor<f32> {
  %0 = autodiff.matmul %x, %w1 : !x, tensor<784x512xf32>
  %1 = autodiff.add %0, %b1 : !hidden, tensor<512xf32>
  %2 = autodiff.relu %1 : !hidden
  %3 = autodiff.matmul %2, %w2 : !hidden, tensor<512x512xf32>
  %4 = autodiff.add %3, %b2 : !hidden, tensor<512xf32>
  %5 = autodiff.relu %4 : !hidden
  %6 = autodiff.matmul %5, %w3 : !hidden, tensor<512x10xf32>
  %7 = autodiff.add %6, %b3 : !scores, tensor<10xf32>
  %8 = autodiff.log_softmax %7 : !scores
  %9 = autodiff.take_along_axis %8, %labels, axis = 1 : !scores, tensor<256x1xi64>
  %10 = autodiff.reduce_mean %9 : tensor<256x1xf32>
  %loss = autodiff.neg %10 : tensor<f32>
  return %loss : tensor<f32>
}
