// A gated recurrent network over 64 steps of a batch of 64.

!state = tensor<64x128xf32>
!weight = tensor<128x128xf32>
!steps = tensor<64x64x128xf32>

func.func @loss(%inputs: !steps, %start: !state, %wg: !weight, %wh: !weight) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.dim %inputs, %c0 : !steps
  %last = scf.for %t = %c0 to %count step %c1 iter_args(%h = %start) -> !state {
    %place = arith.index_cast %t : index to i64
    %places = tensor.from_elements %place : tensor<i64>
    %x = autodiff.gather %inputs, %places : !steps, tensor<i64>
    %0 = autodiff.matmul %h, %wg : !state, !weight
    %1 = autodiff.sub %0, %x : !state
    %gate = autodiff.sigmoid %1 : !state
    %2 = autodiff.matmul %h, %wh : !state, !weight
    %3 = autodiff.add %2, %x : !state
    %4 = autodiff.tanh %3 : !state
    %5 = autodiff.sub %4, %h : !state
    %6 = autodiff.mul %gate, %5 : !state
    %next = autodiff.add %h, %6 : !state
    scf.yield %next : !state
  }
  %squares = autodiff.square %last : !state
  %loss = autodiff.reduce_mean %squares : !state
  return %loss : tensor<f32>
}
