// Takes many steps x <- x / (1 + h x), keeping at most 50 states for the
// gradient. After n steps the state is x / (1 + n h x).

!state = tensor<?xf64>

func.func @loss(%start: !state, %h: f64, %steps: index) -> tensor<f64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %end = scf.for %i = %c0 to %steps step %c1 iter_args(%x = %start) -> !state {
    %0 = autodiff.mul %x, %h : !state, f64
    %1 = autodiff.add %0, %one : !state, f64
    %next = autodiff.div %x, %1 : !state
    scf.yield %next : !state
  } {autodiff.checkpoints = 50}
  %loss = autodiff.reduce_sum %end : !state
  return %loss : tensor<f64>
}
