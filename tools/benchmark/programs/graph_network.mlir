// Two graph convolutions, differentiated in their weights and in the graph's.

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!graph = tensor<100000x100000xf32, #CSR>

func.func @loss(%indptr: tensor<100001xi64>, %indices: tensor<?xi64>, %values: tensor<?xf32>,
                %x: tensor<100000x64xf32>, %w1: tensor<64x64xf32>, %w2: tensor<64x16xf32>)
    -> tensor<f32> {
  %shape = arith.constant dense<100000> : tensor<2xi64>
  %a = autodiff.make_csr %indptr, %indices, %values, %shape
      : tensor<100001xi64>, tensor<?xi64>, tensor<?xf32>, tensor<2xi64> -> !graph
  %0 = autodiff.matmul %x, %w1 : tensor<100000x64xf32>, tensor<64x64xf32>
  %1 = autodiff.sparse_matmul %a, %0 : !graph, tensor<100000x64xf32>
  %2 = autodiff.tanh %1 : tensor<100000x64xf32>
  %3 = autodiff.matmul %2, %w2 : tensor<100000x64xf32>, tensor<64x16xf32>
  %4 = autodiff.sparse_matmul %a, %3 : !graph, tensor<100000x16xf32>
  %5 = autodiff.square %4 : tensor<100000x16xf32>
  %6 = autodiff.reduce_mean %5 : tensor<100000x16xf32>
  return %6 : tensor<f32>
}
