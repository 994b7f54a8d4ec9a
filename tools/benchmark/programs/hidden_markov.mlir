// The forward algorithm in logarithms: 64 sequences of 200 steps, over 32 states.

!scores = tensor<200x64x32xf32>
!state = tensor<64x32xf32>
!moves = tensor<32x32xf32>

func.func @loss(%scores: !scores, %start: !state, %moves: !moves) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.dim %scores, %c0 : !scores
  %transitions = autodiff.log_softmax %moves : !moves
  %last = scf.for %t = %c0 to %count step %c1 iter_args(%alpha = %start) -> !state {
    %place = arith.index_cast %t : index to i64
    %places = tensor.from_elements %place : tensor<i64>
    %emitted = autodiff.gather %scores, %places : !scores, tensor<i64>
    %0 = autodiff.expand_dims %alpha, axis = 2 : !state
    %1 = autodiff.add %0, %transitions : tensor<64x32x1xf32>, !moves
    %2 = autodiff.logsumexp %1, axes = [1] : tensor<64x32x32xf32>
    %next = autodiff.add %2, %emitted : !state
    scf.yield %next : !state
  }
  %totals = autodiff.logsumexp %last, axes = [1] : !state
  %loss = autodiff.reduce_mean %totals : tensor<64xf32>
  return %loss : tensor<f32>
}
