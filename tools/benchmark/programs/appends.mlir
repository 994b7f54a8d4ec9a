// Appends x, 2x, 3x, ... to a sequence, each made from the last, and sums their
// squares. A gradient that copied the sequence in each step would be quadratic.

!t = tensor<4xf64>
!s = !autodiff.seq<!t>

func.func @loss(%x: !t, %count: index) -> tensor<f64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %start = autodiff.seq_make %x : !t
  %end = scf.for %i = %c0 to %count step %c1 iter_args(%s = %start) -> !s {
    %last = autodiff.seq_get %s, %i : !s, index
    %next = autodiff.add %last, %x : !t
    %longer = autodiff.seq_append %s, %next : !s, !t
    scf.yield %longer : !s
  }
  %items = autodiff.seq_to_tensor %end : !s
  %squares = autodiff.square %items : tensor<?x4xf64>
  %loss = autodiff.reduce_sum %squares : tensor<?x4xf64>
  return %loss : tensor<f64>
}
