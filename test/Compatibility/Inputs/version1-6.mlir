// Version 1 of the dialect, with spectral ops and sparse solvers. Never edit or regenerate this folder's files.
!matrix = tensor<1x1xf64>
!csr = tensor<1x1xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
func.func private @cube(%x: f64) -> f64 {
  %square = arith.mulf %x, %x : f64
  %cube = arith.mulf %square, %x : f64
  return %cube : f64
}
func.func private @others(%x: !matrix, %a: !csr) {
  autodiff.eig %x : !matrix
  autodiff.eigh %x : !matrix
  autodiff.svd %x : !matrix
  autodiff.qr %x : !matrix
  autodiff.spectral_map %x, %x, callee = @cube, strong_zero : !matrix
  autodiff.product_pattern %a, %a : !csr
  autodiff.sampled_product %a, %a, %a, adjoint_b : !csr
  autodiff.sparse_solve %a, %x, definite : !csr, !matrix
  autodiff.sparse_logdet %a : !csr
  autodiff.selected_inverse %a : !csr
  return
}
func.func private @calls_back(%x: tensor<2xi64>, %count: index) attributes {autodiff.fused, autodiff.refusal = "no"} {
  autodiff.callback %x, %count, site = 1 : tensor<2xi64>, index
  return
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %c0 = arith.constant 0 : index
  %two = tensor.from_elements %x : !matrix
  %eight = autodiff.spectral_map %two, callee = @cube : !matrix
  %a = autodiff.dense_to_sparse %eight : !matrix -> !csr
  %product = autodiff.sparse_product %a, %a : !csr
  %square = autodiff.sparse_to_dense %product : !csr
  %half = autodiff.pinv %two, rtol = 0.5 : !matrix
  %quarter = autodiff.square %half : !matrix
  %b = autodiff.dense_to_sparse %quarter : !matrix -> !csr
  %solved = autodiff.sparse_solve %b, %square, adjoint : !csr, !matrix
  %0 = tensor.extract %eight[%c0, %c0] : !matrix
  %1 = tensor.extract %square[%c0, %c0] : !matrix
  %2 = tensor.extract %solved[%c0, %c0] : !matrix
  return %0, %1, %2 : f64, f64, f64
}
