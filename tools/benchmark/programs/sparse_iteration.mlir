// Twenty steps of x = b + 0.85 A x, as in PageRank.

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!graph = tensor<50000x50000xf64, #CSR>
!vector = tensor<50000xf64>

func.func @loss(%indptr: tensor<50001xi64>, %indices: tensor<?xi64>, %values: tensor<?xf64>,
                %b: !vector) -> tensor<f64> {
  %shape = arith.constant dense<50000> : tensor<2xi64>
  %a = autodiff.make_csr %indptr, %indices, %values, %shape
      : tensor<50001xi64>, tensor<?xi64>, tensor<?xf64>, tensor<2xi64> -> !graph
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant 20 : index
  %damping = arith.constant 0.85 : f64
  %last = scf.for %i = %c0 to %steps step %c1 iter_args(%x = %b) -> !vector {
    %0 = autodiff.sparse_matmul %a, %x : !graph, !vector
    %1 = autodiff.mul %damping, %0 : f64, !vector
    %2 = autodiff.add %b, %1 : !vector
    scf.yield %2 : !vector
  }
  %squares = autodiff.square %last : !vector
  %mean = autodiff.reduce_mean %squares : !vector
  return %mean : tensor<f64>
}
