// Sets x[i] += sin(x[i - 1]) / 2 for each i in turn, and sums the result. A
// gradient that saved or copied the tensor in each step would be quadratic.

func.func @loss(%start: tensor<?xf64>) -> tensor<f64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f64
  %n = tensor.dim %start, %c0 : tensor<?xf64>
  %end = scf.for %i = %c1 to %n step %c1 iter_args(%x = %start) -> tensor<?xf64> {
    %j = arith.subi %i, %c1 : index
    %previous = tensor.extract %x[%j] : tensor<?xf64>
    %own = tensor.extract %x[%i] : tensor<?xf64>
    %0 = math.sin %previous : f64
    %1 = math.fma %0, %half, %own : f64
    %next = tensor.insert %1 into %x[%i] : tensor<?xf64>
    scf.yield %next : tensor<?xf64>
  }
  %loss = autodiff.reduce_sum %end : tensor<?xf64>
  return %loss : tensor<f64>
}
