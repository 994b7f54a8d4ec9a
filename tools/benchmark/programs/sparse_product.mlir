// The sum of a square sparse matrix times 16 dense columns.

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>

func.func @loss(%indptr: tensor<?xi64>, %indices: tensor<?xi64>, %values: tensor<?xf32>,
                %x: tensor<?x16xf32>) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x16xf32>
  %n = arith.index_cast %rows : index to i64
  %shape = tensor.from_elements %n, %n : tensor<2xi64>
  %a = autodiff.make_csr %indptr, %indices, %values, %shape
      : tensor<?xi64>, tensor<?xi64>, tensor<?xf32>, tensor<2xi64> -> tensor<?x?xf32, #CSR>
  %0 = autodiff.sparse_matmul %a, %x : tensor<?x?xf32, #CSR>, tensor<?x16xf32>
  %1 = autodiff.reduce_sum %0 : tensor<?x16xf32>
  return %1 : tensor<f32>
}
