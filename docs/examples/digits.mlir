// A two-layer classifier of 8 x 8 images, and the whole loop that trains it.
// digits.py gives it its data.

!images = tensor<?x64xf32>
!labels = tensor<?x1xi64>
!scores = tensor<?x10xf32>
!w1 = tensor<64x96xf32>
!b1 = tensor<96xf32>
!w2 = tensor<96x10xf32>
!b2 = tensor<10xf32>

// The mean cross entropy of a batch, and each image's score for each digit.
func.func @network(%images: !images, %labels: !labels,
                   %w1: !w1, %b1: !b1, %w2: !w2, %b2: !b2) -> (tensor<f32>, !scores) {
  %0 = autodiff.matmul %images, %w1 : !images, !w1
  %1 = autodiff.add %0, %b1 : tensor<?x96xf32>, !b1
  %hidden = autodiff.relu %1 : tensor<?x96xf32>
  %2 = autodiff.matmul %hidden, %w2 : tensor<?x96xf32>, !w2
  %scores = autodiff.add %2, %b2 : !scores, !b2

  %3 = autodiff.log_softmax %scores : !scores
  %4 = autodiff.take_along_axis %3, %labels, axis = 1 : !scores, !labels
  %5 = autodiff.reduce_mean %4 : tensor<?x1xf32>
  %loss = autodiff.neg %5 : tensor<f32>
  return %loss, %scores : tensor<f32>, !scores
}

// One step of gradient descent on a batch.
func.func private @step(%images: !images, %labels: !labels,
                        %w1: !w1, %b1: !b1, %w2: !w2, %b2: !b2) -> (!w1, !b1, !w2, !b2) {
  %loss, %scores, %dw1, %db1, %dw2, %db2 =
      autodiff.grad @network(%images, %labels, %w1, %b1, %w2, %b2), wrt = [2, 3, 4, 5]
      : (!images, !labels, !w1, !b1, !w2, !b2) -> (tensor<f32>, !scores, !w1, !b1, !w2, !b2)

  %rate = arith.constant 0.2 : f32
  %0 = autodiff.mul %dw1, %rate : !w1, f32
  %1 = autodiff.mul %db1, %rate : !b1, f32
  %2 = autodiff.mul %dw2, %rate : !w2, f32
  %3 = autodiff.mul %db2, %rate : !b2, f32
  %4 = autodiff.sub %w1, %0 : !w1
  %5 = autodiff.sub %b1, %1 : !b1
  %6 = autodiff.sub %w2, %2 : !w2
  %7 = autodiff.sub %b2, %3 : !b2
  return %4, %5, %6, %7 : !w1, !b1, !w2, !b2
}

// %batches[epoch, step] lists the images of one batch. Returns the loss on all
// training images after each epoch, and the digit seen in each held-out image.
func.func @main(%images: !images, %labels: !labels, %batches: tensor<?x?x?xi64>,
                %held_out: !images, %held_out_labels: !labels,
                %w1: !w1, %b1: !b1, %w2: !w2, %b2: !b2) -> (tensor<?xf32>, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %epochs = tensor.dim %batches, %c0 : tensor<?x?x?xi64>
  %steps = tensor.dim %batches, %c1 : tensor<?x?x?xi64>
  %size = tensor.dim %batches, %c2 : tensor<?x?x?xi64>
  %no_losses = tensor.empty(%epochs) : tensor<?xf32>

  %history, %trained:4 = scf.for %epoch = %c0 to %epochs step %c1
      iter_args(%losses = %no_losses, %ew1 = %w1, %eb1 = %b1, %ew2 = %w2, %eb2 = %b2)
      -> (tensor<?xf32>, !w1, !b1, !w2, !b2) {
    %p:4 = scf.for %i = %c0 to %steps step %c1
        iter_args(%sw1 = %ew1, %sb1 = %eb1, %sw2 = %ew2, %sb2 = %eb2) -> (!w1, !b1, !w2, !b2) {
      %batch = tensor.extract_slice %batches[%epoch, %i, 0] [1, 1, %size] [1, 1, 1]
          : tensor<?x?x?xi64> to tensor<?xi64>
      %x = autodiff.gather %images, %batch : !images, tensor<?xi64>
      %y = autodiff.gather %labels, %batch : !labels, tensor<?xi64>
      %next:4 = func.call @step(%x, %y, %sw1, %sb1, %sw2, %sb2)
          : (!images, !labels, !w1, !b1, !w2, !b2) -> (!w1, !b1, !w2, !b2)
      scf.yield %next#0, %next#1, %next#2, %next#3 : !w1, !b1, !w2, !b2
    }
    %loss, %scores = func.call @network(%images, %labels, %p#0, %p#1, %p#2, %p#3)
        : (!images, !labels, !w1, !b1, !w2, !b2) -> (tensor<f32>, !scores)
    %value = tensor.extract %loss[] : tensor<f32>
    %recorded = tensor.insert %value into %losses[%epoch] : tensor<?xf32>
    scf.yield %recorded, %p#0, %p#1, %p#2, %p#3 : tensor<?xf32>, !w1, !b1, !w2, !b2
  }

  %loss, %scores = call @network(%held_out, %held_out_labels,
                                 %trained#0, %trained#1, %trained#2, %trained#3)
      : (!images, !labels, !w1, !b1, !w2, !b2) -> (tensor<f32>, !scores)
  %digits = autodiff.argmax %scores, axis = 1 : !scores
  return %history, %digits : tensor<?xf32>, tensor<?xi64>
}
