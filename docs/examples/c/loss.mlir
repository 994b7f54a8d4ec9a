// The squared norm of a sparse matrix times a vector.
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>

func.func @loss(%a: tensor<?x?xf64, #CSR>, %x: tensor<?xf64>) -> tensor<f64> {
  %0 = autodiff.sparse_matmul %a, %x : tensor<?x?xf64, #CSR>, tensor<?xf64>
  %1 = autodiff.square %0 : tensor<?xf64>
  %2 = autodiff.reduce_sum %1 : tensor<?xf64>
  return %2 : tensor<f64>
}
