// The digits classifier with batch normalization, trained by several processes,
// each on its share of every batch. parallel.py gives it its data.

!images = tensor<?x64xf32>
!labels = tensor<?x1xi64>
!hidden = tensor<?x96xf32>
!scores = tensor<?x10xf32>
!w1 = tensor<64x96xf32>
!unit = tensor<96xf32>
!w2 = tensor<96x10xf32>
!number = tensor<f32>

func.func private @classify(%normal: !hidden, %w2: !w2) -> !scores {
  %0 = autodiff.relu %normal : !hidden
  %1 = autodiff.matmul %0, %w2 : !hidden, !w2
  %2 = autodiff.log_softmax %1 : !scores
  return %2 : !scores
}

// The log likelihood of this process's images, and the new running statistics.
func.func private @likelihood(%w1: !w1, %scale: !unit, %bias: !unit, %w2: !w2, %mean: !unit,
    %variance: !unit, %images: !images, %labels: !labels) -> (!number, !unit, !unit) {
  %0 = autodiff.matmul %images, %w1 : !images, !w1
  %1:3 = autodiff.sync_batch_norm %0, %scale, %bias, %mean, %variance
      : !hidden, !unit, !unit, !unit, !unit
  %2 = call @classify(%1#0, %w2) : (!hidden, !w2) -> !scores
  %3 = autodiff.take_along_axis %2, %labels, axis = 1 : !scores, !labels
  %4 = autodiff.reduce_sum %3 : tensor<?x1xf32>
  return %4, %1#1, %1#2 : !number, !unit, !unit
}

// %batches[step] lists this process's images of one batch. Returns the digit seen
// in each held-out image, and the last layer's weights.
func.func @main(%images: !images, %labels: !labels, %batches: tensor<?x?xi64>, %held_out: !images,
                %first_w1: !w1, %first_w2: !w2, %rate: f32) -> (tensor<?xi64>, !w2) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : !unit
  %ones = arith.constant dense<1.0> : !unit
  %one = arith.constant 1.0 : f32
  %steps = tensor.dim %batches, %c0 : tensor<?x?xi64>
  %size = tensor.dim %batches, %c1 : tensor<?x?xi64>

  %end:6 = scf.for %i = %c0 to %steps step %c1 iter_args(%w1 = %first_w1, %scale = %ones,
      %bias = %zeros, %w2 = %first_w2, %mean = %zeros, %variance = %ones)
      -> (!w1, !unit, !unit, !w2, !unit, !unit) {
    %batch = tensor.extract_slice %batches[%i, 0] [1, %size] [1, 1] : tensor<?x?xi64> to tensor<?xi64>
    %x = autodiff.gather %images, %batch : !images, tensor<?xi64>
    %y = autodiff.gather %labels, %batch : !labels, tensor<?xi64>
    %own, %next_mean, %next_variance, %d:4 =
        autodiff.grad @likelihood(%w1, %scale, %bias, %w2, %mean, %variance, %x, %y), wrt = [0, 1, 2, 3]
        : (!w1, !unit, !unit, !w2, !unit, !unit, !images, !labels)
        -> (!number, !unit, !unit, !w1, !unit, !unit, !w2)

    // Every process has a copy of the weights, so their gradient is the copies' sum.
    %0 = autodiff.all_reduce %d#0 : !w1
    %1 = autodiff.all_reduce %d#1 : !unit
    %2 = autodiff.all_reduce %d#2 : !unit
    %3 = autodiff.all_reduce %d#3 : !w2
    %4 = autodiff.addcmul %w1, %0, %rate, %one : !w1, !w1, f32, f32
    %5 = autodiff.addcmul %scale, %1, %rate, %one : !unit, !unit, f32, f32
    %6 = autodiff.addcmul %bias, %2, %rate, %one : !unit, !unit, f32, f32
    %7 = autodiff.addcmul %w2, %3, %rate, %one : !w2, !w2, f32, f32
    scf.yield %4, %5, %6, %7, %next_mean, %next_variance : !w1, !unit, !unit, !w2, !unit, !unit
  }

  %0 = autodiff.matmul %held_out, %end#0 : !images, !w1
  %1:3 = autodiff.batch_norm %0, %end#1, %end#2, %end#4, %end#5, training = false
      : !hidden, !unit, !unit, !unit, !unit
  %2 = call @classify(%1#0, %end#3) : (!hidden, !w2) -> !scores
  %digits = autodiff.argmax %2, axis = 1 : !scores
  return %digits, %end#3 : tensor<?xi64>, !w2
}
